#pragma once

#include <string>
#include <vector>

#include "ui/session.h"

namespace tensorloupe::ui {

// Layers, or tensors, by step.
class TimelineGrid {
 public:
  enum class Shows : uint8_t { growth, change };

  void draw_legend(const Session& session) const;
  void draw(Session& session);

  Shows shows = Shows::growth;
  bool lists_tensors = false;

 private:
  struct Row {
    std::string name;
    std::vector<const Track*> tracks;
  };

  void group_rows(const RunHistory& history);
  double amount(const Track& track, size_t step) const;
  // Null if the row has nothing at that step.
  const Track* worst_of(const Row& row, size_t step) const;
  const Colormap& colormap(const Session& session) const;

  std::vector<Row> rows_;
  std::optional<std::pair<uint64_t, bool>> grouped_for_;
};

// Makes the run's tensor of this name current.
void select_in_run(Session& session, std::string_view name);

}  // namespace tensorloupe::ui
