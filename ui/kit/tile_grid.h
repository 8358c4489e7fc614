#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ui/kit/theme.h"

namespace tensorloupe::ui {

struct Tile {
  size_t column;
  ImU32 color;
  ImU32 mark = 0;  // A dot, if not 0.
  bool is_current = false;
};

struct TilePlace {
  size_t row;
  size_t column;
};

// Named rows of coloured tiles, which fill the rest of the pane. Only the rows in sight are asked for.
struct TileGrid {
  // Returns the tile that was clicked.
  std::optional<TilePlace> draw(const char* name) const;

  size_t rows;
  size_t columns;
  std::function<std::string(size_t row)> row_name;
  std::function<std::string(size_t column)> column_name;
  std::function<std::vector<Tile>(size_t row)> tiles;
  std::function<std::string(TilePlace)> describe;
  std::optional<size_t> current_column;
};

// A colour bar in the current line, with a label at each end.
void draw_tile_legend(const Colormap& map, std::string_view low, std::string_view high);
// From 0 to 1; beyond those, the ends.
ImU32 color_along(const Colormap& map, double place);

}  // namespace tensorloupe::ui
