#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

struct TensorState {
  LazyTensor whole;
  View view;
  LazyTensor shown;  // `whole` through `view`.
};

// The tensors of one file, with their views and their history.
class Document {
 public:
  struct Step {
    std::string label;
    size_t tensor;
    TensorState before;
    TensorState after;
    uint64_t gesture;
  };

  // `path` is empty if there is no file yet.
  Document(TensorFile file, std::filesystem::path path, std::string title);

  const std::string& title() const { return title_; }
  const std::filesystem::path& path() const { return path_; }
  // With the edits, without the views.
  const TensorFile& file() const { return file_; }
  const TensorState& state(size_t tensor) const { return states_[tensor]; }

  void set_view(size_t tensor, const View& view, std::string label);
  // `change` maps the whole tensor to its edited self. Successive edits with the same non-zero `gesture`, such as the
  // frames of one drag, replace each other.
  void edit(size_t tensor, const std::function<LazyTensor(const LazyTensor&)>& change, std::string label,
            uint64_t gesture = 0);

  std::span<const Step> history() const { return history_; }
  size_t steps_done() const { return steps_done_; }
  // Undoes or redoes until this many steps are done. Returns the last tensor that changed, if any did.
  std::optional<size_t> travel_to(size_t steps);

  // Changes of view do not count.
  bool is_modified(size_t tensor) const { return file_.tensors[tensor].tensor.storage != saved_[tensor].lock(); }
  bool is_modified() const;
  // `snapshot` is what file() was when the save began.
  void mark_saved(const TensorFile& snapshot, const std::filesystem::path& path, const SaveOptions& options);
  const SaveOptions& save_options() const { return save_options_; }
  bool was_saved() const { return saved_once_; }
  // Another program has written the file since it was opened or saved.
  bool is_outdated() const { return !path_.empty() && stamp_of(path_) != file_.stamp; }
  bool can_save_in_place() const {
    return !is_outdated() && (saved_once_ || tensorloupe::can_save_in_place(file_, path_));
  }

 private:
  void record(Step step);
  void restore(size_t tensor, const TensorState& state);
  void remember_as_saved(const TensorFile& snapshot);

  TensorFile file_;
  std::filesystem::path path_;
  std::string title_;
  std::vector<TensorState> states_;
  std::vector<std::weak_ptr<const LazyStorage>> saved_;
  SaveOptions save_options_{.dialect = Dialect::same_as_source};
  bool saved_once_ = false;
  std::vector<Step> history_;
  size_t steps_done_ = 0;
};

}  // namespace tensorloupe
