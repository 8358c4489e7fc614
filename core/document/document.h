#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/document/provenance.h"
#include "core/formats/tensor_file.h"
#include "core/memory/laid_out_tensor.h"

namespace tensorloupe {

struct Edit;
using TensorId = uint32_t;  // See NamedTensor::id.

struct TensorState {
  LaidOutTensor laid_out() const { return {whole, view, index_map, reread && reread->in_same_memory}; }

  LazyTensor whole;
  View view;
  LazyTensor shown;       // `whole` through `view`.
  uint64_t revision = 0;  // Changes when what Save would write of it may have.
  std::optional<Reread> reread;
  std::optional<IndexMap> index_map;  // Only the memory panel follows it.
};

// A remark on one element. Only a workspace keeps it.
struct CellNote {
  TensorId tensor;
  Index cell;  // Of the whole tensor.
  std::string text;
};

// The tensors of one file, with their views and their history.
class Document {
 public:
  // What a step is called, and the edit that makes it again, if one does.
  struct Deed {
    Deed(std::string text, std::shared_ptr<const Edit> cause = nullptr)
        : label(std::move(text)), edit(std::move(cause)) {}
    Deed(const char* text) : label(text) {}

    std::string label;
    std::shared_ptr<const Edit> edit;
  };

  struct Change {
    size_t tensor;
    TensorState before;
    TensorState after;
  };

  struct Contents {
    TensorFile file;
    std::vector<TensorState> states;
    uint64_t roster = 0;
  };

  struct Step : Deed {
    TensorId tensor = 0;  // The one to show, if any.
    std::string tensor_name;
    // A step has either these, or for a change of names, members or metadata, all that there was and is.
    std::vector<Change> changes;
    std::shared_ptr<const std::array<Contents, 2>> contents;
    uint64_t gesture = 0;
    bool rearranges = false;
    bool reinterprets = false;
  };

  struct Replacement {
    size_t tensor;
    LazyTensor whole;
    bool keeps_view = true;        // If the shape stays.
    std::optional<Reread> reread;  // If this reinterprets it.
    std::optional<View> view;      // Overrides `keeps_view`.
    std::optional<IndexMap> index_map;
  };

  // `path` is empty if there is no file yet.
  Document(TensorFile file, std::filesystem::path path, std::string title, Provenance provenance = {});

  // With a folder before it, if another document has the same.
  std::string title() const { return qualifier_ + title_; }
  const std::string& plain_title() const { return title_; }
  void qualify_title(std::string folder) { qualifier_ = std::move(folder); }
  const std::filesystem::path& path() const { return path_; }
  const Provenance& provenance() const { return provenance_; }
  // Null unless it is a formula's result that has not been saved.
  const FromFormula* formula() const { return path_.empty() ? std::get_if<FromFormula>(&provenance_) : nullptr; }
  void set_formula(FromFormula formula) {
    title_ = formula.text;
    provenance_ = std::move(formula);
  }
  // By which formulas name it. Whatever takes its place takes that too.
  const std::string& letter() const { return letter_; }
  void set_letter(std::string letter) { letter_ = std::move(letter); }
  // With the edits, without the views.
  const TensorFile& file() const { return now_.file; }
  const TensorState& state(size_t tensor) const { return now_.states[tensor]; }
  // SIZE_MAX if it is not there now.
  size_t place_of(TensorId id) const { return id < places_.size() ? places_[id] : SIZE_MAX; }

  // The tensors in its allocation, itself among them.
  std::span<const size_t> sharing_memory(size_t tensor) const;
  // From a tensor of codes or scales to the weight that is decoded from it, and from that to its codes.
  std::optional<size_t> counterpart(size_t tensor) const;
  // Changes whenever tensors may have come, gone or changed shape.
  uint64_t arrangement() const { return arrangement_; }
  // Equal only while each index stands for the same tensor under the same name, and the metadata is the same.
  uint64_t roster() const { return now_.roster; }
  // Changes whenever any tensor's values or name may have.
  uint64_t version() const { return version_; }
  // As it was before the history.
  TensorFile as_opened() const;

  // Equal for the documents that have stood in turn for one model through time.
  uint64_t lineage() const { return lineage_; }
  // Takes over the lineage, and the views and notes that still fit.
  void succeed(const Document& earlier);
  // Leaves the lineage, to keep its edits beside the successor.
  void set_aside();

  // New values from a running program, in the same shapes. They are no step, so the history must have only views.
  struct Refreshed {
    size_t tensor;
    LazyTensor whole;
  };
  void refresh(std::span<const Refreshed> tensors);
  bool has_only_views() const;
  // For a pane that has looked at it in its own way. It is no step.
  void adopt_view(size_t tensor, const View& view);

  // Each of these is one step of the history.
  void set_view(size_t tensor, const View& view, Deed deed);
  void set_index_map(size_t tensor, const std::optional<IndexMap>& map, Deed deed);
  // In place, so it shows in every tensor that shares the memory. Successive edits with the same non-zero `gesture`,
  // such as the frames of one drag, replace each other.
  void edit(std::span<const TensorEdit> edits, Deed deed, uint64_t gesture = 0);
  // The others stay as they are.
  void replace(std::span<const Replacement> replacements, Deed deed);
  // `operate` is one of surgery.h.
  void rework(const std::function<void(TensorFile&)>& operate, Deed deed);
  size_t add(const std::string& name, const LazyTensor& tensor, Deed deed);

  std::span<const Step> history() const { return history_; }
  size_t steps_done() const { return steps_done_; }
  bool can_redo_an_edit() const;  // Rather than a change of view.
  // Undoes or redoes until this many steps are done. Returns the last tensor that changed, if it is there.
  std::optional<size_t> travel_to(size_t steps);
  // What leads from the file at path() to this. Empty if no edits do, as after undoing what was saved.
  std::optional<std::vector<std::shared_ptr<const Edit>>> unsaved_edits() const;

  std::span<const CellNote> notes() const { return notes_; }
  // Empty text takes it away.
  void set_note(CellNote note);

  // What there is to lose: how far the history had come, and each tensor's revision.
  struct Milestone {
    bool operator==(const Milestone&) const = default;

    size_t steps = 0;
    uint64_t roster = 0;
    std::vector<uint64_t> revisions;  // By id.
  };
  Milestone milestone() const;
  // Changes of view do not count.
  bool is_modified(size_t tensor) const;
  bool is_modified() const;
  // Its changes are not worth asking about.
  void mark_as_scratch() { is_scratch_ = true; }
  // With the milestone from when the save began.
  void mark_saved(Milestone saved, const std::filesystem::path& path, const SaveOptions& options);
  const SaveOptions& save_options() const { return save_options_; }
  bool was_saved() const { return saved_once_; }

  // Changes with the edits and the notes.
  uint64_t work() const { return version_ + note_changes_; }
  void mark_kept_in_workspace(uint64_t work) { kept_work_ = work; }
  // Edits or notes that neither its file nor a workspace has.
  bool has_unkept_work() const { return kept_work_ != work() && (is_modified() || !notes_.empty()); }

  // The files that it lies in, as they were when it was opened or saved.
  using Stamps = std::vector<std::pair<std::filesystem::path, FileStamp>>;
  const Stamps& stamps() const { return stamps_; }
  // Another program has written one since.
  bool is_outdated() const;
  // Empty if nothing stands in the way, or the document just has no file in a format that we write.
  std::string obstacle_to_saving() const;
  bool can_save_in_place() const { return has_own_file() && obstacle_to_saving().empty(); }

 private:
  std::vector<Change> changes_from(std::span<const TensorEdit> edits);
  bool has_own_file() const { return saved_once_ || writes_own_format(now_.file, path_); }
  void check_editable(size_t tensor) const;
  void decode_again(Step& step);
  Step step_for(size_t tensor, Deed deed, std::vector<Change> changes) const;
  void record(Step step);
  void restore(const Step& step, bool back);
  void take_roll();
  void regroup();

  Contents now_;
  std::filesystem::path path_;
  std::string title_;
  std::string qualifier_;
  std::string letter_;
  Provenance provenance_;
  Stamps stamps_;
  std::vector<size_t> places_;               // By id.
  std::vector<std::vector<size_t>> groups_;  // By storage.
  std::vector<size_t> group_of_;
  std::unordered_map<size_t, std::vector<size_t>> parts_of_;  // By decoded tensor.
  std::unordered_multimap<size_t, size_t> decoded_from_;      // By part, which weights may share.
  uint64_t arrangement_ = 0;
  uint64_t version_ = 0;
  uint64_t lineage_;
  uint64_t last_revision_ = 0;
  TensorId last_id_ = 0;
  Milestone saved_;
  SaveOptions save_options_{.dialect = Dialect::same_as_source};
  bool saved_once_ = false;
  bool is_scratch_ = false;
  std::vector<Step> history_;
  size_t steps_done_ = 0;
  std::vector<CellNote> notes_;
  uint64_t note_changes_ = 0;
  std::optional<uint64_t> kept_work_;
};

// One tensor of one open document, wherever in it that moves.
class TensorHandle {
 public:
  TensorHandle() = default;
  TensorHandle(std::shared_ptr<Document> owner, size_t index)
      : document(std::move(owner)),
        id(document && index < document->file().tensors.size() ? document->file().tensors[index].id : 0) {}

  size_t index() const { return document ? document->place_of(id) : SIZE_MAX; }
  explicit operator bool() const { return index() != SIZE_MAX; }
  const NamedTensor& named() const { return document->file().tensors[index()]; }
  const std::string& name() const { return named().name; }
  const TensorState& state() const { return document->state(index()); }
  bool operator==(const TensorHandle&) const = default;

  std::shared_ptr<Document> document;
  TensorId id = 0;
};

}  // namespace tensorloupe
