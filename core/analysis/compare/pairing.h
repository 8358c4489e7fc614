#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/formats/tensor_file.h"

// Which tensor of one model stands for which of another.
namespace tensorloupe {

class TensorCache;

enum class PairedBy : uint8_t { nothing, name, prefix, gguf_name, content, hand };
std::string_view pairing_name(PairedBy by);

struct PairSide {
  LazyTensor tensor(const TensorFile& file) const;
  std::string view_text() const;
  bool operator==(const PairSide&) const = default;

  size_t index = 0;
  std::optional<int64_t> slice;  // Of the first axis: one of several stacked experts.
};

struct TensorPair {
  std::optional<PairSide> a;
  std::optional<PairSide> b;
  PairedBy by = PairedBy::nothing;
  bool search_was_cut = false;  // It is alone, but not every possible partner was tried.
};

// By the same name, then without common prefixes, then by GGUF's names. Every weight is in a pair, if only alone.
// Two files of one tensor each are paired, since a lone array is named after its file.
std::vector<TensorPair> pair_by_name(const TensorFile& a, const TensorFile& b);
// Joins the lone tensors whose values are plainly related.
void pair_by_content(const TensorFile& a, const TensorFile& b, TensorCache& cache, std::vector<TensorPair>& pairs);

}  // namespace tensorloupe
