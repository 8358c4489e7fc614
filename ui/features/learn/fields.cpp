#include "ui/features/learn/fields.h"

#include <imgui_internal.h>
#include <imgui_stdlib.h>

#include "ui/kit/fonts.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void start_field(std::string_view label, float width, bool is_first) {
  if (!is_first) continue_line(text_size(label, Font::label).x + dp(6) + width, dp(12));
  ImGui::AlignTextToFramePadding();
  label_text(label, colors().faint);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(width);
}

void code_field(const char* name, std::string& text, float width, const std::optional<FormulaError>& mistake) {
  Fonts::want(text);
  const float least = ImGui::GetFrameHeight();
  const UseFont font(Font::number);
  const float line = ImGui::GetFontSize();
  const ImVec2 padding(ImGui::GetStyle().FramePadding.x, std::floor((least - line) / 2));
  const float most = std::max(std::floor(ImGui::GetContentRegionAvail().y * 0.3F / line), 2.0F);
  const float lines = std::min(static_cast<float>(std::ranges::count(text, '\n') + 1), most);
  const std::string label = fmt("##{}", name);
  const ImGuiID id = ImGui::GetID(label.c_str());
  ImGui::PushStyleVar(ImGuiStyleVar_FramePadding, padding);
  // Escape would put the old text back, and lose all that was typed.
  if (ImGui::GetActiveID() == id && ImGui::IsKeyPressed(ImGuiKey_Escape)) ImGui::ClearActiveID();
  ImGui::InputTextMultiline(label.c_str(), &text, {width, least + (lines - 1) * line});
  ImGui::PopStyleVar();
  // Reached by a key, so that typing replaces the example.
  if (ImGui::IsItemActivated() && !ImGui::IsMouseDown(ImGuiMouseButton_Left)) {
    if (ImGuiInputTextState* state = ImGui::GetInputTextState(id)) state->SelectAll();
  }
  log_item(name);
  log_text(name, text);
  const ImVector<ImGuiWindow*>& children = ImGui::GetCurrentWindow()->DC.ChildWindows;
  if (!mistake || !mistake->formula || *mistake->formula != text || children.empty()) return;
  const size_t first = std::min(mistake->span.first, text.size());
  const size_t start = first == 0 ? 0 : text.rfind('\n', first - 1) + 1;
  const size_t end = std::clamp(mistake->span.end, first, std::min(text.find('\n', first), text.size()));
  ImGuiWindow& inner = *children.back();
  const ImGuiInputTextState* state = ImGui::GetActiveID() == id ? ImGui::GetInputTextState(id) : nullptr;
  const ImVec2 origin =
      ImGui::GetItemRectMin() + padding - ImVec2(state != nullptr ? state->Scroll.x : 0, inner.Scroll.y);
  const float y = origin.y + line * static_cast<float>(std::count(text.data(), text.data() + first, '\n') + 1);
  const float left = origin.x + ImGui::CalcTextSize(text.data() + start, text.data() + first).x;
  const float right = std::max(origin.x + ImGui::CalcTextSize(text.data() + start, text.data() + end).x, left + dp(7));
  inner.DrawList->PushClipRect(ImGui::GetItemRectMin(), ImGui::GetItemRectMax());
  inner.DrawList->AddRectFilled({left, y - dp(1)}, {right, y + dp(1)}, colors().error);
  inner.DrawList->PopClipRect();
  log_text("underlined", text.substr(first, end - first));
}

void draw_mistake(const std::optional<FormulaError>& mistake) {
  if (!mistake) return;
  wrapped_text(mistake->with_line(), colors().error);
  log_text("mistake", mistake->what());
}

void ShapeField::draw(const char* name, Shape& shape, const char* hint, std::string_view tip, bool is_first) {
  if (!is_typing_) text_ = join(shape, "x");
  start_field(name, dp(72), is_first);
  text_field(name, text_, hint, Font::number, ImGuiInputTextFlags_AutoSelectAll);
  is_typing_ = ImGui::IsItemActive();
  tooltip(tip);
  if (!ImGui::IsItemEdited()) return;
  try {
    shape = trimmed(text_).empty() ? Shape() : parse_shape(text_);
  } catch (const Error&) {
    return;  // It is still being typed.
  }
}

void load_dropdown(int64_t& vector, int element_bits) {
  std::vector<Option> options;
  std::vector<int64_t> counts;
  for (int64_t count = 1; count * element_bits <= 128; count *= 2) {
    const int64_t bits = count * element_bits;
    if (count > 1 && (bits < 8 || (bits & (bits - 1)) != 0)) continue;
    options.push_back({counted((bits + 7) / 8, "byte"), counted(count, "element")});
    counts.push_back(count);
  }
  if (std::ranges::count(counts, vector) == 0) {
    options.push_back({fmt("{}×", vector)});
    counts.push_back(vector);
  }
  int chosen = static_cast<int>(std::ranges::find(counts, vector) - counts.begin());
  start_field("Load", dp(92));
  if (dropdown("Load", options, chosen, "What one thread loads at once, from its index on. A float4 is 16 bytes."))
    vector = counts[chosen];
}

}  // namespace tensorloupe::ui
