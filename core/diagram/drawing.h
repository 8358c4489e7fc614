#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "core/picture/image.h"

// A picture as a list of shapes, in design pixels. The window, PNG and SVG all paint the same list.
namespace tensorloupe {

struct Point {
  float x = 0;
  float y = 0;
};

struct Rect {
  static Rect sized(float left, float top, float width, float height) {
    return {left, top, left + width, top + height};
  }
  static Rect between(const Rect& a, const Rect& b, float t) {
    return {std::lerp(a.left, b.left, t), std::lerp(a.top, b.top, t), std::lerp(a.right, b.right, t),
            std::lerp(a.bottom, b.bottom, t)};
  }

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  Point at(float x, float y) const { return {std::lerp(left, right, x), std::lerp(top, bottom, y)}; }
  Point centre() const { return at(0.5F, 0.5F); }
  bool contains(Point point) const { return point.x >= left && point.x < right && point.y >= top && point.y < bottom; }
  Rect inset(float by) const { return {left + by, top + by, right - by, bottom - by}; }

  // These take a part off this rectangle, and return it.
  Rect cut_top(float size) { return {left, std::exchange(top, std::min(top + size, bottom)), right, top}; }
  Rect cut_left(float size) { return {std::exchange(left, std::min(left + size, right)), top, left, bottom}; }
  Rect cut_bottom(float size) {
    const float old = std::exchange(bottom, std::max(bottom - size, top));
    return {left, bottom, right, old};
  }

  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;
};

struct Paint {
  Paint(Rgb rgb = {}, float alpha = 1) : color(rgb), opacity(alpha) {}

  Rgb color;
  float opacity;
};

enum class Face : uint8_t { label, strong, number };

struct TextStyle {
  Face face;
  float size;  // The em.
  Paint paint;
  float align = 0;  // 0 starts at the point, 0.5 is centred on it, 1 ends there.
};

float text_width(std::string_view text, const TextStyle& style);

class Drawing {
 public:
  struct Box {
    Rect rect;
    Paint paint;
    float radius;
    float edge;  // The width of an outline inside the rectangle. 0 fills it.
  };
  struct Line {
    Point from;
    Point to;
    Paint paint;
    float width;
  };
  struct Text {
    Point at;  // Half way up a digit.
    std::string text;
    TextStyle style;
  };
  using Mark = std::variant<Box, Line, Text>;

  Drawing(float width, float height, Rgb background) : bounds_{0, 0, width, height}, background_(background) {}

  const Rect& bounds() const { return bounds_; }
  Rgb background() const { return background_; }
  const std::vector<Mark>& marks() const { return marks_; }

  void fill(const Rect& rect, Paint paint, float radius = 0) { outline(rect, paint, 0, radius); }
  void outline(const Rect& rect, Paint paint, float width, float radius = 0);
  void hatch(const Rect& rect, Paint paint);
  void line(Point from, Point to, Paint paint, float width = 1) { marks_.emplace_back(Line{from, to, paint, width}); }
  void dot(Point at, float radius, Paint paint) { fill(Rect{at.x, at.y, at.x, at.y}.inset(-radius), paint, radius); }
  void arrow(Point from, Point to, Paint paint, float width);

  // Each returns the width that it took.
  float text(Point at, std::string_view text, const TextStyle& style);
  // Smaller if it must be, and then cut off.
  float text_within(Point at, std::string_view text, TextStyle style, float room);

 private:
  Rect bounds_;
  Rgb background_;
  std::vector<Mark> marks_;
};

Image to_image(const Drawing& drawing, float pixels_per_unit);
std::string to_svg(const Drawing& drawing);

// As PNG or SVG, by the extension.
void check_drawing_path(const std::filesystem::path& path);
void save_drawing(const Drawing& drawing, float pixels_per_unit, const std::filesystem::path& path);

std::string_view font_file(Face face);

}  // namespace tensorloupe
