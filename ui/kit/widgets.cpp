#include "ui/kit/widgets.h"

#include <imgui_stdlib.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "ui/kit/fonts.h"

namespace tensorloupe::ui {
namespace {

ImVec2 item_centre() { return (ImGui::GetItemRectMin() + ImGui::GetItemRectMax()) / 2; }

bool colored_button(const char* label, ImVec2 size, ImU32 fill, ImU32 hovered, ImU32 text) {
  ImGui::PushStyleColor(ImGuiCol_Button, fill);
  ImGui::PushStyleColor(ImGuiCol_ButtonHovered, hovered);
  ImGui::PushStyleColor(ImGuiCol_ButtonActive, hovered);
  ImGui::PushStyleColor(ImGuiCol_Text, text);
  const bool pressed = ImGui::Button(label, size);
  ImGui::PopStyleColor(4);
  return pressed;
}

std::string hidden_label(const char* name) { return std::string("##") + name; }

// `head_share` of what is kept comes from the beginning.
std::string shortened(std::string_view text, float width, Font font, float head_share) {
  if (text.empty()) return "";       // It would not fit a negative width.
  constexpr size_t kLongest = 2000;  // Wider than any screen.
  std::string safe = Fonts::drawable(printable(text.substr(0, kLongest)));
  const float full = text_size(safe, font).x;
  if (full <= width) return safe;
  const auto starts_character = [&](size_t at) { return (safe[at] & 0xC0) != 0x80; };
  for (auto kept = static_cast<size_t>(static_cast<float>(safe.size()) * std::max(width, 0.0F) / full); kept > 0;
       --kept) {
    auto head = static_cast<size_t>(static_cast<float>(kept) * head_share);
    size_t tail = safe.size() - (kept - head);
    while (head > 0 && !starts_character(head)) --head;
    while (!starts_character(tail)) ++tail;
    std::string shorter = safe.substr(0, head) + "…" + safe.substr(tail);
    if (text_size(shorter, font).x <= width) return shorter;
  }
  return "";
}

}  // namespace

ImVec2 text_size(std::string_view text, Font font) {
  Fonts::want(text);
  const UseFont use(font);
  return text.empty() ? ImVec2(0, ImGui::GetFontSize()) : ImGui::CalcTextSize(text.begin(), text.end());
}

void draw_text(ImVec2 at, ImVec2 anchor, std::string_view text, ImU32 color, Font font) {
  if (text.empty()) return;
  const ImVec2 corner = at - text_size(text, font) * anchor;
  const UseFont use(font);
  ImGui::GetWindowDrawList()->AddText({std::round(corner.x), std::round(corner.y)}, ImGui::GetColorU32(color),
                                      text.begin(), text.end());
}

// Ends tell layers apart better than beginnings do.
std::string elided(std::string_view text, float width, Font font) {
  constexpr float kHeadShare = 1.0F / 3;
  std::string shorter = shortened(text, width, font, kHeadShare);
  if (shorter == shortened(text, FLT_MAX, font, kHeadShare)) return shorter;
  // Endings that most names share would leave no room for the rest.
  for (const std::string_view ending : {".weight", ".safetensors"}) {
    if (!text.ends_with(ending) || text == ending) continue;
    const float room = width - text_size("…", font).x;
    const std::string stem = shortened(text.substr(0, text.size() - ending.size()), room, font, kHeadShare);
    if (!stem.empty()) return stem + "…";
  }
  return shorter;
}

std::string cut_off(std::string_view text, float width, Font font) { return shortened(text, width, font, 1); }

void label_text(std::string_view text, ImU32 color, Font font) {
  Fonts::want(text);
  const UseFont use(font);
  ImGui::PushStyleColor(ImGuiCol_Text, color);
  ImGui::TextUnformatted(text.begin(), text.end());
  ImGui::PopStyleColor();
}

void wrapped_text(std::string_view text, ImU32 color, Font font) {
  // At spaces, since ImGui would also break a number or a name at its dots.
  std::string lines(text);
  const float width = ImGui::GetContentRegionAvail().x;
  for (size_t start = 0, space = lines.find(' '); space != std::string::npos; space = lines.find(' ', space + 1)) {
    if (const size_t newline = lines.rfind('\n', space); newline != std::string::npos) start = newline + 1;
    if (text_size(std::string_view(lines).substr(start, lines.find_first_of(" \n", space + 1) - start), font).x > width)
      lines[space] = '\n';
  }
  ImGui::PushTextWrapPos(0);
  label_text(lines, color, font);
  ImGui::PopTextWrapPos();
}

void continue_line(float width, float gap) {
  ImGui::SameLine(0, gap);
  if (ImGui::GetContentRegionAvail().x < width) ImGui::NewLine();
}

void tooltip(std::string_view text, std::string_view key) {
  if (text.empty() || ImGui::IsItemActive() || !ImGui::BeginItemTooltip()) return;
  log_text("tooltip", text);
  ImGui::PushTextWrapPos(dp(380));
  label_text(text, colors().text);
  ImGui::PopTextWrapPos();
  if (!key.empty()) {
    ImGui::SameLine(0, dp(12));
    label_text(key, colors().accent, Font::strong);
  }
  ImGui::EndTooltip();
}

bool button(const char* label, std::string_view tip, std::string_view key, Emphasis emphasis, float width) {
  const Colors& c = colors();
  const ImVec2 size(width, 0);
  const bool pressed = emphasis == Emphasis::primary
                           ? colored_button(label, size, c.accent, faded(c.accent, 0.85F), c.on_accent)
                       : emphasis == Emphasis::selected
                           ? colored_button(label, size, faded(c.accent, 0.2F), faded(c.accent, 0.3F), c.accent)
                           : ImGui::Button(label, size);
  log_item(label);
  tooltip(tip, key);
  return pressed;
}

void toggle_button(const char* label, bool& is_on, std::string_view tip, float width) {
  if (button(label, tip, {}, is_on ? Emphasis::selected : Emphasis::plain, width)) is_on = !is_on;
}

bool icon_button(const char* name, Icon icon, std::string_view tip, std::string_view key, bool selected) {
  const Colors& c = colors();
  const float side = ImGui::GetFrameHeight();
  const bool pressed = colored_button(hidden_label(name).c_str(), {side, side}, selected ? faded(c.accent, 0.2F) : 0,
                                      selected ? faded(c.accent, 0.3F) : c.control_hovered, 0);
  draw_icon(icon, item_centre() - ImVec2(0.5F, 0.5F), dp(16), ImGui::GetColorU32(selected ? c.accent : c.text));
  log_item(name);
  tooltip(tip, key);
  return pressed;
}

bool checkbox(const char* label, bool& value, std::string_view tip, std::string_view key) {
  ImGui::PushStyleVar(ImGuiStyleVar_FramePadding, dp(1, 1));
  const bool changed = ImGui::Checkbox(label, &value);
  ImGui::PopStyleVar();
  log_item(label);
  tooltip(tip, key);
  return changed;
}

bool text_field(const char* name, std::string& text, const char* hint, Font font, ImGuiInputTextFlags flags,
                ImGuiInputTextCallback on_event, void* listener) {
  Fonts::want(text);
  const float height = ImGui::GetFrameHeight();
  const UseFont use(font);
  ImGui::PushStyleVarY(ImGuiStyleVar_FramePadding, (height - ImGui::GetFontSize()) / 2);
  const bool entered = ImGui::InputTextWithHint(hidden_label(name).c_str(), hint, &text,
                                                flags | ImGuiInputTextFlags_EnterReturnsTrue, on_event, listener);
  ImGui::PopStyleVar();
  log_item(name);
  log_text(name, text);
  return entered;
}

void unit_label(std::string_view unit) {
  draw_text({ImGui::GetItemRectMax().x - dp(8), item_centre().y}, {1, 0.5F}, unit, colors().faint, Font::small);
}

bool number_field(const char* name, double& value, std::string_view tip, double least_step) {
  const auto speed = static_cast<float>(std::min(std::max(std::abs(value) / 100, least_step), 1e30));
  const bool changed =
      ImGui::DragScalar(hidden_label(name).c_str(), ImGuiDataType_Double, &value, speed, nullptr, nullptr, "%.5g");
  log_item(name);
  tooltip(fmt("{} Drag, or click to type.", tip));
  return changed;
}

bool segmented(const char* name, std::span<const Option> options, int& chosen) {
  const float gap = dp(2);
  const auto count = static_cast<float>(options.size());
  float words = 0;
  for (const Option& option : options) words += text_size(option.label, Font::label).x;
  const float padding = std::floor((ImGui::CalcItemWidth() - words - gap * (count - 1)) / count);
  if (padding < dp(3) && chosen >= 0 && chosen < std::ssize(options))
    return dropdown(name, options, chosen, options[chosen].tip);
  const int before = chosen;
  ImGui::PushID(name);
  ImGui::PushStyleVarX(ImGuiStyleVar_FramePadding, 0);
  for (int i = 0; i < std::ssize(options); ++i) {
    if (i > 0) ImGui::SameLine(0, gap);
    const Option& option = options[i];
    if (button(option.label.c_str(), option.tip, {}, i == before ? Emphasis::selected : Emphasis::plain,
               text_size(option.label, Font::label).x + padding)) {
      chosen = i;
    }
  }
  ImGui::PopStyleVar();
  ImGui::PopID();
  return chosen != before;
}

bool dropdown(const char* name, std::span<const Option> options, int& chosen, std::string_view tip,
              std::string_view key, const std::function<void(int, ImVec2, ImVec2)>& decorate) {
  const ImVec2 min = ImGui::GetCursorScreenPos();
  const ImVec2 max = min + ImVec2(ImGui::CalcItemWidth(), ImGui::GetFrameHeight());
  const auto decorate_row = [&](int option, float right, float middle) {
    if (decorate) decorate(option, {right - (max.x - min.x) * 0.42F, middle - dp(5)}, {right, middle + dp(5)});
  };
  bool changed = false;
  if (ImGui::BeginCombo(hidden_label(name).c_str(), "",
                        ImGuiComboFlags_NoArrowButton |
                            (options.size() <= 32 ? ImGuiComboFlags_HeightLargest : ImGuiComboFlags_HeightLarge))) {
    for (int i = 0; i < std::ssize(options); ++i) {
      const ImVec2 corner = ImGui::GetCursorScreenPos();
      const float width = std::min(text_size(options[i].label, Font::label).x, dp(560));
      ImGui::PushID(i);
      if (ImGui::Selectable("##option", i == chosen, ImGuiSelectableFlags_None,
                            {std::max(width, ImGui::GetContentRegionAvail().x), 0})) {
        chosen = i;
        changed = true;
      }
      ImGui::PopID();
      if (ImGui::IsItemVisible())
        draw_text(corner, {0, 0}, elided(options[i].label, width, Font::label), colors().text, Font::label);
      log_item(options[i].label);
      tooltip(options[i].tip);
      decorate_row(i, ImGui::GetItemRectMax().x - dp(6), item_centre().y);
    }
    ImGui::EndCombo();
  } else {
    tooltip(tip, key);
  }
  log_area(name, min, max);
  const float padding = ImGui::GetStyle().FramePadding.x;
  draw_text({min.x + padding, (min.y + max.y) / 2}, {0, 0.5F},
            elided(options[chosen].label, max.x - min.x - padding - dp(22), Font::label), colors().text, Font::label);
  decorate_row(chosen, max.x - dp(26), (min.y + max.y) / 2);
  draw_icon(Icon::expanded, {max.x - dp(13), (min.y + max.y) / 2}, dp(14), colors().faint);
  return changed;
}

void field_label(std::string_view text) {
  const float start = ImGui::GetCursorPosX();
  ImGui::AlignTextToFramePadding();
  label_text(text, colors().faint);
  ImGui::SameLine();
  ImGui::SetCursorPosX(start + dp(kLabelColumn));
  ImGui::SetNextItemWidth(-FLT_MIN);
}

void fact(std::string_view label, std::string_view text, ImU32 color) {
  const std::string name(label);
  ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
  ImGui::PushID(name.c_str());
  const ListRow row = list_row(0, dp(20), false);
  ImGui::PopID();
  ImGui::PopStyleVar();
  log_item(name + " fact");
  if (row.clicked) ImGui::SetClipboardText(std::string(text).c_str());
  tooltip(fmt("{}\nClick to copy.", text));
  draw_text({row.min.x, row.middle()}, {0, 0.5F}, label, colors().faint, Font::label);
  draw_text({row.max.x, row.middle()}, {1, 0.5F}, elided(text, row.max.x - row.min.x - dp(kLabelColumn), Font::number),
            color, Font::number);
  log_text(label, text);
}

ListRow list_row(int id, float height, bool selected) {
  ImGui::PushID(id);
  const bool clicked = ImGui::InvisibleButton("row", {std::max(ImGui::GetContentRegionAvail().x, 1.0F), height});
  ImGui::PopID();
  const ListRow row{clicked, ImGui::GetItemRectMin(), ImGui::GetItemRectMax()};
  if (selected || ImGui::IsItemHovered()) {
    ImGui::GetWindowDrawList()->AddRectFilled(row.min - dp(4, 0), row.max + dp(4, 0),
                                              selected ? faded(colors().accent, 0.2F) : colors().control, dp(5));
  }
  return row;
}

}  // namespace tensorloupe::ui
