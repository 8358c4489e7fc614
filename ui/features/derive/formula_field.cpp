#include "ui/features/derive/formula_field.h"

#include <imgui_internal.h>

#include "core/analysis/file_scope.h"
#include "core/document/results.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

constexpr const char* kField = "Expression";

std::string resting_text(const TensorHandle& tensor) {
  const std::string view = tensor.state().view.text();
  const FromFormula* formula = tensor.document->is_modified() ? nullptr : tensor.document->formula();
  return formula == nullptr ? view : view.empty() ? formula->text : fmt("({}){}", formula->text, view);
}

}  // namespace

void FormulaField::review(const Session& session) {
  if (const std::pair now(text_, cursor_); std::exchange(reviewed_, now) == now) return;
  const FileScope scope = scope_of(session.workspace);
  const bool is_untouched = text_ == resting_text(session.viewer().tensor()) || recalled_ > 0;
  completions_ = is_untouched ? Completions() : complete_entry(text_, cursor_, scope);
  chosen_.reset();
  mistake_.reset();
  try {
    preview_ = preview_entry(text_, session.viewer().tensor().state().view, scope);
  } catch (const FormulaError& error) {
    mistake_ = error;
  }
}

void FormulaField::complete(ImGuiInputTextCallbackData& data) {
  if (completions_.choices.empty() || !reviewed_ || reviewed_->first != data.Buf) return;
  const auto [first, end] = completions_.span;
  const std::string& text = completions_.choices[chosen_.value_or(0)].text;
  data.DeleteChars(static_cast<int>(first), static_cast<int>(end - first));
  data.InsertChars(static_cast<int>(first), text.c_str());
  data.SelectionStart = data.SelectionEnd = data.CursorPos = static_cast<int>(first + text.size());
}

void FormulaField::recall(ImGuiInputTextCallbackData& data, int step) {
  const size_t wanted = std::clamp<int64_t>(static_cast<int64_t>(recalled_) + step, 1, std::ssize(history_));
  data.DeleteChars(0, data.BufTextLen);
  data.InsertChars(0, history_[history_.size() - wanted].c_str());
  recalled_ = wanted;
}

int FormulaField::on_event(ImGuiInputTextCallbackData* data) {
  FormulaField& field = *static_cast<FormulaField*>(data->UserData);
  const size_t count = field.completions_.choices.size();
  const bool is_up = data->EventKey == ImGuiKey_UpArrow;
  if (data->EventFlag == ImGuiInputTextFlags_CallbackEdit) field.recalled_ = 0;
  // A refused Enter selects it all, and the next key would then wipe it.
  if (ImGui::IsKeyPressed(ImGuiKey_Enter) && data->HasSelection())
    data->SelectionStart = data->SelectionEnd = data->CursorPos =
        std::min(static_cast<int>(field.cursor_), data->BufTextLen);
  if (data->EventFlag == ImGuiInputTextFlags_CallbackCompletion || std::exchange(field.was_clicked_, false)) {
    field.complete(*data);
  } else if (data->EventFlag == ImGuiInputTextFlags_CallbackHistory && count > 0) {
    field.chosen_ = (field.chosen_.value_or(0) + (is_up ? count - 1 : 1)) % count;
  } else if (data->EventFlag == ImGuiInputTextFlags_CallbackHistory && !field.history_.empty() &&
             (is_up || field.recalled_ > 0)) {
    field.recall(*data, is_up ? 1 : -1);
  }
  field.cursor_ = data->CursorPos;
  return 0;
}

void FormulaField::submit(Session& session) {
  const TensorHandle tensor = session.viewer().tensor();
  if (text_ == resting_text(tensor)) return;
  const std::variant<View, std::string> meaning = read_entry(text_, tensor.state().view);
  if (const View* typed = std::get_if<View>(&meaning))
    return change_view(
        session, [&](View& view) { view = *typed; }, typed->text().empty() ? "Whole tensor" : "View " + typed->text());
  bool is_in_other_pane = false;
  for (size_t place = 0; place < session.panes.count(); ++place)
    is_in_other_pane |= place != session.panes.focus() && session.panes.at(place).viewer.tensor() == tensor;
  show_result(session.workspace, std::get<std::string>(meaning), !is_in_other_pane && !ImGui::GetIO().KeyShift);
  if (session.workspace.current().document->formula() == nullptr) return;
  const std::string& spelled = session.workspace.current().document->formula()->text;
  std::erase(history_, spelled);
  history_.push_back(spelled);
}

void FormulaField::underline(ImVec2 min, ImVec2 max) const {
  const ImGuiInputTextState* state = ImGui::GetInputTextState(ImGui::GetItemID());
  const float start = min.x + ImGui::GetStyle().FramePadding.x - (state != nullptr && is_typing_ ? state->Scroll.x : 0);
  const auto x_at = [&](size_t place) {
    const UseFont font(Font::number);
    return start + ImGui::CalcTextSize(text_.data(), text_.data() + std::min(place, text_.size())).x;
  };
  const float left = std::clamp(x_at(mistake_->span.first), min.x, max.x - dp(8));
  const float right = std::clamp(x_at(mistake_->span.end), left + dp(7), max.x);
  ImGui::GetWindowDrawList()->AddRectFilled({left, max.y - dp(4)}, {right, max.y - dp(2)}, colors().error);
  log_text("underlined",
           text_.substr(std::min(mistake_->span.first, text_.size()), mistake_->span.end - mistake_->span.first));
}

// Drawn over everything and hit-tested here, since a window of its own would take the keyboard from the field.
void FormulaField::draw_help(ImVec2 corner, float width) {
  const float line = dp(22);
  const std::vector<Completions::Choice>& choices = completions_.choices;
  const bool tells_mistake = mistake_ && choices.empty();
  if (tells_mistake && was_refused_) return;
  const std::string note = tells_mistake       ? mistake_->what()
                           : choices.empty()   ? fmt("Enter gives {}", preview_)
                           : completions_.more ? fmt("Tab completes  ·  {} more", with_commas(completions_.more))
                                               : "Tab completes";
  const UseFont font(Font::small);
  const float note_height = ImGui::CalcTextSize(note.c_str(), nullptr, false, width - dp(16)).y;
  const ImVec2 end = corner + ImVec2(width, line * static_cast<float>(choices.size()) + note_height + dp(14));
  ImGui::SetNextWindowPos(corner);
  ImGui::SetNextWindowSize(end - corner);
  ImGui::Begin("formula help", nullptr,
               ImGuiWindowFlags_Tooltip | ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoInputs |
                   ImGuiWindowFlags_NoFocusOnAppearing);
  ImGui::PushClipRect(corner, end, false);
  std::vector<std::string> labels;
  for (size_t i = 0; i < choices.size(); ++i) {
    const ImVec2 min = corner + ImVec2(dp(3), dp(3) + line * static_cast<float>(i));
    const ImVec2 max(end.x - dp(3), min.y + line);
    if (ImGui::IsMouseHoveringRect(min, max, false) && ImGui::GetIO().MouseDelta != ImVec2()) chosen_ = i;
    if (i == chosen_.value_or(0)) ImGui::GetWindowDrawList()->AddRectFilled(min, max, colors().control_hovered, dp(3));
    const std::string label = elided(choices[i].label, width * 0.72F, Font::small_number);
    draw_text({min.x + dp(5), min.y + line / 2}, {0, 0.5F}, label, colors().text, Font::small_number);
    draw_text({max.x - dp(5), min.y + line / 2}, {1, 0.5F},
              cut_off(choices[i].detail, width - text_size(label, Font::small_number).x - dp(30), Font::small),
              colors().faint, Font::small);
    log_area("choice " + choices[i].label, min, max);
    labels.push_back(choices[i].label);
  }
  ImGui::GetWindowDrawList()->AddText(nullptr, 0, {corner.x + dp(8), end.y - note_height - dp(7)},
                                      tells_mistake ? colors().error : colors().faint, note.c_str(), nullptr,
                                      width - dp(16));
  ImGui::PopClipRect();
  ImGui::End();
  log_text("completions", join(labels, "\n"));
  log_text("formula note", note);
  list_ = {corner, {end.x, corner.y + line * static_cast<float>(choices.size()) + dp(3)}};
}

void FormulaField::draw(Session& session, float width) {
  if (std::exchange(scene_, session.viewer().scene()) != session.viewer().scene() ||
      ImGui::IsKeyPressed(ImGuiKey_Escape))
    was_refused_ = false;
  if (!is_typing_ && !was_refused_) {
    text_ = resting_text(session.viewer().tensor());
    reviewed_.reset();
    mistake_.reset();
    completions_ = {};
    recalled_ = 0;
  }
  // Neither may end the typing: they choose from the list.
  ImGuiIO& io = ImGui::GetIO();
  if (is_typing_ && !completions_.choices.empty() && io.MouseClicked[0] &&
      ImGui::IsMouseHoveringRect(list_.first, list_.second, false)) {
    io.MouseClicked[0] = false;
    was_clicked_ = true;
  }
  const bool takes_choice = is_typing_ && chosen_ && ImGui::IsKeyPressed(ImGuiKey_Enter, false);
  was_clicked_ = was_clicked_ || takes_choice;
  io.ConfigInputTextEnterKeepActive = takes_choice || mistake_;
  take_keyboard(session, kField);
  ImGui::SetNextItemWidth(width);
  constexpr ImGuiInputTextFlags kEvents = ImGuiInputTextFlags_CallbackAlways | ImGuiInputTextFlags_CallbackCompletion |
                                          ImGuiInputTextFlags_CallbackHistory | ImGuiInputTextFlags_CallbackEdit;
  const std::string before = text_;
  const char* hint = "A view or a formula: [:64].T, norm(x, axis=1)";
  if (text_size(hint, Font::number).x > width - dp(12)) hint = "A view or a formula";
  const bool entered = text_field(kField, text_, hint, Font::number, kEvents, on_event, this) ||
                       (is_typing_ && io.KeyShift && ImGui::IsKeyPressed(ImGuiKey_Enter, false));
  io.ConfigInputTextEnterKeepActive = false;
  is_typing_ = ImGui::IsItemActive();
  if (!is_typing_)
    tooltip(
        "As in NumPy. What is on screen is x; another tensor is its name, or b[\"name\"] in the file marked b; b "
        "alone is this one's namesake there. A new formula replaces the result on screen; Shift+Enter keeps both.",
        key_for("Type a view or formula"));
  if (text_ != before) was_refused_ = false;
  if (is_typing_ || entered) review(session);
  const ImVec2 min = ImGui::GetItemRectMin();
  const ImVec2 max = ImGui::GetItemRectMax();
  if (mistake_ && (was_refused_ || (is_typing_ && completions_.choices.empty()))) underline(min, max);
  if (is_typing_ && text_ != resting_text(session.viewer().tensor()))
    draw_help({min.x, max.y + dp(3)},
              std::min(std::max(width, dp(520)), ImGui::GetMainViewport()->Size.x - min.x - dp(8)));
  if (!entered || takes_choice) return;
  was_refused_ = mistake_.has_value();
  completions_ = {};
  if (was_refused_) {
    if (!is_typing_) session.requests.field = kField;
    return;
  }
  if (std::exchange(is_typing_, false)) ImGui::ClearActiveID();
  session.jobs.attempt([&] { submit(session); });
  session.frame.busy = true;
}

void FormulaField::draw_error() const {
  if (!was_refused_ || !mistake_) return;
  wrapped_text(mistake_->what(), colors().error, Font::small);
  log_text("view error", mistake_->what());
}

}  // namespace tensorloupe::ui
