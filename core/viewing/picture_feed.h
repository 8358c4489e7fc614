#pragma once

#include <mutex>

#include "core/picture/camera.h"
#include "core/picture/coloring.h"
#include "core/picture/landmarks.h"
#include "core/store/tensor_cache.h"
#include "core/tasks/latest.h"

namespace tensorloupe {

// Everything that a grid of summaries depends on.
struct GridKey {
  // The same values, at least, for every cell of `other`.
  bool covers(const GridKey& other) const;
  bool operator==(const GridKey&) const = default;

  LazyTensor tensor;
  Plane plane;
  Summary summary;
  Bins rows;
  Bins columns;
};

struct Grid {
  GridKey key;
  Tensor cells;
  std::vector<Landmark> landmarks;
  std::optional<PlanePoint> unread_from;  // The cells from this row and column on are still to come.
};

// Keeps two grids up to date in the background: the whole plane at the fitted size, and the visible part with a margin
// at the current zoom. Whichever are at hand are drawn, so panning and zooming never wait.
class PictureFeed {
 public:
  PictureFeed(TensorCache& cache, TaskQueue& picture_queue, TaskQueue& statistics_queue)
      : cache_(cache),
        overview_(picture_queue),
        detail_(picture_queue),
        elements_(statistics_queue),
        cells_(picture_queue) {}

  // For when the old grids would be in the wrong places: another tensor, view or choice of axes.
  void reset();
  void cancel();
  // Waits until `deadline` at most, so that quick work shows in the frame that asked for it.
  void update(const LazyTensor& tensor, const Plane& plane, const Camera& camera, const DisplaySettings& display,
              bool needs_coloring, Clock::time_point deadline);

  // Null until there is one. They may be a little behind.
  std::shared_ptr<const Grid> overview() const;
  std::shared_ptr<const Grid> detail() const;
  const auto* element_spread() const { return elements_.answer(); }
  std::optional<Coloring> coloring(const Camera& camera, const DisplaySettings& display) const;

  // For a large tensor, from the cells alone until its elements have been surveyed.
  std::optional<Coloring> first_coloring(const DisplaySettings& display) const;
  bool coloring_is_past(const LazyTensor& old) const {
    return elements_.answer() != nullptr && elements_.answer()->key.first != old && cells_.answer() != nullptr &&
           cells_.answer()->key.tensor != old;
  }

  bool is_busy() const { return overview_.is_busy() || detail_.is_busy() || elements_.is_busy() || cells_.is_busy(); }

  double fraction() const { return overview_.is_busy() ? overview_.fraction() : elements_.fraction(); }
  std::optional<std::string> error() const;

 private:
  using GridFeed = Latest<GridKey, std::shared_ptr<const Grid>>;
  // What a worker has so far of the first overview.
  struct Preview {
    std::mutex mutex;
    std::shared_ptr<const Grid> grid;
    Spread spread;
  };

  void request(GridFeed& feed, const GridKey& key, const std::shared_ptr<Preview>& preview = {});

  TensorCache& cache_;
  GridFeed overview_;
  GridFeed detail_;
  std::shared_ptr<Preview> preview_;
  std::shared_ptr<const Grid> preview_grid_;  // As of this frame.
  std::optional<Spread> preview_spread_;
  std::optional<GridKey> detail_key_;
  Latest<std::pair<LazyTensor, double>, Spread> elements_;
  Latest<GridKey, Spread> cells_;
};

}  // namespace tensorloupe
