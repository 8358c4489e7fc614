#include "ui/features/learn/painter.h"

#include "ui/features/learn/learn.h"
#include "ui/kit/fonts.h"
#include "ui/kit/theme.h"

namespace tensorloupe::ui {
namespace {

Rgb to_rgb(ImU32 color) {
  const auto channel = [&](int shift) { return static_cast<uint8_t>(color >> shift); };
  return {channel(IM_COL32_R_SHIFT), channel(IM_COL32_G_SHIFT), channel(IM_COL32_B_SHIFT)};
}

struct Painter {
  ImVec2 place(Point point) const { return corner + ImVec2(point.x, point.y) * scale; }
  static ImVec2 whole(ImVec2 point) { return {std::round(point.x), std::round(point.y)}; }
  static ImU32 color(Paint paint) { return faded(to_imgui(paint.color), paint.opacity); }

  void operator()(const Drawing::Box& box) const {
    const ImVec2 min = whole(place(box.rect.at(0, 0)));
    const ImVec2 max = whole(place(box.rect.at(1, 1)));
    if (box.edge == 0) return list.AddRectFilled(min, max, color(box.paint), box.radius * scale);
    const ImVec2 inset = (ImVec2(box.edge, box.edge) * scale - ImVec2(1, 1)) / 2;
    list.AddRect(min + inset, max - inset, color(box.paint), box.radius * scale, 0, box.edge * scale);
  }

  void operator()(const Drawing::Line& line) const {
    const ImVec2 half(0.5F, 0.5F);  // ImGui adds it back.
    list.AddLine(place(line.from) - half, place(line.to) - half, color(line.paint), line.width * scale);
  }

  void operator()(const Drawing::Text& text) const {
    // ImGui sizes a font by its lines, which in the proportional faces are taller than the em.
    constexpr float kLineHeight = 1.121F;
    const TextStyle& style = text.style;
    const float size = std::max(std::round(style.size * scale * (style.face == Face::number ? 1 : kLineHeight)), 1.0F);
    ImFont* font = ImGui::GetIO().Fonts->Fonts[static_cast<int>(style.face)];
    const std::string shown = Fonts::drawable(text.text);
    const ImVec2 extent = font->CalcTextSizeA(size, FLT_MAX, 0, shown.c_str());
    list.AddText(font, size, whole(place(text.at) - extent * ImVec2(style.align, 0.5F)), color(style.paint),
                 shown.c_str());
  }

  ImDrawList& list;
  ImVec2 corner;
  float scale;
};

}  // namespace

Ink theme_ink() {
  const Colors& c = colors();
  return {to_rgb(c.canvas), to_rgb(c.control), to_rgb(c.control_hovered), to_rgb(c.text),
          to_rgb(c.faint),  to_rgb(c.accent),  to_rgb(c.warning),         to_rgb(c.error)};
}

void paint(const Drawing& drawing, ImVec2 corner, float scale) {
  const Painter painter{*ImGui::GetWindowDrawList(), corner, scale};
  const ImVec2 end = painter.place(drawing.bounds().at(1, 1));
  painter.list.PushClipRect(corner, end, true);
  painter.list.AddRectFilled(corner, end, to_imgui(drawing.background()), dp(6));
  for (const Drawing::Mark& mark : drawing.marks()) std::visit(painter, mark);
  painter.list.PopClipRect();
}

}  // namespace tensorloupe::ui
