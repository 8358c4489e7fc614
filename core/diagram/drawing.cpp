#include "core/diagram/drawing.h"

#include <array>
#include <unordered_map>

#include "core/base/embedded.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/picture/typeface.h"

namespace tensorloupe {
namespace {

class Advances {
 public:
  explicit Advances(Face face) : typeface_(font_file(face), kPixels) {}

  // In ems.
  float of(char32_t character) {
    const auto [entry, is_new] = known_.try_emplace(character);
    if (is_new) {
      std::string text;
      append_character(text, character);
      entry->second = static_cast<float>(typeface_.width(text)) / kPixels;
    }
    return entry->second;
  }

 private:
  static constexpr float kPixels = 200;
  Typeface typeface_;
  std::unordered_map<char32_t, float> known_;
};

float advance(char32_t character, const TextStyle& style) {
  thread_local std::array faces{Advances(Face::label), Advances(Face::strong), Advances(Face::number)};
  return faces.at(static_cast<size_t>(style.face)).of(character) * style.size;
}

}  // namespace

std::string_view font_file(Face face) {
  return face == Face::label    ? embedded::label_font()
         : face == Face::strong ? embedded::strong_font()
                                : embedded::number_font();
}

float text_width(std::string_view text, const TextStyle& style) {
  float width = 0;
  while (!text.empty()) width += advance(pop_character(text), style);
  return width;
}

void Drawing::outline(const Rect& rect, Paint paint, float width, float radius) {
  if (rect.width() <= 0 || rect.height() <= 0 || paint.opacity <= 0) return;
  const float half = std::min(rect.width(), rect.height()) / 2;
  marks_.emplace_back(Box{rect, paint, std::min(radius, half), width < half ? width : 0});
}

void Drawing::hatch(const Rect& rect, Paint paint) {
  constexpr float kSpacing = 7;
  const int stripes = static_cast<int>((rect.width() + rect.height()) / kSpacing);
  for (int stripe = 0; stripe < stripes; ++stripe) {
    const float along = (static_cast<float>(stripe) + 0.5F) * kSpacing;
    line({rect.left + std::max(0.0F, along - rect.height()), rect.top + std::min(along, rect.height())},
         {rect.left + std::min(along, rect.width()), rect.top + std::max(0.0F, along - rect.width())}, paint);
  }
}

void Drawing::arrow(Point from, Point to, Paint paint, float width) {
  line(from, to, paint, width);
  const float angle = std::atan2(from.y - to.y, from.x - to.x);
  for (const float turn : {-0.5F, 0.5F})
    line(to, {to.x + 4 * width * std::cos(angle + turn), to.y + 4 * width * std::sin(angle + turn)}, paint, width);
}

float Drawing::text(Point at, std::string_view text, const TextStyle& style) {
  if (text.empty() || style.paint.opacity <= 0) return 0;
  const Text& added = std::get<Text>(marks_.emplace_back(Text{at, printable(text), style}));
  return text_width(added.text, style);
}

float Drawing::text_within(Point at, std::string_view text, TextStyle style, float room) {
  constexpr float kSmallest = 11;
  constexpr size_t kLongest = 2000;
  const std::string safe = printable(text.substr(0, kLongest));
  const float width = text_width(safe, style);
  if (width > room) style.size = std::max(std::floor(style.size * room / width), std::min(style.size, kSmallest));
  if (text_width(safe, style) <= room) return this->text(at, safe, style);
  std::string shorter;
  float used = advance(U'…', style);
  for (std::string_view rest = safe; !rest.empty();) {
    const char32_t character = pop_character(rest);
    used += advance(character, style);
    if (used > room) break;
    append_character(shorter, character);
  }
  return shorter.empty() ? 0 : this->text(at, shorter + "…", style);
}

void check_drawing_path(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension != ".png" && extension != ".svg")
    fail("a diagram is saved as .png or .svg, which {} is not", in_quotes(path.filename().string()));
}

void save_drawing(const Drawing& drawing, float pixels_per_unit, const std::filesystem::path& path) {
  check_drawing_path(path);
  if (lower_case(path.extension().string()) == ".png") return to_image(drawing, pixels_per_unit).save_png(path);
  OutputFile file(path);
  file.write(to_svg(drawing));
  file.commit();
}

}  // namespace tensorloupe
