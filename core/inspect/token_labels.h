#pragma once

#include <list>

#include "core/document/document.h"
#include "core/formats/vocabulary.h"
#include "core/tasks/latest.h"

namespace tensorloupe {

// The tokens along one axis of a view.
struct AxisTokens {
  std::string label(int64_t index) const { return vocabulary->label(start + index * step); }
  // Those of Vocabulary::search that are in the view.
  std::vector<int64_t> search(std::string_view text) const;

  std::shared_ptr<const Vocabulary> vocabulary;
  int64_t start;
  int64_t step;
  int64_t size;
};

// Reads a model's vocabulary in the background, when one of its embeddings is first shown.
class TokenLabels {
 public:
  explicit TokenLabels(TaskQueue& queue) : queue_(queue) {}

  // By axis. They outlast views and formulas.
  std::vector<std::optional<AxisTokens>> of(const TensorHandle& tensor, const View& view);
  bool is_busy() const;

 private:
  using Reading = Latest<bool, std::shared_ptr<const Vocabulary>>;

  std::optional<AxisTokens> along(const Document& document, const std::string& name, const Shape& shape, int axis);
  std::shared_ptr<const Vocabulary> vocabulary_of(const TensorFile& file);

  TaskQueue& queue_;
  std::list<std::pair<std::pair<std::filesystem::path, FileStamp>, Reading>> readings_;  // The latest first.
  bool is_waiting_ = false;
};

}  // namespace tensorloupe
