#pragma once

#include "core/viewing/picture_feed.h"
#include "ui/web/packet.h"

namespace tensorloupe::ui {

// One grid's palette indices on their way to the page, in tiles. The page begins each grid from the one before, so a
// tile that it thereby has is not sent.
class ShadeSheet {
 public:
  // For a frame that is being sent. Unless `is_on_top`, none of it counts as in sight.
  Json describe(const std::shared_ptr<const Grid>& grid, const ColorScale& scale, const Camera& camera, bool is_on_top);
  int64_t tiles_owed(bool in_sight_only) const;
  // False if none is owed.
  bool add_next_tile(Packet& packet, bool in_sight_only);
  // The page has dropped it.
  void forget() { shown_ = {}; }

 private:
  static constexpr int64_t kSide = 128;

  struct Shown {
    int64_t tiles_across() const { return divide_up(columns.cells, kSide); }
    Reach rows_of(int64_t tile) const;
    Reach columns_of(int64_t tile) const;
    bool gives_exactly(const Shown& next, int64_t tile) const;

    std::weak_ptr<const Grid> grid;
    ColorScale scale;
    std::optional<Plane> plane;
    Bins rows;
    Bins columns;
    std::vector<Shade> shades;
    std::vector<bool> is_owed;  // By tile.
    uint64_t version = 0;
    bool inherits = false;
  };

  static uint64_t new_number();
  bool is_due(int64_t tile, bool in_sight_only) const;

  uint64_t id_ = new_number();
  Shown shown_;
  Reach rows_in_sight_;  // In cells.
  Reach columns_in_sight_;
};

}  // namespace tensorloupe::ui
