#pragma once

#include <bitset>

#include "core/diagram/sheet.h"

namespace tensorloupe {

// Draws one warp's load in several pictures. Whatever is pointed at lights its threads in all of them.
class WarpMarks {
 public:
  WarpMarks(Sheet& sheet, const AccessCost& cost);

  Rgb color_of(const AccessCost::Thread& thread) const;
  bool is_lit(const AccessCost::Thread& thread) const { return lit_.test(thread.lane); }
  std::vector<const AccessCost::Thread*> lit() const;

  // With the lane's number, if there is room.
  void mark(const Rect& rect, const AccessCost::Thread& thread, Pointee pointee, bool is_numbered = false);
  // After a picture's marks, so that none covers a ring.
  void ring_marks();

  void draw_lanes(Rect area);
  void draw_lines(Rect area);
  // With room for so many wavefronts, so that pictures side by side have one scale.
  void draw_banks(Rect area, int wavefronts);

 private:
  Sheet& sheet_;
  const AccessCost& cost_;
  std::bitset<32> lit_;
  std::vector<Rect> rings_;
};

}  // namespace tensorloupe
