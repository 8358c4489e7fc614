#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/diagram/drawing.h"
#include "core/diagram/scene.h"

namespace tensorloupe {

struct Ink {
  static Ink on_paper();

  Rgb background, well, line, text, faint, accent, warning, error;
};

// A diagram: its drawing, what its places stand for, and the values that it wanted.
class Sheet : public Drawing {
 public:
  struct Target {
    Pointee at(Point point) const;

    Rect rect;
    Pointee pointee;
    int64_t rows = 1;  // A grid of places, from the pointee's on.
    int64_t columns = 1;
  };

  // An element of the tensor that a thread touches, for the heatmap to mark too.
  struct Touch {
    Index index;
    int lane;
    Rgb color;
    bool is_lit;
  };

  Sheet(const Scene& shown, const Ink& inks, float width, float height)
      : Drawing(width, height, inks.background), scene(shown), ink(inks) {}

  // Empty until a scene has the readings that wishes() asks for.
  std::optional<Element> read(const LazyStorage::Pointer& storage, DType dtype, int64_t offset);
  std::optional<Element> value_at(const MemoryModel& model, int64_t slot);
  std::vector<Wish> wishes() const;

  TextStyle label(float size = 13, float align = 0) const { return {Face::label, size, ink.faint, align}; }
  TextStyle strong(float size = 14, float align = 0) const { return {Face::strong, size, ink.text, align}; }
  TextStyle number(float size = 14, float align = 0) const { return {Face::number, size, ink.text, align}; }

  // Takes a line off the top of `area`.
  void heading(Rect& area, std::string_view title, std::string_view note);
  // A line of text that is a fact as well.
  void state(const std::string& fact, const Rect& line, const std::string& text, const TextStyle& style);
  // In the place of what a question hides.
  void veil(const Rect& area);

  Scene scene;
  Ink ink;
  std::vector<Target> targets;
  std::vector<Touch> touches;
  std::map<std::string, std::string> facts;  // What it says, by name.

 private:
  std::vector<Wish> wishes_;
};

Rgb mixed(Rgb a, Rgb b, float share_of_b);
Rgb ink_on(Rgb background);
// Colours that tell neighbours apart, and colours that put things in order.
Rgb category_color(int64_t number);
Rgb rank_color(double share);

}  // namespace tensorloupe
