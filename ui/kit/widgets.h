#pragma once

#include <imgui.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/text.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/icons.h"
#include "ui/kit/theme.h"

// The app's controls. `name` and `label` are ImGui labels, so they must be our own words. Text from a file goes only
// into `text` arguments, which are drawn as they are.
namespace tensorloupe::ui {

ImVec2 text_size(std::string_view text, Font font);
// Without moving the cursor. `anchor` runs from (0, 0), the text's top left, to (1, 1).
void draw_text(ImVec2 at, ImVec2 anchor, std::string_view text, ImU32 color, Font font);
// If it is too wide, it loses a common ending and then its middle to an ellipsis.
std::string elided(std::string_view text, float width, Font font);

// Loses its end instead.
std::string cut_off(std::string_view text, float width, Font font);

void label_text(std::string_view text, ImU32 color, Font font = Font::label);
void wrapped_text(std::string_view text, ImU32 color, Font font = Font::label);
// On this line if `width` more fits, else on the next.
void continue_line(float width, float gap);

// For the last item.
void tooltip(std::string_view text, std::string_view key = {});

enum class Emphasis : uint8_t { plain, primary, selected };
bool button(const char* label, std::string_view tip, std::string_view key = {}, Emphasis emphasis = Emphasis::plain,
            float width = 0);
void toggle_button(const char* label, bool& is_on, std::string_view tip, float width = 0);
bool icon_button(const char* name, Icon icon, std::string_view tip, std::string_view key = {}, bool selected = false);
bool checkbox(const char* label, bool& value, std::string_view tip, std::string_view key = {});
// Returns true when Enter is pressed.
bool text_field(const char* name, std::string& text, const char* hint, Font font, ImGuiInputTextFlags flags = 0,
                ImGuiInputTextCallback on_event = nullptr, void* listener = nullptr);
// Inside the right end of the last field.
void unit_label(std::string_view unit);
// Drag to change it in proportion to its size; click to type.
bool number_field(const char* name, double& value, std::string_view tip, double least_step);

struct Option {
  std::string label;
  std::string tip;
};
// Becomes a dropdown where its words do not fit.
bool segmented(const char* name, std::span<const Option> options, int& chosen);
// Its options are drawn as they are. `decorate` may draw beside each option, in the given rectangle.
bool dropdown(const char* name, std::span<const Option> options, int& chosen, std::string_view tip,
              std::string_view key = {}, const std::function<void(int, ImVec2, ImVec2)>& decorate = {});

inline constexpr float kLabelColumn = 84;  // In design pixels.
// Starts a line with a label, and makes the next item fill the rest.
void field_label(std::string_view text);
// A label and a value that a click copies.
void fact(std::string_view label, std::string_view text, ImU32 color);

// A full-width, clickable row for the caller to draw in.
struct ListRow {
  float middle() const { return (min.y + max.y) / 2; }

  bool clicked;
  ImVec2 min;
  ImVec2 max;
};
ListRow list_row(int id, float height, bool selected);

}  // namespace tensorloupe::ui
