#pragma once

#include <string>
#include <vector>

#include "ui/state/session.h"

namespace tensorloupe::ui {

// Layers, or tensors, by step.
class TimelineGrid {
 public:
  enum class Shows : uint8_t { growth, change, spectra };

  void draw_legend(const Session& session) const;
  void draw(Session& session);

  Shows shows = Shows::growth;
  int figure = 1;  // Of all_spectrum_figures().
  bool lists_tensors = false;

 private:
  struct Cell {
    const Track* worst = nullptr;  // Null if the row has nothing at that step.
    double amount = 0;             // The largest, or for spectra the furthest from 1.
    bool is_broken = false;
    bool begins_trouble = false;
  };

  struct Row {
    std::string name;
    std::vector<const Track*> tracks;
    std::vector<Cell> cells;
  };

  void group_rows(const RunHistory& history);
  void fill_cells(Row& row, size_t steps) const;
  double amount(const Track& track, size_t step) const;
  const Colormap& colormap(const Session& session) const;

  std::vector<Row> rows_;
  std::optional<std::tuple<uint64_t, bool, Shows, int>> grouped_for_;
};

// Makes the run's tensor of this name current.
void select_in_run(Session& session, std::string_view name);

}  // namespace tensorloupe::ui
