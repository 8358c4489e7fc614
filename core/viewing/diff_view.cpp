#include "core/viewing/diff_view.h"

#include <algorithm>

#include "core/analysis/compare/difference.h"

namespace tensorloupe {

void DiffView::forget_pictures() {
  made_from_.reset();
  pictures_.reset();
  other_.reset();
  difference_.reset();
  difference_coloring_.reset();
}

void DiffView::follow(const Viewer& viewer, std::optional<Counterpart> counterpart, Clock::time_point deadline) {
  counterpart_ = std::move(counterpart);
  const bool is_new_scene = std::exchange(scene_, viewer.scene()) != viewer.scene();
  if (!counterpart_ || is_new_scene) forget_pictures();
  if (!counterpart_) {
    explanation_.reset();
    return;
  }
  const TensorState& state = viewer.tensor_state();
  Pair pair{counterpart_->meets_whole ? state.whole : state.shown, counterpart_->tensor, counterpart_->needs_verdict};
  if (counterpart_->is_a) std::swap(pair.a, pair.b);
  const auto* known = explanation_.answer();
  if (known == nullptr ? is_new_scene
                       : known->key != pair && (is_new_scene || known->key.needs_verdict != pair.needs_verdict))
    explanation_.reset();
  explanation_.request(pair, [&cache = cache_, pair] {
    const Tensor a = cache.open(pair.a);
    const Tensor b = cache.open(pair.b);
    return pair.needs_verdict ? explain(a, b) : measure(a, b);
  });
  explanation_.poll(deadline);
  if (!is_active()) {
    forget_pictures();
  } else if (explanation_.is_current()) {
    make_pictures(viewer);
  }
}

void DiffView::make_pictures(const Viewer& viewer) {
  const auto& [pair, explanation] = *explanation_.answer();
  const bool is_a = counterpart_->is_a;
  const std::tuple wanted(pair, viewer.drawn(), undoes_rearrangement, is_a);
  if (std::exchange(made_from_, wanted) == wanted) return;
  LazyTensor other = counterpart_->tensor;
  if (undoes_rearrangement || pair.a.layout.shape != pair.b.layout.shape)
    other = is_a ? a_arranged_as_b(other, explanation.alignment) : b_arranged_as_a(other, explanation.alignment);
  if (counterpart_->meets_whole) other = apply_view(other, viewer.tensor_state().view);
  if (viewer.display().part != ComplexPart::magnitude) other = lazy_part(other, viewer.display().part);
  pictures_ = {other, is_a ? lazy_difference(other, viewer.drawn()) : lazy_difference(viewer.drawn(), other)};
}

void DiffView::update(const Viewer& viewer, Clock::time_point deadline) {
  if (scene_ != viewer.scene()) forget_pictures();
  if (!pictures_) return;
  DisplaySettings display = viewer.display();
  other_.update(pictures_->other, viewer.plane(), viewer.camera(), display, false, deadline);
  // A range that was typed for the values does not suit their difference.
  if (display.range.mode == RangeRule::Mode::manual) display.range = {};
  if (display.colormap != nullptr && !display.colormap->diverging) display.colormap = nullptr;
  difference_.update(pictures_->difference, viewer.plane(), viewer.camera(), display, true, deadline);
  if (const auto fitted = difference_.coloring(viewer.camera(), display))
    difference_coloring_ = about_zero(*fitted, display);
}

DiffView::Side DiffView::subject() const {
  if (!is_active()) return Side::own;
  if (shown == Shown::difference) return Side::difference;
  return shown == (counterpart_->is_a ? Shown::a : Shown::b) ? Side::other : Side::own;
}

const LazyTensor* DiffView::tensor_of(Side side, const Viewer& viewer) const {
  if (side == Side::own) return &viewer.drawn();
  return !pictures_ ? nullptr : side == Side::other ? &pictures_->other : &pictures_->difference;
}

std::string DiffView::label_of(Side side) const {
  if (!is_active()) return "";
  if (side == Side::difference) return counterpart_->label_difference;
  return counterpart_->is_a == (side == Side::other) ? counterpart_->label_a : counterpart_->label_b;
}

bool DiffView::is_active() const {
  return counterpart_ && !explanation_.has_failed() && (explanation() == nullptr || explanation()->sums);
}

std::optional<std::string> DiffView::error() const {
  if (explanation_.has_failed()) return explanation_.error();
  return other_.error() ? other_.error() : difference_.error();
}

std::span<const Slab> DiffView::outlines(const Viewer& viewer) const {
  if (!explanation_.is_current() || !explanation()->pattern || !explanation()->alignment.is_plain() ||
      (counterpart_->meets_whole && !viewer.tensor_state().view.text().empty()) || viewer.sorts(true) ||
      viewer.sorts(false))
    return {};
  return explanation()->pattern->boxes;
}

std::optional<Index> DiffView::worst_place() const {
  if (!explanation_.is_current() || !explanation()->sums || explanation()->sums->differing == 0) return std::nullopt;
  return counterpart_->is_a ? explanation()->alignment.index_in_b(explanation()->worst) : explanation()->worst;
}

}  // namespace tensorloupe
