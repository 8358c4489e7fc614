#include "core/analysis/compare/wrong_cells.h"

#include <algorithm>
#include <cmath>

#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/value_reader.h"

namespace tensorloupe {

WrongCells::WrongCells(Tensor first, Tensor second, const Tolerance& tolerance, int64_t worst_position)
    : a(std::move(first)),
      b(std::move(second)),
      rank(a.layout.rank()),
      rows(a.layout.shape[rank - 2]),
      columns(a.layout.shape[rank - 1]),
      worst(unravel(worst_position, a.layout.shape)),
      tolerance_(tolerance) {}

Patch WrongCells::patch_of(const Tensor& tensor, const Patch& bounds) const {
  Patch patch{std::clamp<int64_t>(bounds.top, 0, rows - 1), std::clamp<int64_t>(bounds.bottom, 1, rows),
              std::clamp<int64_t>(bounds.left, 0, columns - 1), std::clamp<int64_t>(bounds.right, 1, columns)};
  Slab slab = box(patch.top, patch.bottom, patch.left, patch.right);
  std::copy_n(worst.begin(), rank - 2, slab.origin.begin());
  std::fill_n(slab.shape.begin(), rank - 2, 1);
  patch.values.resize(element_count(slab.shape));
  download(floats_of(tensor, slab, tensor.device()), 0, std::as_writable_bytes(std::span(patch.values)));
  return patch;
}

std::vector<std::array<int64_t, 2>> WrongCells::within(const Patch& bounds) const {
  const Patch expected = patch_of(a, bounds);
  const Patch found = patch_of(b, bounds);
  std::vector<std::array<int64_t, 2>> cells;
  for (int64_t row = found.top; row < found.bottom; ++row) {
    for (int64_t column = found.left; column < found.right; ++column) {
      if (is_wrong(expected.at(row, column), found.at(row, column))) cells.push_back({row, column});
    }
  }
  return cells;
}

bool WrongCells::is_wrong(double expected, double found) const {
  constexpr double kPatchRounding = 0x1p-23;
  if (!std::isfinite(expected) || !std::isfinite(found)) return !same_value(expected, found);
  return std::abs(found - expected) > tolerance_.absolute + (tolerance_.relative + kPatchRounding) * std::abs(expected);
}

int64_t WrongCells::count_between(const Layout& of_a, const Layout& of_b) const {
  return sum_pair(a.with_layout(of_a), b.with_layout(of_b), tolerance_).beyond_tolerance;
}

int64_t WrongCells::total() const {
  if (!total_) total_ = count_between(a.layout, b.layout);
  return *total_;
}

double WrongCells::share() const {
  if (share_) return *share_;
  const std::vector<int64_t> positions = scattered_positions(a.layout.count(), 128);
  const std::vector<double> expected = values_at(a, positions);
  const std::vector<double> found = values_at(b, positions);
  double wrong = 0;
  for (size_t i = 0; i < positions.size(); ++i) wrong += is_wrong(expected[i], found[i]) ? 1 : 0;
  return share_.emplace(wrong / static_cast<double>(positions.size()));
}

bool WrongCells::are_telling(int64_t cells) const {
  // Where half of the right values are zeros, a cell that was never written is right as often as not.
  constexpr double kLeastFilled = 0.35;
  constexpr double kChance = 1e-6;
  const auto wrong = static_cast<double>(total());
  const double area = static_cast<double>(cells) / static_cast<double>(a.layout.count());
  return wrong >= kLeastFilled * static_cast<double>(cells) && std::pow(area, wrong) < kChance;
}

Slab WrongCells::box(int64_t top, int64_t bottom, int64_t left, int64_t right) const {
  Slab slab = Slab::all_of(a.layout.shape);
  std::tie(slab.origin[rank - 2], slab.shape[rank - 2]) = std::pair(top, bottom - top);
  std::tie(slab.origin[rank - 1], slab.shape[rank - 1]) = std::pair(left, right - left);
  return slab;
}

}  // namespace tensorloupe
