#include "core/document/picture_feed.h"

#include <algorithm>
#include <cmath>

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

void PictureFeed::request(GridFeed& feed, const GridKey& key) {
  feed.request(key, [&cache = cache_, key] {
    const Tensor tensor = [&] {
      const ProgressScope loading(0, 7, 10);
      return cache.load(key.tensor);
    }();
    const ProgressScope summarizing(7, 3, 10);
    const Tensor cells = key.plane.summarize(tensor, key.rows, key.columns, key.summary);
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
  request(overview_, whole);
  detail_.poll(deadline);
  overview_.poll(deadline);

  // Only once the tensor is in memory, so that it does not take the progress of reading from the overview.
  if (overview_.answer() == nullptr) return;
  const double tail = display.range.tail();
  elements_.request({tensor, tail},
                    [&cache = cache_, tensor, tail] { return Spread::of_elements(cache.load(tensor), tail); });
  if (!needs_coloring) {
    cells_.reset();
    return;
  }
  const std::shared_ptr<const Grid> grid = overview();
  cells_.request(grid->key, [grid] { return Spread::of_cells(grid->cells); });
  cells_.poll(deadline);
  elements_.poll(deadline);
}

std::shared_ptr<const Grid> PictureFeed::overview() const {
  return overview_.result() != nullptr ? *overview_.result() : nullptr;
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

std::optional<std::string> PictureFeed::error() const {
  if (overview_.has_failed()) return overview_.error();
  if (detail_.has_failed()) return detail_.error();
  if (elements_.has_failed()) return elements_.error();
  if (cells_.has_failed()) return cells_.error();
  return std::nullopt;
}

}  // namespace tensorloupe
