#include "core/viewing/picture_feed.h"

#include <algorithm>
#include <cmath>

#include "core/compute/streaming.h"

namespace tensorloupe {
namespace {

bool spans(const Bins& outer, const Bins& inner) {
  return outer.elements == inner.elements && outer.first <= inner.first && outer.end >= inner.end;
}

double log_cell_elements(int64_t rows, int64_t columns) {
  return std::log(static_cast<double>(rows) * static_cast<double>(columns));
}

}  // namespace

bool GridKey::covers(const GridKey& other) const {
  return tensor == other.tensor && plane == other.plane && summary == other.summary && spans(rows, other.rows) &&
         spans(columns, other.columns);
}

void PictureFeed::reset() {
  preview_.reset();
  preview_grid_.reset();
  preview_spread_.reset();
  overview_.reset();
  detail_.reset();
  detail_key_.reset();
  elements_.reset();
  cells_.reset();
}

void PictureFeed::cancel() {
  overview_.cancel();
  detail_.cancel();
  elements_.cancel();
  cells_.cancel();
}

void PictureFeed::request(GridFeed& feed, const GridKey& key, const std::shared_ptr<Preview>& preview) {
  feed.request(key, [&cache = cache_, key, preview] {
    // The first picture of a large tensor is made as it is read, so that it can fill in.
    const bool streamed = preview && cache.streams_when_used_once(key.tensor);
    const int64_t loading_share = streamed ? 0 : 7;
    const Tensor tensor = [&] {
      const ProgressScope loading(0, loading_share, 10);
      return cache.open(key.tensor, streamed ? TensorCache::Use::once : TensorCache::Use::repeatedly);
    }();
    const ProgressScope summarizing(loading_share, 10 - loading_share, 10);
    const auto publish = [&](const PartialSummary& partial) {
      const bool by_rows = partial.whole_rows > 0;
      const Layout whole =
          sliced(partial.cells.layout, by_rows ? 0 : 1, 0, by_rows ? partial.whole_rows : partial.whole_columns);
      if (whole.count() == 0) return;
      const ProgressScope aside(0, 0, 1);
      const Spread spread = Spread::of_cells(partial.cells.with_layout(whole));
      const std::scoped_lock lock(preview->mutex);
      preview->grid = std::make_shared<const Grid>(
          Grid{key, partial.cells, {}, PlanePoint{partial.whole_rows, partial.whole_columns}});
      preview->spread = spread;
    };
    const Tensor cells =
        key.plane.summarize(tensor, key.rows, key.columns, key.summary, preview ? OnPartial(publish) : OnPartial());
    return std::make_shared<const Grid>(key, cells, find_landmarks(cells));
  });
}

void PictureFeed::update(const LazyTensor& tensor, const Plane& plane, const Camera& camera,
                         const DisplaySettings& display, bool needs_coloring, Clock::time_point deadline) {
  const auto key_for = [&](const AxisCamera& y, const AxisCamera& x, int margin) {
    return GridKey{tensor, plane, display.summary, y.visible_bins(margin), x.visible_bins(margin)};
  };
  const GridKey whole = key_for(camera.fitted_y(), camera.fitted_x(), 0);
  const GridKey visible = key_for(camera.y(), camera.x(), 0);
  if (whole.covers(visible)) {
    detail_.reset();
    detail_key_.reset();
  } else {
    constexpr int kMarginPixels = 192;
    if (!detail_key_ || !detail_key_->covers(visible)) detail_key_ = key_for(camera.y(), camera.x(), kMarginPixels);
    request(detail_, *detail_key_);
  }
  if (overview_.answer() != nullptr) {
    preview_.reset();
  } else if (!preview_) {
    preview_ = std::make_shared<Preview>();
  }
  request(overview_, whole, preview_);
  detail_.poll(deadline);
  overview_.poll(deadline);
  if (preview_) {
    const std::scoped_lock lock(preview_->mutex);
    preview_grid_ = preview_->grid;
    if (preview_grid_) preview_spread_ = preview_->spread;
  }

  // Only once the tensor is in memory, so that it does not take the progress of reading from the overview.
  if (overview_.answer() == nullptr) return;
  const double tail = display.range.tail();
  elements_.request({tensor, tail},
                    [&cache = cache_, tensor, tail] { return Spread::of_elements(cache.open(tensor), tail); });
  if (!needs_coloring) {
    cells_.reset();
    elements_.poll(deadline);
    return;
  }
  const std::shared_ptr<const Grid> grid = overview();
  cells_.request(grid->key, [grid] { return Spread::of_cells(grid->cells); });
  cells_.poll(deadline);
  elements_.poll(deadline);
}

std::shared_ptr<const Grid> PictureFeed::overview() const {
  return overview_.result() != nullptr ? *overview_.result() : preview_grid_;
}
std::shared_ptr<const Grid> PictureFeed::detail() const {
  return detail_.result() != nullptr ? *detail_.result() : nullptr;
}

std::optional<Coloring> PictureFeed::coloring(const Camera& camera, const DisplaySettings& display) const {
  if (elements_.result() == nullptr || cells_.answer() == nullptr) return std::nullopt;
  const GridKey& whole = cells_.answer()->key;
  const double farthest = log_cell_elements(whole.rows.elements, whole.columns.elements);
  const double here = log_cell_elements(camera.y().bin_size(), camera.x().bin_size());
  return choose_coloring(display, *elements_.result(), *cells_.result(),
                         farthest > 0 ? std::min(here / farthest, 1.0) : 0);
}

std::optional<Coloring> PictureFeed::first_coloring(const DisplaySettings& display) const {
  if (!preview_spread_ || elements_.result() != nullptr) return std::nullopt;
  const Spread& cells = cells_.result() != nullptr ? *cells_.result() : *preview_spread_;
  return choose_coloring(display, cells, cells, 1);
}

std::optional<std::string> PictureFeed::error() const {
  if (overview_.has_failed()) return overview_.error();
  if (detail_.has_failed()) return detail_.error();
  if (elements_.has_failed()) return elements_.error();
  if (cells_.has_failed()) return cells_.error();
  return std::nullopt;
}

}  // namespace tensorloupe
