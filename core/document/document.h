#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/formats/tensor_file.h"
#include "core/tensor/index_map.h"

namespace tensorloupe {

struct TensorState {
  LazyTensor whole;
  View view;
  LazyTensor shown;       // `whole` through `view`.
  uint64_t revision = 0;  // Changes when what Save would write of it may have.
  std::optional<Reread> reread;
  std::optional<IndexMap> index_map;  // Only the memory panel follows it.
};

// The tensors of one file, with their views and their history.
class Document {
 public:
  struct Change {
    size_t tensor;
    std::optional<TensorState> before;  // Empty if the step added it.
    TensorState after;
  };

  struct Step {
    std::string label;
    size_t tensor;  // The one to show.
    std::string tensor_name;
    std::vector<Change> changes;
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
  Document(TensorFile file, std::filesystem::path path, std::string title);

  const std::string& title() const { return title_; }
  const std::filesystem::path& path() const { return path_; }
  // With the edits, without the views.
  const TensorFile& file() const { return file_; }
  const TensorState& state(size_t tensor) const { return states_[tensor]; }

  // The tensors in its allocation, itself among them.
  std::span<const size_t> sharing_memory(size_t tensor) const;
  // From a tensor of codes or scales to the weight that is decoded from it, and from that to its codes.
  std::optional<size_t> counterpart(size_t tensor) const;
  // Changes whenever tensors may have come, gone or changed shape.
  uint64_t arrangement() const { return arrangement_; }

  // Changes whenever any tensor's values may have.
  uint64_t version() const { return version_; }
  // As it was before the history.
  TensorFile as_opened() const;

  // Equal for the documents that have stood in turn for one model through time.
  uint64_t lineage() const { return lineage_; }
  // Takes over the lineage, and the views that still fit.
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

  // Each of these is one step of the history.
  void set_view(size_t tensor, const View& view, std::string label);
  void set_index_map(size_t tensor, const std::optional<IndexMap>& map, std::string label);
  // In place, so it shows in every tensor that shares the memory. Successive edits with the same non-zero `gesture`,
  // such as the frames of one drag, replace each other.
  void edit(std::span<const TensorEdit> edits, std::string label, uint64_t gesture = 0);
  // The others stay as they are.
  void replace(std::span<const Replacement> replacements, std::string label);
  size_t add(const std::string& name, const LazyTensor& tensor, std::string label);

  std::span<const Step> history() const { return history_; }
  size_t steps_done() const { return steps_done_; }
  bool can_redo_an_edit() const;  // Rather than a change of view.
  // Undoes or redoes until this many steps are done. Returns the last tensor that changed, if any did.
  std::optional<size_t> travel_to(size_t steps);

  // Changes of view do not count.
  bool is_modified(size_t tensor) const {
    return !is_scratch_ && (tensor >= saved_.size() || states_[tensor].revision != saved_[tensor]);
  }
  bool is_modified() const;
  // Its changes are not worth asking about.
  void mark_as_scratch() { is_scratch_ = true; }
  std::vector<uint64_t> revisions() const;
  // With the revisions from when the save began.
  void mark_saved(std::vector<uint64_t> saved_revisions, const std::filesystem::path& path, const SaveOptions& options);
  const SaveOptions& save_options() const { return save_options_; }
  bool was_saved() const { return saved_once_; }
  // Another program has written the file since it was opened or saved.
  bool is_outdated() const { return !path_.empty() && stamp_of(path_) != file_.stamp; }
  // Empty if nothing stands in the way, or the document just has no file in a format that we write.
  std::string obstacle_to_saving() const;
  bool can_save_in_place() const { return has_own_file() && obstacle_to_saving().empty(); }

 private:
  std::vector<Change> changes_from(std::span<const TensorEdit> edits);
  bool has_own_file() const { return saved_once_ || writes_own_format(file_, path_); }
  void check_editable(size_t tensor) const;
  void decode_again(Step& step);
  void record(Step step);
  void restore(const Step& step, size_t tensor, const std::optional<TensorState>& state);
  void regroup();

  TensorFile file_;
  std::filesystem::path path_;
  std::string title_;
  std::vector<TensorState> states_;
  std::vector<std::vector<size_t>> groups_;  // By storage.
  std::vector<size_t> group_of_;
  std::unordered_map<size_t, std::vector<size_t>> parts_of_;  // By decoded tensor.
  std::unordered_multimap<size_t, size_t> decoded_from_;      // By part, which weights may share.
  uint64_t arrangement_ = 0;
  uint64_t version_ = 0;
  uint64_t lineage_;
  uint64_t last_revision_ = 0;
  std::vector<uint64_t> saved_;
  SaveOptions save_options_{.dialect = Dialect::same_as_source};
  bool saved_once_ = false;
  bool is_scratch_ = false;
  std::vector<Step> history_;
  size_t steps_done_ = 0;
};

}  // namespace tensorloupe
