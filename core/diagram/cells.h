#pragma once

#include <optional>
#include <vector>

#include "core/diagram/sheet.h"

// The two pictures of a tensor, by index and by address, and the cells of both.
namespace tensorloupe {

// Whether a grid shows all of a view, if it has the room.
bool is_small_enough_to_show(const Shape& shape, const AxisChoice& axes);

// A view by rows and columns: all its matrices side by side, or a window on one of them.
class CellGrid {
 public:
  struct Cell {
    Index index;
    Rect rect;
  };

  // The window has so many rows and columns, and holds `anchor`. It starts there if `starts_at_anchor`.
  CellGrid(const Shape& shape, const AxisChoice& axes, const Rect& area, const Index& anchor, int window,
           bool starts_at_anchor = false);

  const std::vector<Cell>& cells() const { return cells_; }
  std::optional<Rect> rect_of(const Index& index) const;

  // Which part it shows. Empty if all.
  const std::string& note() const { return note_; }

  void draw_rulers(Sheet& sheet, float opacity = 1) const;

 private:
  struct Slice {
    Index corner;
    Point origin;
  };
  // In lines of `across` slices, or if that is 0, of however many give the largest cells.
  void arrange(const std::vector<Index>& corners, const Rect& area, int64_t across = 0);
  std::string slice_text(const Index& corner, bool with_ranges) const;

  int row_axis_;
  int column_axis_;
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  Point cell_;
  bool has_captions_ = false;
  bool is_compact_ = false;  // Without rulers or captions.

  std::string note_;
  std::vector<Slice> slices_;
  std::vector<Cell> cells_;
};

// A buffer as one line, wrapped like text: all of it, or only the lines that hold some slots.
class Strip {
 public:
  struct Cell {
    int64_t slot;
    Rect rect;
  };

  // If not all of the `wanted` fit, those nearest to `first` do.
  Strip(int64_t slots, const Rect& area, std::vector<int64_t> wanted, int64_t first);

  const std::vector<Cell>& cells() const { return cells_; }
  std::optional<Rect> rect_of(int64_t slot) const;
  bool is_whole() const { return std::ssize(cells_) == slots_; }

  void draw_rulers(Sheet& sheet) const;

 private:
  int64_t slots_;
  int per_line_ = 16;
  bool numbers_each_ = false;

  std::vector<Cell> cells_;
};

// As to_text, but 100000 is not 1e+05.
std::string plain_text(Element element);

// Fills a cell, with its value if there is room.
void draw_cell(Sheet& sheet, const Rect& rect, Rgb color, const std::optional<Element>& value, float opacity = 1);
void draw_value(Sheet& sheet, const Rect& rect, Rgb color, Element value, float opacity, bool clears_ground);
Rect cell_face(const Rect& rect);  // Without the gap to its neighbours.
void draw_ring(Sheet& sheet, const Rect& rect, Rgb color);

// Colours a model's elements as the scene chooses.
class Tinter {
 public:
  // By address, the colours span the grid's cells if the buffer is large. With a `copy` they are those of
  // the addresses that the elements came from, so that each can be followed.
  Tinter(Sheet& sheet, const MemoryModel& model, const CellGrid& grid, const Transition* copy = nullptr);
  Rgb color(const Index& index, int64_t slot, const std::optional<Element>& value) const;

 private:
  const Sheet& sheet_;
  const Transition* copy_;
  Shape shape_;
  std::vector<int64_t> slots_;  // Rising.
  int64_t all_slots_;
};

// Enters the cells as targets, and rings the selected and the hovered.
void finish_grid(Sheet& sheet, const CellGrid& grid);

}  // namespace tensorloupe
