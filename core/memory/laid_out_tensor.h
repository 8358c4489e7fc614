#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/store/lazy_tensor.h"
#include "core/tensor/index_map.h"
#include "core/tensor/view.h"

// The changes of layout that the memory panel, the lessons and the `layout` subcommand share. Nothing is loaded.
namespace tensorloupe {

// A tensor as it is being looked at.
struct LaidOutTensor {
  static LaidOutTensor of(const LazyTensor& whole) { return {whole, View(whole.layout.shape)}; }
  bool operator==(const LaidOutTensor&) const = default;

  LazyTensor whole;
  View view;
  std::optional<IndexMap> map;  // Where the elements would lie. The tensor's own bytes do not follow it.
  bool is_restrided = false;    // So its gaps hold values, not padding.
};

enum class Scheme : uint8_t { row, col, pitched, nchw, nhwc, tiled, morton, swizzled };

struct SchemeInfo {
  Scheme scheme;
  std::string_view name;
  std::string_view title;
  std::string_view description;
};
std::span<const SchemeInfo> all_layout_schemes();

// Empty if its strides follow none.
std::optional<Scheme> scheme_of(const LaidOutTensor& laid_out);

// These keep the values and the view.
LaidOutTensor with_scheme(LaidOutTensor laid_out, Scheme scheme, const Shape& tile = IndexMap::usual_tile());
LaidOutTensor with_pitch(LaidOutTensor laid_out, int64_t pitch, std::optional<Order> order = {});

// Other strides over the memory of the view, as NumPy's as_strided gives. Refuses to leave the buffer.
LaidOutTensor restrided(const LaidOutTensor& laid_out, const Layout& layout);

// Whether `after`, from restrided, still shows every element that the whole tensor had.
bool keeps_every_element(const LaidOutTensor& before, const LaidOutTensor& after);

// A row-major copy of the view.
LaidOutTensor made_contiguous(const LaidOutTensor& laid_out);

// The elements that a storage has room for.
int64_t slots_in(const LazyTensor& tensor);

}  // namespace tensorloupe
