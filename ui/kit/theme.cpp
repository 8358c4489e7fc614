#include "ui/kit/theme.h"

#include <array>
#include <cmath>

#include "ui/kit/fonts.h"

namespace tensorloupe::ui {
namespace {

constexpr ImU32 hex(uint32_t rgb) { return IM_COL32(rgb >> 16, (rgb >> 8) & 0xFF, rgb & 0xFF, 0xFF); }

constexpr Colors kDark{.canvas = hex(0x0D0F13),
                       .panel = hex(0x171A20),
                       .popup = hex(0x1E222A),
                       .control = hex(0x282D37),
                       .control_hovered = hex(0x343A47),
                       .line = hex(0x2A2F39),
                       .text = hex(0xE4E7ED),
                       .faint = hex(0x929AAA),
                       .accent = hex(0x5AA9FF),
                       .on_accent = hex(0x07111F),
                       .warning = hex(0xF2B84B),
                       .error = hex(0xFF7A7A)};
constexpr Colors kLight{.canvas = hex(0xFFFFFF),
                        .panel = hex(0xF3F4F7),
                        .popup = hex(0xFBFBFD),
                        .control = hex(0xE3E6EC),
                        .control_hovered = hex(0xD5D9E2),
                        .line = hex(0xD7DAE1),
                        .text = hex(0x1B1E25),
                        .faint = hex(0x606878),
                        .accent = hex(0x1569D6),
                        .on_accent = hex(0xFFFFFF),
                        .warning = hex(0xA86200),
                        .error = hex(0xC62828)};

struct FontChoice {
  int face;  // In the order that Fonts adds them.
  float size;
};
constexpr auto kFonts =
    std::to_array<FontChoice>({{0, kLabelSize}, {0, 14}, {1, kLabelSize}, {1, 20}, {1, 38}, {2, 15}, {2, 13}});

void set_sizes(ImGuiStyle& style) {
  style.WindowPadding = {12, 10};
  style.FramePadding = {9, 5};
  style.ItemSpacing = {6, 6};
  style.ItemInnerSpacing = {7, 4};
  style.CellPadding = {6, 3};
  style.ScrollbarSize = 10;
  style.GrabMinSize = 10;
  style.FrameRounding = style.GrabRounding = style.ScrollbarRounding = 5;
  style.PopupRounding = style.WindowRounding = 8;
  style.ChildBorderSize = 0;
  style.DisabledAlpha = 0.4F;
  style.HoverDelayShort = 0.4F;
}

void set_colors(ImGuiStyle& style, const Colors& c) {
  const auto set = [&](ImU32 color, std::initializer_list<ImGuiCol> slots) {
    for (const ImGuiCol slot : slots) style.Colors[slot] = ImGui::ColorConvertU32ToFloat4(color);
  };
  set(c.canvas, {ImGuiCol_WindowBg});
  set(c.panel, {ImGuiCol_MenuBarBg});
  set(c.popup, {ImGuiCol_PopupBg});
  set(0, {ImGuiCol_ChildBg, ImGuiCol_ScrollbarBg, ImGuiCol_NavCursor});
  set(c.text, {ImGuiCol_Text, ImGuiCol_InputTextCursor});
  set(c.faint, {ImGuiCol_TextDisabled, ImGuiCol_ScrollbarGrabActive});
  set(c.line, {ImGuiCol_Border, ImGuiCol_Separator});
  set(c.control, {ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_HeaderHovered, ImGuiCol_ScrollbarGrab});
  set(c.control_hovered, {ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_ButtonHovered,
                          ImGuiCol_ButtonActive, ImGuiCol_HeaderActive, ImGuiCol_ScrollbarGrabHovered});
  set(c.accent, {ImGuiCol_CheckMark});
  set(faded(c.accent, 0.4F), {ImGuiCol_SliderGrab, ImGuiCol_SliderGrabActive});
  set(faded(c.accent, 0.22F), {ImGuiCol_Header});
  set(faded(c.accent, 0.35F), {ImGuiCol_TextSelectedBg});
  set(IM_COL32(0, 0, 0, 120), {ImGuiCol_ModalWindowDimBg});
}

}  // namespace

void apply_theme(bool dark, float scale) {
  ImGuiStyle& style = ImGui::GetStyle() = ImGuiStyle();
  set_sizes(style);
  set_colors(style, dark ? kDark : kLight);
  style.ScaleAllSizes(scale);
  style.FontSizeBase = kLabelSize;
  style.FontScaleDpi = scale;
}

const Colors& colors() { return ImGui::GetStyleColorVec4(ImGuiCol_PopupBg).x < 0.5F ? kDark : kLight; }

float dp(float design_pixels) { return std::round(design_pixels * ImGui::GetStyle().FontScaleDpi); }
ImVec2 dp(float x, float y) { return {dp(x), dp(y)}; }

ImU32 to_imgui(Rgb color) { return IM_COL32(color.red, color.green, color.blue, 0xFF); }
ImU32 faded(ImU32 color, float opacity) {
  return (color & ~IM_COL32_A_MASK) | (static_cast<ImU32>(opacity * 255) << IM_COL32_A_SHIFT);
}

UseFont::UseFont(Font font, float scale) {
  const FontChoice& choice = kFonts[static_cast<size_t>(font)];
  ImGui::PushFont(ImGui::GetIO().Fonts->Fonts[choice.face], choice.size * scale);
}

}  // namespace tensorloupe::ui
