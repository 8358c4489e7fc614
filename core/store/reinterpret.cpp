#include "core/store/reinterpret.h"

#include <algorithm>
#include <charconv>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/tensor/block_types.h"
#include "core/tensor/packing.h"

namespace tensorloupe {
namespace {

int64_t parse_bytes(std::string_view text, std::string_view what) {
  const bool hexadecimal = text.starts_with("0x");
  const std::string_view digits = text.substr(hexadecimal ? 2 : 0);
  int64_t bytes = -1;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), bytes, hexadecimal ? 16 : 10);
  if (error != std::errc() || end != digits.end() || bytes < 0)
    fail("the {} must be a number of bytes, such as 128 or 0x80, not {}", what, in_quotes(text));
  return bytes;
}

int64_t times(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the shape, strides, pitch or offset are too large");
  return product;
}

Layout scaled(Layout layout, int64_t factor) {
  layout.offset = times(layout.offset, factor);
  for (int64_t& stride : layout.strides) stride = times(stride, factor);
  return layout;
}

// Empty unless the offset and every stride that matters are multiples of `unit`.
std::optional<Layout> in_units_of(Layout layout, int64_t unit) {
  if (layout.offset % unit != 0) return std::nullopt;
  layout.offset /= unit;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % unit != 0) return std::nullopt;
    layout.strides[axis] /= unit;
  }
  return layout;
}

// As NumPy's view does: the axis along memory makes up for a change of element size.
Shape natural_shape(const Layout& old, int old_bits, int bits) {
  if (old_bits == bits) return old.shape;
  const Order order = old.nearest_order();
  if (old.rank() == 0 || !old.is_dense(order)) return {-1};
  Shape shape = old.shape;
  int64_t& line = order == Order::row_major ? shape.back() : shape.front();
  if (line * old_bits % bits != 0) return {-1};
  line = line * old_bits / bits;
  return shape;
}

void settle_open_size(Shape& shape, Order order, const Reading& reading, int bits, int64_t room_bits) {
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return;
  if (std::ranges::count(shape, -1) > 1) fail("only one size can be -1");
  if (reading.strides) fail("with strides, every size must be given");
  *open = 1;
  const int64_t others = element_count(shape);
  if (others == 0) fail("a size of -1 cannot be worked out beside a size of 0");
  if (!reading.pitch) {
    *open = room_bits / bits / others;
    return;
  }
  const auto along = order == Order::row_major ? shape.end() - 1 : shape.begin();
  if (open == along) fail("with a pitch, the length of a line must be given");
  // The last line needs no gap after it.
  const int64_t line_bits = *along * bits;
  const int64_t pitch_bits = std::max(times(*reading.pitch, 8), line_bits);
  *open = (room_bits < line_bits ? 0 : (room_bits - line_bits) / pitch_bits + 1) / (others / *along);
}

Layout lines_in_bits(const Shape& shape, Order order, std::optional<int64_t> pitch, int bits) {
  if (!pitch) return scaled(Layout::dense(shape, order), bits);
  if (shape.size() < 2) fail("a pitch needs two axes or more, not shape {}", shape_text(shape));
  const size_t along = order == Order::row_major ? shape.size() - 1 : 0;
  element_count(shape);
  if (times(*pitch, 8) < shape[along] * bits) {
    fail("a pitch of {} is less than the {} that a {} takes", counted(*pitch, "byte"),
         with_commas(divide_up(shape[along] * bits, 8)), order == Order::row_major ? "row" : "column");
  }
  Shape lines = shape;
  lines[along] = 1;
  Layout layout = scaled(Layout::dense(lines, order), *pitch * 8);
  layout.shape = shape;
  layout.strides[along] = bits;
  return layout;
}

using Repack = void (*)(std::span<const std::byte>, int, std::span<std::byte>);

LazyStorage::Pointer repacked(const LazyStorage::Pointer& storage, Reach range, int64_t new_bytes, int bits,
                              Repack repack) {
  const auto make = [=](std::span<const Storage> inputs, const Stretch& output) {
    repack({inputs.front().data() + range.first, static_cast<size_t>(range.length())}, bits,
           {output.bytes.data(), static_cast<size_t>(new_bytes)});
  };
  return LazyStorage::made(new_bytes, {storage}, {.make = make, .needs_host = true});
}

// Keeps the rows, where they are whole blocks.
LazyTensor as_block_bytes(const LazyTensor& tensor) {
  const Reach bytes = tensor.byte_reach();
  Shape shape{bytes.length()};
  if (holds_whole_blocks(tensor.dtype, tensor.layout)) {
    shape = tensor.layout.shape;
    shape.back() = packed_bytes(tensor.dtype, shape.back());
  }
  Layout layout = Layout::dense(shape);
  layout.offset = bytes.first;
  return {tensor.storage, DType::u8, layout};
}

}  // namespace

ReadingText ReadingText::of(const Reading& reading) {
  ReadingText text;
  if (reading.dtype) text.dtype = dtype_name(*reading.dtype);
  if (reading.shape) text.shape = reading.shape->empty() ? "scalar" : join(*reading.shape, "x");
  if (reading.order) text.order = reading.order == Order::row_major ? "row" : "col";
  if (reading.strides) text.strides = join(*reading.strides, ",");
  if (reading.pitch) text.pitch = std::to_string(*reading.pitch);
  if (reading.offset) text.offset = std::to_string(*reading.offset);
  return text;
}

Reading ReadingText::parse() const {
  Reading reading;
  if (!trimmed(dtype).empty()) reading.dtype = parse_dtype(trimmed(dtype));
  if (!trimmed(shape).empty()) reading.shape = parse_sizes(shape, "a shape; write it like 64x32 or -1x32");
  if (!order.empty()) reading.order = order == "col" ? Order::column_major : Order::row_major;
  if (!trimmed(strides).empty()) reading.strides = parse_sizes(strides, "a list of strides; write it like 32,1");
  if (!trimmed(pitch).empty()) reading.pitch = parse_bytes(trimmed(pitch), "pitch");
  if (!trimmed(offset).empty()) reading.offset = parse_bytes(trimmed(offset), "offset");
  return reading;
}

Placement Placement::of(const Reading& reading, DType old_dtype, const Layout& old_layout, int64_t storage_bytes) {
  if (reading.strides && (reading.pitch || reading.order)) fail("strides leave no room for a pitch or an order");
  if (reading.offset > storage_bytes)
    fail("offset {} is beyond the {} that there are", with_commas(*reading.offset), counted(storage_bytes, "byte"));
  const DType dtype = reading.dtype.value_or(old_dtype);
  if (is_block_type(dtype)) fail("bytes cannot be read as the block type {}", dtype_name(dtype));
  const int old_bits = info(old_dtype).encoding.bits;
  const int bits = info(dtype).encoding.bits;
  Placement placement{dtype, scaled(old_layout, old_bits)};
  if (bits == old_bits && reading == Reading{.dtype = reading.dtype}) return placement;

  const Reach own = reach_of(old_layout).times(old_bits);
  const int64_t start = reading.offset ? *reading.offset * 8 : own.first;
  const int64_t room = (reading.offset ? times(storage_bytes, 8) : own.end) - start;
  const Order order = reading.order.value_or(old_layout.nearest_order());
  Shape shape = reading.shape.value_or(natural_shape(old_layout, old_bits, bits));
  if (!reading.shape && shape != Shape{-1} && element_count(shape) > room / bits) shape = {-1};
  settle_open_size(shape, order, reading, bits, room);

  placement.bits =
      reading.strides ? scaled({shape, *reading.strides}, bits) : lines_in_bits(shape, order, reading.pitch, bits);
  if (reading.strides && reading.strides->size() != shape.size())
    fail("shape {} needs {}, not {}", shape_text(shape), counted(std::ssize(shape), "stride"), reading.strides->size());
  placement.bits.offset = start;
  const Reach needed = placement.bytes();
  if (needed.first < 0) fail("the strides reach {} before the start; give an offset", counted(-needed.first, "byte"));
  if (needed.end > storage_bytes) {
    fail("{} {} reaches to byte {}, but there are only {}", dtype_name(dtype), shape_text(shape),
         with_commas(needed.end), with_commas(storage_bytes));
  }
  return placement;
}

Reach Placement::bytes() const {
  const Reach starts = reach_of(bits);
  if (starts.length() == 0) return {};
  return {starts.first >> 3, divide_up(starts.end - 1 + info(dtype).encoding.bits, 8)};
}

LazyTensor placed_in(const LazyStorage::Pointer& storage, const Placement& placement) {
  const DType dtype = placement.dtype;
  const int bits = info(dtype).encoding.bits;
  if (placement.bits.count() == 0) return {storage, dtype, Layout::dense(placement.bits.shape)};
  if (bits < 8) {
    const Reach range = placement.bytes();
    Layout from_first_byte = placement.bits;
    from_first_byte.offset -= range.first * 8;
    const std::optional<Layout> layout = in_units_of(from_first_byte, bits);
    if (!layout) fail("the offset or pitch cuts through elements of {} bits", bits);
    return {repacked(storage, range, reach_of(*layout).end, bits, unpack_bits), dtype, *layout};
  }
  if (const std::optional<Layout> layout = in_units_of(placement.bits, bits)) return {storage, dtype, *layout};

  std::optional<Layout> bytes = in_units_of(placement.bits, 8);
  if (!bytes) fail("the elements do not begin on whole bytes; give an offset");
  bytes->shape.push_back(bits / 8);
  bytes->strides.push_back(1);
  return {lazy_dense_copy({storage, DType::u8, *bytes}, Order::row_major).storage, dtype,
          Layout::dense(placement.bits.shape)};
}

Reinterpreted reinterpreted(const LazyTensor& tensor, const Reading& reading) {
  if (is_block_type(tensor.dtype)) return reinterpreted(as_block_bytes(tensor), reading);
  LazyStorage::Pointer storage = tensor.storage;
  if (const int bits = info(tensor.dtype).encoding.bits; bits < 8)
    storage = repacked(storage, {0, storage->bytes()}, packed_bytes(tensor.dtype, storage->bytes()), bits, pack_bits);
  const Placement placement = Placement::of(reading, tensor.dtype, tensor.layout, storage->bytes());
  const LazyTensor result = placed_in(storage, placement);
  const int old_bits = info(tensor.dtype).encoding.bits;
  const Layout old_places = scaled(tensor.layout, old_bits);
  const Reach before = Placement{tensor.dtype, old_places}.bytes();
  const Reach after = placement.bytes();
  const int64_t shared = std::max<int64_t>(std::min(before.end, after.end) - std::max(before.first, after.first), 0);
  const int64_t left_out = std::max<int64_t>(tensor.file_bytes() - std::min(result.file_bytes(), shared), 0);
  const bool same_places = old_places == placement.bits && old_bits == info(result.dtype).encoding.bits;
  const bool covers =
      shared == before.length() && result.file_bytes() == after.length() && !may_overlap_itself(placement.bits);
  return {result, left_out, same_places || covers};
}

}  // namespace tensorloupe
