#include "core/memory/laid_out_tensor.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "core/base/text.h"
#include "core/store/rebuilds.h"
#include "core/tensor/addressing.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

constexpr auto kSchemes = std::to_array<SchemeInfo>({
    {Scheme::row, "row", "Row-major", "The last axis runs along memory, as in C, NumPy and PyTorch."},
    {Scheme::col, "col", "Column-major", "The first axis runs along memory, as in Fortran, BLAS and Julia."},
    {Scheme::pitched, "pitched", "Pitched", "Row-major, with each row padded to the next 32-byte border."},
    {Scheme::nchw, "nchw", "NCHW", "One whole channel after another. The same as row-major."},
    {Scheme::nhwc, "nhwc", "NHWC", "Channels last: those of one pixel lie together. The shape stays N, C, H, W."},
    {Scheme::tiled, "tiled", "Tiled", "One small row-major tile after another."},
    {Scheme::morton, "morton", "Morton order", "The bits of row and column interleave, which makes a Z of Zs."},
    {Scheme::swizzled, "swizzled", "XOR-swizzled", "Each row is shuffled, so that a column meets every bank."},
});

// By IndexMap::Kind.
constexpr std::array kMappedSchemes{Scheme::tiled, Scheme::morton, Scheme::swizzled};

// Axis 1 holds the channels, or axis 0 if there is no batch.
Layout channels_last(const Shape& shape) {
  if (shape.size() < 3) fail("NCHW and NHWC need three axes or more, not shape {}", shape_text(shape));
  const size_t channel = shape.size() == 3 ? 0 : 1;
  Shape pixels = shape;
  pixels[channel] = 1;
  Layout layout{shape, Layout::dense(pixels).strides, 0};
  for (int64_t& stride : layout.strides) stride *= std::max<int64_t>(shape[channel], 1);
  layout.strides[channel] = 1;
  return layout;
}

LazyTensor copied_channels_last(const LazyTensor& tensor) {
  const Layout target = channels_last(tensor.layout.shape);
  const LazyTensor turned{tensor.storage, tensor.dtype, tensor.layout.permuted(target.axes_in_memory_order())};
  return {lazy_dense_copy(turned, Order::row_major).storage, tensor.dtype, target};
}

int64_t aligned_pitch(const LazyTensor& tensor) {
  constexpr int64_t kAlignedBits = 256;
  const int64_t unit = kAlignedBits / std::gcd(kAlignedBits, info(tensor.dtype).encoding.bits);
  return ((tensor.layout.rank() == 0 ? 1 : tensor.layout.shape.back()) / unit + 1) * unit;
}

void check_movable(DType dtype) {
  if (is_block_type(dtype))
    fail("the elements of {} share blocks, so they cannot be laid out anew; cast the tensor first", info(dtype).name);
}

}  // namespace

std::span<const SchemeInfo> all_layout_schemes() { return kSchemes; }

std::optional<Scheme> scheme_of(const LaidOutTensor& laid_out) {
  if (laid_out.map) return kMappedSchemes.at(static_cast<size_t>(laid_out.map->kind()));
  const Layout& layout = laid_out.whole.layout;
  if (layout.is_dense(Order::row_major)) return layout.rank() == 4 ? Scheme::nchw : Scheme::row;
  if (layout.is_dense(Order::column_major)) return Scheme::col;
  if (layout.rank() >= 3 &&
      layout.permuted(channels_last(layout.shape).axes_in_memory_order()).is_dense(Order::row_major))
    return Scheme::nhwc;
  return pitch_of(layout) ? std::optional(Scheme::pitched) : std::nullopt;
}

LaidOutTensor with_scheme(LaidOutTensor laid_out, Scheme scheme, const Shape& tile) {
  LazyTensor& whole = laid_out.whole;
  const Shape shape = whole.layout.shape;
  if (scheme == Scheme::nchw) channels_last(shape);
  laid_out.map.reset();
  const Order order = scheme == Scheme::col ? Order::column_major : Order::row_major;
  const bool is_dense_scheme = scheme == Scheme::row || scheme == Scheme::col || scheme == Scheme::nchw;
  if (is_dense_scheme && whole.layout.is_dense(order)) return laid_out;
  check_movable(whole.dtype);
  const LazyStorage::Pointer old = whole.storage;
  if (is_dense_scheme) {
    whole = relaid(whole, order, 0);
  } else if (scheme == Scheme::pitched) {
    whole = relaid(whole, order, aligned_pitch(whole));
  } else if (scheme == Scheme::nhwc) {
    if (scheme_of(laid_out) != Scheme::nhwc) whole = copied_channels_last(whole);
  } else {
    const auto kind = std::ranges::find(kMappedSchemes, scheme) - kMappedSchemes.begin();
    laid_out.map.emplace(static_cast<IndexMap::Kind>(kind), shape, tile);
  }
  laid_out.is_restrided = laid_out.is_restrided && whole.storage == old;
  return laid_out;
}

LaidOutTensor with_pitch(LaidOutTensor laid_out, int64_t pitch, std::optional<Order> order) {
  check_movable(laid_out.whole.dtype);
  if (pitch < 1) fail("a pitch is a positive number of elements, not {}", pitch);
  laid_out.whole = relaid(laid_out.whole, order.value_or(laid_out.whole.layout.nearest_order()), pitch);
  laid_out.map.reset();
  laid_out.is_restrided = false;
  return laid_out;
}

LaidOutTensor restrided(const LaidOutTensor& laid_out, const Layout& layout) {
  if (laid_out.map) fail("{} has no strides; choose another layout first", laid_out.map->name());
  LazyTensor tensor = apply_view(laid_out.whole, laid_out.view);
  check_inside_buffer(layout, slots_in(tensor));
  // A stride of 0 would otherwise allow a tensor that takes days to draw.
  const int64_t most = std::max(int64_t{1} << 28, 4 * slots_in(tensor));
  if (layout.count() > most)
    fail("shape {} would repeat the buffer too often; {} is the most", shape_text(layout.shape),
         counted(most, "element"));
  tensor.layout = layout;
  return {tensor, View(layout.shape), std::nullopt, true};
}

bool keeps_every_element(const LaidOutTensor& before, const LaidOutTensor& after) {
  const Layout& layout = after.whole.layout;
  const Reach now = reach_of(layout);
  const bool is_copy = after.whole.storage != before.whole.storage;
  const Reach old = is_copy ? Reach{0, before.whole.layout.count()} : reach_of(before.whole.layout);
  // Along rising strides, none may step past what the axes before it cover.
  int64_t covered = 1;
  for (const int axis : layout.axes_in_memory_order() | std::views::reverse) {
    if (layout.shape[axis] > 1 && std::abs(layout.strides[axis]) > covered) return false;
    covered += (layout.shape[axis] - 1) * std::abs(layout.strides[axis]);
  }
  return now.first <= old.first && now.end >= old.end;
}

LaidOutTensor made_contiguous(const LaidOutTensor& laid_out) {
  return LaidOutTensor::of(lazy_dense_copy(apply_view(laid_out.whole, laid_out.view), Order::row_major));
}

int64_t slots_in(const LazyTensor& tensor) { return elements_in(tensor.dtype, tensor.storage->bytes()); }

}  // namespace tensorloupe
