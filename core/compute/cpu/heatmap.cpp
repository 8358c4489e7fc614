#include <vector>

#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/reduction.h"

namespace tensorloupe::cpu {
namespace {

// One Cell for each position of a block. Lines are first folded onto each other, which vectorizes whatever the size of
// the cells, and only the result is folded along the line.
template <class Value>
class Strip {
 public:
  explicit Strip(const Reduction& reduction) : reduction_(reduction) {}

  void clear(int64_t length) { cells_.assign(length, {}); }
  void fold_into(Cell<Value>& cell, int64_t first, int64_t end) const {
    for (int64_t i = first; i < end; ++i) cell.merge(cells_[i]);
  }

  void add(std::span<const Value> line) {
    for (size_t i = 0; i < line.size(); ++i) {
      if (reduction_.needs_sum()) {
        cells_[i].template add<true>(line[i], reduction_.summary);
      } else {
        cells_[i].template add<false>(line[i], reduction_.summary);
      }
    }
  }

 private:
  const Reduction& reduction_;
  std::vector<Cell<Value>> cells_;
};

template <>
class Strip<float> {
 public:
  explicit Strip(const Reduction& reduction) : reduction_(reduction) {}

  void clear(int64_t length) {
    std::fill_n(low_.begin(), length, Cell<float>().low);
    std::fill_n(high_.begin(), length, Cell<float>().high);
    if (reduction_.needs_sum()) std::fill_n(sums_.begin(), length, 0.0);
  }

  void fold_into(Cell<float>& cell, int64_t first, int64_t end) const {
    constexpr int64_t kWorthACall = 6;
    if (end - first >= kWorthACall) {
      const auto [low, high] = simd::fold_bounds(&low_[first], &high_[first], end - first);
      cell.widen(low, high);
    } else {
      for (int64_t i = first; i < end; ++i) cell.widen(low_[i], high_[i]);
    }
    for (int64_t i = first; reduction_.needs_sum() && i < end; ++i) cell.sum.total += sums_[i];
  }

  void add(std::span<const float> line) {
    const int64_t length = std::ssize(line);
    for (int64_t i = simd::widen_bounds(line.data(), length, low_.data(), high_.data()); i < length; ++i) {
      Cell<float> cell{low_[i], high_[i]};
      cell.widen(line[i], line[i]);
      low_[i] = cell.low;
      high_[i] = cell.high;
    }
    if (!reduction_.needs_sum()) return;
    const bool square = reduction_.summary == Summary::rms;
    for (int64_t i = simd::add_powers(line.data(), length, square, sums_.data()); i < length; ++i) {
      sums_[i] += line[i] * (square ? static_cast<double>(line[i]) : 1.0);
    }
  }

 private:
  const Reduction& reduction_;
  alignas(64) std::array<float, kBlock> low_;
  alignas(64) std::array<float, kBlock> high_;
  alignas(64) std::array<double, kBlock> sums_;
};

// Cells `first_cell` to `end_cell` along the inner axis, within one cell of the outer axis.
template <class Codec>
void summarize_band(Codec codec, const Tensor& tensor, const Reduction& reduction, int64_t outer_cell,
                    int64_t first_cell, int64_t end_cell) {
  const auto& [outer, inner, summary, cells] = reduction;
  const int64_t first_line = outer.bins.edge(outer_cell);
  const int64_t end_line = outer.bins.edge(outer_cell + 1);
  const int64_t band_end = inner.bins.edge(end_cell);
  BlockReader reader(codec, tensor);
  Strip<typename Codec::Value> strip(reduction);

  Cell<typename Codec::Value> cell;
  int64_t cell_number = first_cell;
  int64_t cell_start = inner.bins.edge(cell_number);
  for (int64_t block = cell_start; block < band_end; block += kBlock) {
    const int64_t block_end = std::min(band_end, block + kBlock);
    strip.clear(block_end - block);
    for (int64_t line = first_line; line < end_line; ++line) {
      strip.add(reader.read(inner.walk, block, block_end, outer.walk.offset_at(line)));
    }
    for (int64_t position = block; position < block_end;) {
      const int64_t cell_end = inner.bins.edge(cell_number + 1);
      const int64_t stop = std::min(cell_end, block_end);
      strip.fold_into(cell, position - block, stop - block);
      position = stop;
      if (position < cell_end) break;
      cells(outer_cell, cell_number++) = cell.result(summary, (cell_end - cell_start) * (end_line - first_line));
      cell = {};
      cell_start = cell_end;
    }
  }
}

}  // namespace

void CpuBackend::summarize(const Tensor& tensor, const Reduction& reduction) const {
  const Bins& inner = reduction.inner.bins;
  const int64_t cells_per_band = std::clamp<int64_t>(kBlock / inner.largest_size(), 1, inner.cells);
  const int64_t bands_per_line = divide_up(inner.cells, cells_per_band);
  const int64_t band_elements = cells_per_band * inner.largest_size() * reduction.outer.bins.largest_size();
  visit_codec(tensor.dtype, byte_tables().data(), [&](auto codec) {
    parallel_for(reduction.outer.bins.cells * bands_per_line, divide_up(kGrain, band_elements),
                 [&](int64_t first, int64_t end) {
                   for (int64_t band = first; band < end; ++band) {
                     const int64_t first_cell = band % bands_per_line * cells_per_band;
                     summarize_band(codec, tensor, reduction, band / bands_per_line, first_cell,
                                    std::min(inner.cells, first_cell + cells_per_band));
                   }
                 });
  });
}

void CpuBackend::shade(const Tensor& cells, const ColorScale& scale, std::span<Shade> shades) const {
  const auto* values = reinterpret_cast<const double*>(cells.storage.data());
  parallel_for(std::ssize(shades), kGrain / 4,
               [&](int64_t first, int64_t end) { simd::shade(scale, values + first, end - first, &shades[first]); });
}

}  // namespace tensorloupe::cpu
