#include "core/analysis/tokens.h"

#include <set>

#include "core/analysis/roles.h"
#include "core/base/names.h"

namespace tensorloupe {

bool may_have_tokens(std::string_view name) {
  return (is_named_embedding(name) || mentions(name, {"logits"})) &&
         !mentions(name, {"pos", "wpe", "type", "patch", "norm", "rotary", "transform", "dense"});
}

std::optional<int> token_axis(std::string_view name, const Shape& shape, const Vocabulary& vocabulary) {
  const int64_t count = std::ssize(vocabulary.tokens);
  if (count == 0 || !may_have_tokens(name)) return std::nullopt;
  // Embeddings are padded to a round size, and some lack the last of the added tokens.
  const auto found = std::ranges::find_if(shape, [count](int64_t size) {
    return size >= count - count / 100 && size <= count + std::max(count / 32, std::min<int64_t>(count / 2, 128));
  });
  return found == shape.end() ? std::nullopt : std::optional(static_cast<int>(found - shape.begin()));
}

void name_tokens(const TensorFile& file, std::span<Finding> findings) {
  constexpr size_t kMostNamed = 6;
  std::optional<Vocabulary> vocabulary;
  for (Finding& finding : findings) {
    if (!finding.tensor || finding.slice || (finding.lines.empty() && finding.cells.empty())) continue;
    const NamedTensor& named = file.tensors[*finding.tensor];
    if (named.is_packed || file.is_cut_by_view || !may_have_tokens(named.name)) continue;
    if (!vocabulary) vocabulary = Vocabulary::of(file);
    const std::optional<int> axis = token_axis(named.name, named.tensor.layout.shape, *vocabulary);
    if (!axis || (!finding.lines.empty() && finding.axis != *axis)) continue;
    std::set<int64_t> ids(finding.lines.begin(), finding.lines.end());
    for (const Index& cell : finding.lines.empty() ? std::span(finding.cells) : std::span<Index>())
      ids.insert(cell.at(*axis));
    std::vector<std::string> labels;
    for (const int64_t id : ids) {
      if (std::string label = vocabulary->label(id); !label.empty()) labels.push_back(std::move(label));
    }
    const bool has_more =
        labels.size() > kMostNamed || (finding.lines.empty() && finding.count > std::ssize(finding.cells));
    const bool is_one = labels.size() == 1 && !has_more;
    labels.resize(std::min(labels.size(), kMostNamed));
    if (labels.empty()) {
      finding.message += " That is padding, past the last token.";
      continue;
    }
    if (has_more) labels.emplace_back("perhaps more");
    if (has_more && !finding.lines.empty()) labels.back() = "more";
    finding.message += fmt(" The token{} {}.", is_one ? " is" : "s are", and_list(labels));
  }
}

}  // namespace tensorloupe
