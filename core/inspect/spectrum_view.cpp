#include "core/inspect/spectrum_view.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

View scrubbed_to(View view, const AxisChoice& axes) {
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (axis != axes.row_axis && axis != axes.column_axis) view.select(axis, axes.scrub[axis]);
  }
  return view;
}

}  // namespace

std::optional<View> SpectrumView::slice_on_screen(const Viewer& viewer) {
  const View& view = viewer.state().view;
  const int64_t count = element_count(view.shape());
  if (count == 0 || viewer.plane().rows() * viewer.plane().columns() == count) return std::nullopt;
  return scrubbed_to(view, viewer.axes());
}

bool SpectrumView::follow(const Viewer& viewer) {
  const LazyTensor& drawn = viewer.drawn();
  const bool is_other_slice = made_from_ && made_from_->second != viewer.axes();
  if (std::exchange(scene_, viewer.scene()) != viewer.scene() || is_other_slice) rest();
  if (const std::pair wanted(drawn, viewer.axes()); std::exchange(made_from_, wanted) != wanted) {
    is_whole_view_ = !slice_on_screen(viewer);
    matrix_ =
        as_one_matrix(is_whole_view_ ? drawn : apply_view(drawn, scrubbed_to(View(drawn.layout.shape), viewer.axes())));
  }
  if (!matrix_) return false;
  spectrum.request(*matrix_, [&cache = cache_, matrix = *matrix_] { return Spectrum(cache.open(matrix)); });
  rank = std::clamp<int64_t>(rank, 0, std::ranges::min(matrix_->layout.shape));
  if (rank > 0 && is_whole_view_ && spectrum.result() != nullptr)
    low_rank.request(*matrix_, [&cache = cache_, matrix = *matrix_] { return LowRank(matrix, cache.open(matrix)); });
  return true;
}

void SpectrumView::rest() {
  made_from_.reset();
  matrix_.reset();
  approximation_.reset();
  spectrum.reset();
  low_rank.reset();
}

std::optional<Counterpart> SpectrumView::counterpart() {
  if (rank == 0 || !matrix_ || !is_whole_view_ || low_rank.answer() == nullptr || spectrum.result() == nullptr)
    return std::nullopt;
  const LazyTensor& matrix = low_rank.answer()->key;
  if (!approximation_ || std::get<0>(*approximation_) != matrix || std::get<1>(*approximation_) != rank) {
    const LazyTensor product = low_rank.result()->of_rank(rank);
    approximation_.emplace(matrix, rank,
                           apply_view(product, View(product.layout.shape).reshape(made_from_->first.layout.shape)));
  }
  const Shape& shape = matrix.layout.shape;
  const double size = static_cast<double>(rank * (shape[0] + shape[1])) / static_cast<double>(matrix.layout.count());
  return Counterpart{.tensor = std::get<2>(*approximation_),
                     .is_a = true,
                     .label_a = fmt("Rank {}", with_commas(rank)),
                     .label_b = "The matrix",
                     .label_difference = "The rest",
                     .meets_whole = false,
                     .needs_verdict = false,
                     .remark = fmt("the rest is {} of the norm  ·  the factors take {} of the room",
                                   percent_text(spectrum.result()->rests().at(rank)), percent_text(size))};
}

}  // namespace tensorloupe
