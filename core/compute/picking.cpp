#include "core/compute/picking.h"

#include <numeric>

#include "core/compute/cpu/simd.h"
#include "core/compute/element_jobs.h"
#include "core/compute/memory.h"
#include "core/compute/plain_values.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"
#include "core/compute/stretches.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostDecoded = int64_t{1} << 25;

Tensor take_as(DType dtype, const Tensor& tensor, std::span<const int64_t> row_offsets,
               std::span<const int64_t> column_offsets);

// Empty unless each row lies within a few slabs.
std::optional<Tensor> take_row_by_row(DType dtype, const Tensor& tensor, std::span<const int64_t> row_offsets,
                                      std::span<const int64_t> column_offsets) {
  if (!is_streamed(tensor.storage) || column_offsets.empty()) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(column_offsets);
  if (high - low > 8 * slab_elements(tensor)) return std::nullopt;
  const Tensor out = allocate_tensor(Device::cpu, dtype, {std::ssize(row_offsets), std::ssize(column_offsets)});
  for_each_piece(Device::cpu, std::ssize(row_offsets), [&](int64_t row, Device) -> Sequel {
    const Tensor line = on_device(tensor.with_layout({{high - low + 1}, {1}, row_offsets[row] + low}), Device::cpu);
    copy_elements(take_as(dtype, line, std::array{line.layout.offset - low}, column_offsets),
                  out.with_layout(sliced(out.layout, 0, row, 1)));
    return [] {};
  });
  return on_device(out, tensor.device());
}

Tensor take_as(DType dtype, const Tensor& tensor, std::span<const int64_t> row_offsets,
               std::span<const int64_t> column_offsets) {
  if (std::optional<Tensor> taken = take_row_by_row(dtype, tensor, row_offsets, column_offsets)) return *taken;
  const Tensor source = readable(tensor);
  std::vector<int64_t> offsets(row_offsets.begin(), row_offsets.end());
  // Decoding leaves out the blocks before the first element's.
  for (int64_t& offset : offsets) offset += source.layout.offset - tensor.layout.offset;
  offsets.insert(offsets.end(), column_offsets.begin(), column_offsets.end());
  const Storage uploaded = upload(source.device(), std::as_bytes(std::span(offsets)));
  const auto* rows = reinterpret_cast<const int64_t*>(uploaded.data());
  Tensor out = allocate_tensor(source.device(), dtype, {std::ssize(row_offsets), std::ssize(column_offsets)});
  run_job(source.device(),
          {TakeJob{ValueReader(source), rows, rows + row_offsets.size(), std::ssize(column_offsets), RealArray(out)},
           out.layout.count()});
  return out;
}

Matches find_matches_in_slabs(const Tensor& tensor, const ValueTest& test, size_t most_positions) {
  Matches all;
  for_each_slab(
      tensor, [&](const Slab&, const Tensor& loaded) { return find_matches(loaded, test, most_positions); },
      [&](const Slab& slab, const Matches& part) {
        all.count += part.count;
        for (const int64_t position : part.first_positions)
          all.first_positions.push_back(slab.whole_position(position, tensor.layout.shape));
        std::ranges::sort(all.first_positions);
        all.first_positions.resize(std::min(all.first_positions.size(), most_positions));
      });
  return all;
}

Layout as_matrix(Layout layout) {
  layout.shape.resize(2, 1);
  layout.strides.resize(2, 0);
  return layout;
}

}  // namespace

DType real_type_for(DType dtype) {
  return value_type(dtype) == DType::f32 || info(dtype).encoding.bits <= 16 ? DType::f32 : DType::f64;
}

Tensor quick_to_read(const Tensor& tensor) {
  const bool is_slow = is_block_type(tensor.dtype) && tensor.device() == Device::cpu && !is_streamed(tensor.storage);
  return is_slow && tensor.layout.count() <= kMostDecoded ? decoded(tensor) : tensor;
}

std::vector<double> values_at(const Tensor& tensor, std::span<const int64_t> positions) {
  const Walk walk = Walk::in_index_order(tensor.layout);
  std::vector<int64_t> offsets;
  offsets.reserve(positions.size());
  for (const int64_t position : positions) offsets.push_back(walk.offset_at(position));
  if (is_streamed(tensor.storage) || (tensor.device() != Device::cpu && !is_block_type(tensor.dtype))) {
    std::vector<double> values;
    values.reserve(offsets.size());
    for (const Element element : read_elements(tensor, offsets)) values.push_back(element.value());
    return values;
  }
  return download_values(take_as(DType::f64, tensor, offsets, std::array<int64_t, 1>{}));
}

Tensor take(const Tensor& tensor, std::span<const int64_t> row_offsets, std::span<const int64_t> column_offsets) {
  return take_as(real_type_for(tensor.dtype), tensor, row_offsets, column_offsets);
}

DType reordered_type(DType dtype) { return dtype == DType::i64 || dtype == DType::u64 ? dtype : real_type_for(dtype); }

void copy_reordered(const Tensor& tensor, int axis, std::span<const int64_t> order, const Slab& box,
                    const Tensor& out) {
  const Layout& layout = tensor.layout;
  std::vector<int64_t> row_offsets{layout.offset};
  std::vector<int64_t> column_offsets{0};
  for (int each = 0; each < layout.rank(); ++each) {
    std::vector<int64_t>& offsets = each > 0 && each == layout.rank() - 1 ? column_offsets : row_offsets;
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * box.shape[each]);
    for (const int64_t offset : offsets) {
      for (int64_t i = box.origin[each]; i < box.origin[each] + box.shape[each]; ++i)
        finer.push_back(offset + (each == axis ? order[i] : i) * layout.strides[each]);
    }
    offsets = std::move(finer);
  }
  // Taken as f64, which only moves their bits.
  const bool is_wide = out.dtype == DType::i64 || out.dtype == DType::u64;
  const Tensor taken =
      take({tensor.storage, is_wide ? DType::f64 : tensor.dtype, tensor.layout}, row_offsets, column_offsets);
  copy_tensor({taken.storage, out.dtype, Layout::dense(box.shape)}, out);
}

Tensor reordered(const Tensor& tensor, int axis, std::span<const int64_t> order) {
  Shape shape = tensor.layout.shape;
  shape[axis] = std::ssize(order);
  return derived_tensor(
      tensor, reordered_type(tensor.dtype), shape,
      [axis, kept = std::vector(order.begin(), order.end())](const Tensor& source, const Slab& box, const Tensor& out) {
        copy_reordered(source, axis, kept, box, out);
      });
}

Tensor floats_of(const Tensor& tensor, const Slab& box, Device device) {
  Tensor part = box_on(device, tensor, box);
  if (part.dtype == DType::f32 && part.layout.is_dense(Order::row_major)) return part;
  const Tensor floats = allocate_tensor(device, DType::f32, box.shape);
  int64_t done = 0;
  if (device == Device::cpu && part.dtype == DType::bf16 && part.layout.is_dense(Order::row_major))
    done = simd::widen_bf16(reinterpret_cast<const uint16_t*>(part.storage.data()) + part.layout.offset,
                            part.layout.count(), floats_in(floats));
  if (done < part.layout.count()) cast_elements(part, floats);
  return floats;
}

std::vector<int64_t> scattered_positions(int64_t count, int64_t most) {
  auto step = count <= most ? 1 : static_cast<int64_t>(0.6180339887 * static_cast<double>(count));
  while (std::gcd(step, count) > 1) ++step;
  std::vector<int64_t> positions;
  positions.reserve(std::min(count, most));
  for (int64_t i = 0, at = 0; i < std::min(count, most); ++i, at = (at + step) % count) positions.push_back(at);
  return positions;
}

Tensor scaled_copy(const Tensor& tensor, double factor) {
  return derived_tensor(
      tensor, real_type_for(tensor.dtype), tensor.layout.shape,
      [factor](const Tensor& source, const Slab& box, const Tensor& out) {
        cast_elements(source.with_layout(box.within(source.layout)), out);
        run_job(out.device(), {MendJob{ValueWriter(out), true, 0, factor, -kInfinity, kInfinity}, out.layout.count()});
      });
}

Matches find_matches(const Tensor& tensor, const ValueTest& test, size_t most_positions) {
  if (is_streamed(tensor.storage)) return find_matches_in_slabs(tensor, test, most_positions);
  const Tensor source = readable(tensor);
  const int64_t count = source.layout.count();
  std::vector<uint16_t> counts(divide_up(count, CountJob::kSegment));
  const Tensor counters = allocate_tensor(source.device(), DType::u16, {std::ssize(counts)});
  run_job(source.device(), {CountJob{ValueReader(source), test, reinterpret_cast<uint16_t*>(counters.storage.data())},
                            std::ssize(counts), CountJob::kSegment});
  download(counters, 0, std::as_writable_bytes(std::span(counts)));

  Matches matches;
  std::vector<int64_t> candidates;
  for (int64_t segment = 0; segment < std::ssize(counts); ++segment) {
    if (counts[segment] > 0 && std::cmp_less(matches.count, most_positions)) {
      for (int64_t i = segment * CountJob::kSegment; i < std::min(count, (segment + 1) * CountJob::kSegment); ++i)
        candidates.push_back(i);
    }
    matches.count += counts[segment];
  }
  const std::vector<double> values = values_at(source, candidates);
  for (size_t i = 0; i < values.size() && matches.first_positions.size() < most_positions; ++i) {
    if (test.passes(values[i])) matches.first_positions.push_back(candidates[i]);
  }
  return matches;
}

RowSketch::RowSketch(const Tensor& tensor, int axis) : rows(tensor.layout.shape[axis]) {
  const int64_t length = tensor.layout.count() / rows;
  const int64_t inner = Layout::dense(tensor.layout.shape).strides[axis];
  const std::vector<int64_t> places = scattered_positions(length, kWidest);
  width = std::ssize(places);
  std::vector<int64_t> positions;
  positions.reserve(rows * width);
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t place : places) positions.push_back((place / inner * rows + row) * inner + place % inner);
  }
  values = values_at(tensor, positions);
  std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, 0);
}

RowSketch::RowSketch(const Tensor& tensor) {
  if (is_streamed(tensor.storage)) {
    const Tensor matrix = tensor.with_layout(as_matrix(tensor.layout));
    rows = matrix.layout.shape[0];
    width = std::min(matrix.layout.shape[1], kWidest);
    for (const Slab& slab :
         slabs_of_whole_lines(matrix.layout, 1, std::min(64 * slab_elements(tensor), kMostDecoded))) {
      const RowSketch part(quick_to_read(slab_in_memory(matrix, slab, tensor.device())));
      values.insert(values.end(), part.values.begin(), part.values.end());
    }
    return;
  }
  const Tensor source = readable(tensor);
  const Layout matrix = as_matrix(source.layout);
  rows = matrix.shape[0];
  width = std::min(matrix.shape[1], kWidest);
  const Tensor out = allocate_tensor(source.device(), DType::f64, {rows, width});
  run_job(source.device(), {FoldJob{ValueReader(source), matrix.offset, matrix.strides[0], matrix.strides[1],
                                    matrix.shape[1], width, reinterpret_cast<double*>(out.storage.data())},
                            rows * width, divide_up(matrix.shape[1], kWidest)});
  values = download_values(out);
}

}  // namespace tensorloupe
