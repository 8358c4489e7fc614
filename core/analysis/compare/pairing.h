#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/formats/tensor_file.h"

// Which tensor of one model stands for which of another.
namespace tensorloupe {

class TensorCache;

enum class PairedBy : uint8_t { nothing, name, prefix, gguf_name, content, hand, parts, tying };
std::string_view pairing_name(PairedBy by);

struct PairSide {
  LazyTensor part_of(const LazyTensor& whole) const { return view ? apply_view(whole, *view) : whole; }
  LazyTensor tensor(const TensorFile& file) const { return part_of(file.tensors[index].tensor); }
  std::string view_text() const;
  std::string name(const TensorFile& file) const;  // Printable, and with the view.
  bool operator==(const PairSide&) const = default;

  size_t index = 0;
  std::optional<View> view;  // Of a part: one of several stacked experts, or the queries in a fused matrix.
};

struct TensorPair {
  const std::optional<PairSide>& side(int which) const { return which == 0 ? a : b; }

  std::optional<PairSide> a;
  std::optional<PairSide> b;
  PairedBy by = PairedBy::nothing;
  bool search_was_cut = false;  // It is alone, but not every possible partner was tried.
  int64_t values_left = 0;      // If set, it is alone only in so many values, and the rest are in other pairs.
};

// By the same name, then without common prefixes, then by GGUF's names. Every weight is in a pair, if only alone.
// Two files of one tensor each are paired, since a lone array is named after its file.
std::vector<TensorPair> pair_by_name(const TensorFile& a, const TensorFile& b);
// Likewise, and then by their values, whole or in parts.
std::vector<TensorPair> pair_tensors(const TensorFile& a, const TensorFile& b, TensorCache& cache);

}  // namespace tensorloupe
