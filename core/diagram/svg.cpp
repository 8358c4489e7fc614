#include "core/base/text.h"
#include "core/diagram/drawing.h"

namespace tensorloupe {
namespace {

std::string painted(std::string_view part, Paint paint) {
  const std::string color =
      fmt(R"({}="#{:02x}{:02x}{:02x}")", part, paint.color.red, paint.color.green, paint.color.blue);
  return paint.opacity < 1 ? fmt(R"({} {}-opacity="{:.2f}")", color, part, paint.opacity) : color;
}

std::string element(const Drawing::Box& box) {
  const Rect rect = box.rect.inset(box.edge / 2);
  return fmt(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="{:.1f}" {}/>)", rect.left, rect.top,
             rect.width(), rect.height(), box.radius,
             box.edge == 0 ? painted("fill", box.paint)
                           : fmt(R"(fill="none" {} stroke-width="{:.1f}")", painted("stroke", box.paint), box.edge));
}

std::string element(const Drawing::Line& line) {
  return fmt(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" {} stroke-width="{:.1f}"/>)", line.from.x,
             line.from.y, line.to.x, line.to.y, painted("stroke", line.paint), line.width);
}

// With its length, so that it keeps to its place where another font stands in.
std::string element(const Drawing::Text& text) {
  const TextStyle& style = text.style;
  const float width = text_width(text.text, style);
  return fmt(R"(<text x="{:.1f}" y="{:.1f}" font-family="{}" font-size="{:.1f}"{} {} textLength="{:.1f}" )"
             R"(lengthAdjust="spacingAndGlyphs">{}</text>)",
             text.at.x - style.align * width, text.at.y + 0.33F * style.size,
             style.face == Face::number ? "Ubuntu Mono, Consolas, monospace" : "Ubuntu, Arial, sans-serif", style.size,
             style.face == Face::strong ? R"( font-weight="600")" : "", painted("fill", style.paint), width,
             markup_text(text.text));
}

}  // namespace

std::string to_svg(const Drawing& drawing) {
  std::string svg = fmt(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:.0f}" height="{1:.0f}" )"
                        R"(viewBox="0 0 {0:.0f} {1:.0f}" stroke-linecap="round" xml:space="preserve">)",
                        drawing.bounds().width(), drawing.bounds().height());
  svg += '\n' + element(Drawing::Box{drawing.bounds(), drawing.background(), 0, 0}) + '\n';
  for (const Drawing::Mark& mark : drawing.marks())
    svg += std::visit([](const auto& shape) { return element(shape); }, mark) + '\n';
  return svg + "</svg>\n";
}

}  // namespace tensorloupe
