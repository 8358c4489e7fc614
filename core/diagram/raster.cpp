#include <map>

#include "core/diagram/drawing.h"
#include "core/picture/typeface.h"

namespace tensorloupe {
namespace {

// Each shape is a distance to its border, which gives smooth edges.
class Rasterizer {
 public:
  Rasterizer(Image& image, float scale) : image_(image), scale_(scale) {}

  void operator()(const Drawing::Box& box) {
    // On whole pixels, so that neighbouring cells leave no seam.
    const Rect rect{std::round(box.rect.left * scale_), std::round(box.rect.top * scale_),
                    std::round(box.rect.right * scale_), std::round(box.rect.bottom * scale_)};
    const float radius = box.radius * scale_;
    const Point centre = rect.centre();
    cover(rect, box.paint, [&](Point point) {
      const float x = std::abs(point.x - centre.x) - rect.width() / 2 + radius;
      const float y = std::abs(point.y - centre.y) - rect.height() / 2 + radius;
      const float outside = std::hypot(std::max(x, 0.0F), std::max(y, 0.0F)) + std::min(std::max(x, y), 0.0F) - radius;
      return box.edge == 0 ? outside : std::max(outside, -outside - box.edge * scale_);
    });
  }

  void operator()(const Drawing::Line& line) {
    const Point from{line.from.x * scale_, line.from.y * scale_};
    const Point run{line.to.x * scale_ - from.x, line.to.y * scale_ - from.y};
    const float squared = std::max(run.x * run.x + run.y * run.y, 1e-6F);
    const float reach = line.width * scale_ / 2;
    const Rect around{from.x + std::min(run.x, 0.0F), from.y + std::min(run.y, 0.0F), from.x + std::max(run.x, 0.0F),
                      from.y + std::max(run.y, 0.0F)};
    cover(around.inset(-reach - 1), line.paint, [&](Point point) {
      const Point own{point.x - from.x, point.y - from.y};
      const float along = std::clamp((own.x * run.x + own.y * run.y) / squared, 0.0F, 1.0F);
      return std::hypot(own.x - along * run.x, own.y - along * run.y) - reach;
    });
  }

  void operator()(const Drawing::Text& text) {
    const TextStyle& style = text.style;
    // Rounded down, so that it stays in the room that it was fitted to.
    const int pixels = std::max(static_cast<int>(style.size * scale_), 1);
    const Typeface& typeface =
        typefaces_.try_emplace({style.face, pixels}, font_file(style.face), pixels).first->second;
    typeface.draw(image_, text.text, text.at.x * scale_, text.at.y * scale_, style.align, style.paint.color);
  }

 private:
  template <class Distance>
  void cover(const Rect& around, Paint paint, Distance distance) {
    const int right = std::min(static_cast<int>(std::ceil(around.right)), image_.width());
    const int bottom = std::min(static_cast<int>(std::ceil(around.bottom)), image_.height());
    for (int y = std::max(static_cast<int>(around.top), 0); y < bottom; ++y) {
      for (int x = std::max(static_cast<int>(around.left), 0); x < right; ++x) {
        const float share = 0.5F - distance(Point{static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F});
        if (share > 0) image_.blend(x, y, paint.color, std::min(share, 1.0F) * paint.opacity);
      }
    }
  }

  Image& image_;
  float scale_;
  std::map<std::pair<Face, int>, Typeface> typefaces_;
};

}  // namespace

Image to_image(const Drawing& drawing, float pixels_per_unit) {
  const auto pixels = [&](float size) { return static_cast<int>(std::lround(size * pixels_per_unit)); };
  Image image({pixels(drawing.bounds().width()), pixels(drawing.bounds().height())}, drawing.background());
  Rasterizer rasterizer(image, pixels_per_unit);
  for (const Drawing::Mark& mark : drawing.marks()) std::visit(rasterizer, mark);
  return image;
}

}  // namespace tensorloupe
