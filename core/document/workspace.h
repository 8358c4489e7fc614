#pragma once

#include <memory>
#include <vector>

#include "core/document/document.h"
#include "core/document/recent_files.h"
#include "core/store/tensor_cache.h"
#include "core/tasks/jobs.h"

namespace tensorloupe {

// One tensor of one open document.
struct TensorHandle {
  explicit operator bool() const { return document && index < document->file().tensors.size(); }
  const std::string& name() const { return document->file().tensors[index].name; }
  const TensorState& state() const { return document->state(index); }
  bool operator==(const TensorHandle&) const = default;

  std::shared_ptr<Document> document;
  size_t index = 0;
};

// The open documents, and which tensor is current.
class Workspace {
 public:
  Workspace(TensorCache& cache, Jobs& jobs, const std::filesystem::path& recent_store)
      : cache_(cache), jobs_(jobs), recent_(recent_store) {}

  const std::vector<std::shared_ptr<Document>>& documents() const { return documents_; }
  const RecentFiles& recent() const { return recent_; }
  const TensorHandle& current() const { return current_; }
  void select(TensorHandle tensor) { current_ = std::move(tensor); }

  // In the background. A file that is open already is read again, unless it has unsaved edits.
  void open(const std::filesystem::path& path, const OpenOptions& options = {}, std::function<void()> then = {});
  // A table or a printed array becomes a new document.
  void paste(std::string text, const TableDialect& dialect = {});
  void add(TensorFile file, const std::filesystem::path& path, std::string title);
  void add(std::shared_ptr<Document> document);
  // `next` takes the place of `old`, unless that has edits and so stays before it. With `takes_focus`, the current
  // tensor gives way to its namesake.
  void succeed(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next, bool takes_focus);
  void close(std::shared_ptr<Document> document);

  static std::filesystem::path full_path(const std::filesystem::path& path);
  static OpenOptions for_window(OpenOptions options);
  // Called as open() is, for a folder that holds checkpoints rather than one model.
  std::function<void(const std::filesystem::path&, const OpenOptions&, std::function<void()>)> open_checkpoints;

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

  // Runs one of Document's steps on the current document.
  void change(const std::function<void(Document&)>& step);
  // Edits the current tensor; see Document::edit.
  void edit(const std::function<LazyTensor(const LazyTensor&)>& apply, std::string label, uint64_t gesture = 0);
  void travel_to(size_t steps);

  // In the background. `then` runs only if the save succeeded.
  void save(const std::shared_ptr<Document>& document, const std::filesystem::path& path, const SaveOptions& options,
            std::function<void()> then = {});
  void save_copy(TensorFile part, const std::filesystem::path& path, const SaveOptions& options,
                 std::function<void()> then = {});

 private:
  void ask(Question question);

  TensorCache& cache_;
  Jobs& jobs_;
  RecentFiles recent_;
  std::vector<std::shared_ptr<Document>> documents_;
  TensorHandle current_;
  std::optional<Question> question_;
  bool asks_ = true;
};

// The tensor to show first: a matrix if there is one, and not a mask.
size_t most_telling_tensor(const TensorFile& file);

}  // namespace tensorloupe
