#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "ui/kit/theme.h"

namespace tensorloupe::ui {

struct TableColumn {
  const char* title;
  float width;  // In design pixels. If negative, its share of the room that is left.
  enum Holds : uint8_t { kName, kNumber, kSentence } holds = kName;
  bool is_optional = false;  // Left out where names and sentences need the room.
};

struct TableCell {
  std::string text;
  ImU32 color;
  Font font = Font::label;
};

// A list of any length that fills the rest of its pane. It keeps which row is chosen.
class Table {
 public:
  // The last of a row's cells takes the room of any that it lacks.
  using Cells = std::function<std::vector<TableCell>(size_t row)>;

  // `step` moves the choice, as a key does. Returns the row, if the user has just chosen one.
  std::optional<size_t> draw(const char* name, std::span<const TableColumn> columns, size_t rows, const Cells& cells,
                             int step = 0);

  std::optional<size_t> chosen;
  // Whether the chosen row's last cell is repeated in full below the list, if it is cut off.
  bool spells_out_chosen = false;
  // If set, draws more in each row. There is an edge before each column, and one after the last.
  std::function<void(size_t row, std::span<const float> edges, float middle)> decorate;

 private:
  float below_ = 0;
};

// Goes on in the current line, and ends with a button. Returns whether that was pressed.
bool draw_progress_line(std::string_view label, double fraction);

}  // namespace tensorloupe::ui
