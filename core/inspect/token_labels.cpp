#include "core/inspect/token_labels.h"

#include <algorithm>

#include "core/analysis/tokens.h"
#include "core/derive/axes.h"
#include "core/derive/formula.h"

namespace tensorloupe {

std::vector<int64_t> AxisTokens::search(std::string_view text) const {
  std::vector<int64_t> indices;
  for (const int64_t id : vocabulary->search(text)) {
    const int64_t index = (id - start) / step;
    if ((id - start) % step == 0 && index >= 0 && index < size) indices.push_back(index);
  }
  return indices;
}

std::shared_ptr<const Vocabulary> TokenLabels::vocabulary_of(const TensorFile& file) {
  constexpr size_t kMostKept = 8;
  if (file.source.empty()) return nullptr;
  const std::pair key(file.source, file.stamp);
  const auto known = std::ranges::find_if(readings_, [&](const auto& entry) { return entry.first == key; });
  known == readings_.end() ? void(readings_.emplace_front(key, Reading(queue_)))
                           : readings_.splice(readings_.begin(), readings_, known);
  if (readings_.size() > kMostKept) readings_.pop_back();
  Reading& reading = readings_.front().second;
  reading.request_made_by(true, [&] {
    return [bare = TensorFile{.metadata = file.metadata, .source = file.source, .gguf = file.gguf}] {
      return std::make_shared<const Vocabulary>(Vocabulary::of(bare));
    };
  });
  is_waiting_ = is_waiting_ || reading.is_busy();
  return reading.result() != nullptr ? *reading.result() : nullptr;
}

std::optional<AxisTokens> TokenLabels::along(const Document& document, const std::string& name, const Shape& shape,
                                             int axis) {
  if (const FromFormula* formula = document.formula()) {
    const Derived* derived = formula->derived.get();
    if (derived == nullptr || derived->tensor.layout.shape != shape || !derived->origins[axis]) return std::nullopt;
    const AxisOrigin& origin = *derived->origins[axis];
    const Operand& operand = derived->operands[origin.operand];
    const Document& source = *std::ranges::find(formula->sources, operand.file, &FormulaSource::letter)->document;
    const std::optional<AxisTokens> tokens = along(source, operand.name, operand.tensor.layout.shape, origin.axis);
    if (!tokens) return std::nullopt;
    return AxisTokens{tokens->vocabulary, tokens->start + origin.start * tokens->step, origin.step * tokens->step,
                      shape[axis]};
  }
  const std::shared_ptr<const Vocabulary> vocabulary = may_have_tokens(name) ? vocabulary_of(document.file()) : nullptr;
  if (!vocabulary || token_axis(name, shape, *vocabulary) != axis) return std::nullopt;
  return AxisTokens{vocabulary, 0, 1, shape[axis]};
}

std::vector<std::optional<AxisTokens>> TokenLabels::of(const TensorHandle& tensor, const View& view) {
  is_waiting_ = false;
  std::vector<std::optional<AxisTokens>> all(view.rank());
  const Shape& whole = view.source_shape();
  for (int axis = 0; tensor && axis < std::ssize(whole); ++axis) {
    const std::optional<AxisTokens> tokens = along(*tensor.document, tensor.named().weight_name(), whole, axis);
    if (!tokens) continue;
    AxisOrigins origins(whole.size());
    origins[axis] = {0, axis, tokens->start, tokens->step};
    origins = origins_through(view, origins);
    for (int each = 0; each < view.rank(); ++each) {
      if (origins[each])
        all[each] = {tokens->vocabulary, origins[each]->start, origins[each]->step, view.shape()[each]};
    }
  }
  return all;
}

bool TokenLabels::is_busy() const { return is_waiting_; }

}  // namespace tensorloupe
