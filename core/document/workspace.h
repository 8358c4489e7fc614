#pragma once

#include <memory>
#include <vector>

#include "core/document/document.h"
#include "core/document/recent_files.h"
#include "core/store/tensor_cache.h"
#include "core/tasks/jobs.h"

namespace tensorloupe {

// Whatever shows the documents. It alone knows which tensor is current.
class Focus {
 public:
  virtual ~Focus() = default;
  virtual const TensorHandle& current() const = 0;
  virtual void select(const TensorHandle& tensor) = 0;
  // If some pane shows the tensor, the one that best matches the view takes the focus.
  virtual void turn_to(const TensorHandle& tensor, const View& view) = 0;
  // After a step of a history.
  virtual void catch_up() = 0;
  // What shows `old` and is not current goes on to `next`, or if that is null, goes.
  virtual void hand_over(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next) = 0;
};

// The open documents. Every change to one goes through here.
class Workspace {
 public:
  Workspace(TensorCache& cache, Jobs& jobs, Focus& focus, const std::filesystem::path& recent_store)
      : cache_(cache), jobs_(jobs), focus_(focus), recent_(recent_store) {}

  const std::vector<std::shared_ptr<Document>>& documents() const { return documents_; }
  RecentFiles& recent() { return recent_; }
  const RecentFiles& recent() const { return recent_; }
  const TensorHandle& current() const { return focus_.current(); }
  void select(const TensorHandle& tensor) { focus_.select(tensor); }

  // In the background. A file that is open already is read again, unless it has unsaved edits.
  void open(const std::filesystem::path& path, const OpenOptions& options = {}, std::function<void()> then = {});
  // A table or a printed array becomes a new document.
  void paste(std::string text, const TableDialect& dialect = {});
  void add(const Provenance& provenance, std::string title);
  void add(std::shared_ptr<Document> document);
  // `next` takes the place of `old`, unless that has edits and so stays before it. With `takes_focus`, the current
  // tensor gives way to its namesake.
  void succeed(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next, bool takes_focus);
  void close(std::shared_ptr<Document> document);

  static std::filesystem::path full_path(const std::filesystem::path& path);
  static OpenOptions for_window(OpenOptions options);
  // For paths that stand for more than one document. `takes` is asked in the background, once reading has failed.
  struct Opener {
    bool (*takes)(const std::filesystem::path&);
    std::function<void(const std::filesystem::path&, const OpenOptions&, std::function<void()>)> open;
  };
  std::vector<Opener> openers;

  // Bytes that only the user can explain: a file in no known format, a table that did not read, or if there is
  // neither a path nor `read_table`, the current bare buffer.
  struct Question {
    std::filesystem::path path;
    std::string reason;
    std::function<void(const TableDialect&)> read_table;
  };
  std::optional<Question> take_question() { return std::exchange(question_, std::nullopt); }
  // With nobody there, an unknown format is an error.
  void ask_no_questions() { asks_ = false; }

  // See apply_edit. A tensor that it adds becomes current.
  void apply(std::shared_ptr<Document> document, const Edit& edit, uint64_t gesture = 0);
  // These are for the current tensor, and its document.
  void set_view(const View& view, std::string label);
  void travel_to(size_t steps);

  // In the background. `then` runs only if the save succeeded.
  void save(const std::shared_ptr<Document>& document, const std::filesystem::path& path, const SaveOptions& options,
            std::function<void()> then = {});
  void save_copy(TensorFile part, const std::filesystem::path& path, const SaveOptions& options,
                 std::function<void()> then = {});

 private:
  void ask(Question question);
  void keep_originals(std::span<const Document::Step> steps);
  void tell_titles_apart();
  void give_letter(Document& document) const;

  TensorCache& cache_;
  Jobs& jobs_;
  Focus& focus_;
  RecentFiles recent_;
  std::vector<std::shared_ptr<Document>> documents_;
  std::optional<Question> question_;
  bool asks_ = true;
};

// The tensor to show first: a matrix if there is one, and not a mask.
size_t most_telling_tensor(const TensorFile& file);
// The tensor of that name in `document`, or else its most telling one.
TensorHandle namesake_in(const std::shared_ptr<Document>& document, const TensorHandle& tensor);

}  // namespace tensorloupe
