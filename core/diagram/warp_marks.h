#pragma once

#include <bitset>

#include "core/diagram/cells.h"

namespace tensorloupe {

// Draws one warp's load in several pictures. Whatever is pointed at lights its threads in all of them.
class WarpMarks {
 public:
  WarpMarks(Sheet& sheet, const AccessCost& cost);

  Rgb color_of(const AccessCost::Thread& thread) const;
  bool is_lit(const AccessCost::Thread& thread) const { return lit_.test(thread.lane); }
  std::vector<const AccessCost::Thread*> lit() const;

  void draw_on(const CellGrid& grid);
  void draw_lanes(Rect area);
  void draw_lines(Rect area);
  // With room for so many wavefronts, so that pictures side by side have one scale.
  void draw_banks(Rect area, int wavefronts);

 private:
  struct Mark {
    Rect rect;
    const AccessCost::Thread* thread;
  };

  // One that goes on from the thread's last is joined to it.
  void mark(const Rect& rect, const AccessCost::Thread& thread, Pointee pointee);
  // Threads that share a place get a stripe each.
  void paint_marks();
  Sheet& sheet_;
  const AccessCost& cost_;
  std::bitset<32> lit_;
  std::vector<Mark> marks_;
};

}  // namespace tensorloupe
