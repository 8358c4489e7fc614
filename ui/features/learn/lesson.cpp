#include "core/base/text.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/fonts.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

constexpr float kProseScale = 1.125F;

// With more air between the lines than ImGui's own wrapping leaves.
void draw_paragraph(const std::string& text, ImU32 color, Font font) {
  const UseFont use(font, font == Font::title ? 1 : kProseScale);
  const float width = ImGui::GetContentRegionAvail().x;
  const float pitch = std::round(ImGui::GetFontSize() * 1.25F);
  ImVec2 pen = ImGui::GetCursorScreenPos();
  const float top = pen.y;
  for (std::string_view rest = trimmed(text); !rest.empty(); pen.y += pitch) {
    const char* end = ImGui::GetFont()->CalcWordWrapPosition(ImGui::GetFontSize(), rest.begin(), rest.end(), width);
    // "2^−1." and "0.5" must stay whole, which ImGui does not see to.
    const size_t fitting = std::max<size_t>(end - rest.begin(), 1);
    const size_t space = fitting < rest.size() ? rest.rfind(' ', fitting) : std::string_view::npos;
    const size_t length = space != std::string_view::npos ? space : fitting;
    ImGui::GetWindowDrawList()->AddText(pen, color, rest.begin(), rest.begin() + length);
    rest = trimmed(rest.substr(length));
  }
  ImGui::Dummy({width, pen.y - top});
}

void draw_prose(std::string_view log_name, std::string_view text, ImU32 color, Font font = Font::label) {
  log_text(log_name, text);
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    if (end > 0) draw_paragraph(Fonts::drawable(printable(text.substr(0, end))), color, font);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void draw_progress(const LessonPlayer& player) {
  const size_t steps = player.lesson().steps.size();
  const std::string text = fmt("{} of {}", player.step_number() + 1, steps);
  log_text("lesson step", text);
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const float room = ImGui::GetContentRegionAvail().x;
  ImGui::Dummy({room, dp(16)});
  draw_text(corner + ImVec2(room, dp(8)), {1, 0.5F}, text, colors().faint, Font::small);
  const float width = (room - dp(56)) / static_cast<float>(steps);
  for (size_t step = 0; step < steps; ++step) {
    const ImVec2 min = corner + ImVec2(width * static_cast<float>(step), dp(6));
    ImGui::GetWindowDrawList()->AddRectFilled(min, min + ImVec2(std::max(width - dp(3), 1.0F), dp(4)),
                                              step <= player.step_number() ? colors().accent : colors().control, dp(2));
  }
}

bool choice_button(int number, const std::string& choice) {
  const std::string text = Fonts::drawable(printable(choice));
  const UseFont use(Font::label, kProseScale);
  const float width = ImGui::GetContentRegionAvail().x;
  const ImVec2 padding = ImGui::GetStyle().FramePadding;
  const float wrap = width - 2 * padding.x;
  ImGui::PushID(number);
  const bool pressed =
      ImGui::Button("##choice", {width, ImGui::CalcTextSize(text.c_str(), nullptr, false, wrap).y + 2 * padding.y});
  ImGui::PopID();
  log_item("choice " + choice);
  ImGui::GetWindowDrawList()->AddText(nullptr, 0, ImGui::GetItemRectMin() + padding, colors().text, text.c_str(),
                                      nullptr, wrap);
  return pressed;
}

void draw_verdict(const LessonPlayer& player) {
  const Lesson::Question& question = *player.step().question;
  const std::string& given = *player.answer_to(player.step_number());
  const bool right = player.is_right(player.step_number());
  draw_prose("verdict",
             question.task   ? (right ? "Right: your index does it." : "One answer is now in the panel.")
             : right         ? fmt("Right: {}", question.answer)
             : given.empty() ? fmt("The answer: {}", question.answer)
                             : fmt("You said {}. The answer: {}", given, question.answer),
             right || given.empty() ? colors().accent : colors().warning, Font::strong);
  draw_prose("explanation", question.explanation, colors().text);
}

void draw_score(const LessonPlayer& player) {
  int tried = 0;
  int right = 0;
  for (size_t step = 0; step < player.lesson().steps.size(); ++step) {
    tried += player.answer_to(step).value_or("").empty() ? 0 : 1;
    right += player.is_right(step) ? 1 : 0;
  }
  ImGui::Dummy(dp(0, 2));
  draw_prose("score", tried == 0 ? "That is the end." : fmt("That is the end. You predicted {} of {}.", right, tried),
             colors().faint);
}

const BuiltInLesson* lesson_after(const Lesson& lesson) {
  const std::span<const BuiltInLesson> all = built_in_lessons();
  const auto own = std::ranges::find(all, lesson.title, &BuiltInLesson::title);
  return own != all.end() && own + 1 != all.end() ? &own[1] : nullptr;
}

class LessonPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const LessonPlayer& player = session.get<LessonPlayer>();
    const Moment moment{&player.step(), player.is_waiting_for_answer()};
    const bool is_new = std::exchange(moment_, moment) != moment;
    if (is_new) typed_.clear();
    if (is_new || session.get<DiagramView>().choices.typed.source != tried_) objection_.clear();
    draw_prose("lesson", player.lesson().title, colors().text, Font::title);
    draw_progress(player);
    ImGui::BeginChild("words", {0, -ImGui::GetFrameHeightWithSpacing() - dp(4)}, 0, ImGuiWindowFlags_NoBackground);
    draw_prose("lesson text", player.step().text, colors().text);
    const std::optional<std::string> given = player.step().question ? draw_question(player, is_new) : std::nullopt;
    if (player.is_waiting_for_answer() && player.step().question->task) draw_task(session);
    if (player.is_at_end()) draw_score(player);
    // What is new is at the bottom, unless the whole step is.
    if (is_new) ImGui::SetScrollY(player.answer_to(player.step_number()) ? ImGui::GetCursorPosY() : 0);
    ImGui::EndChild();
    if (given) session.get<LessonPlayer>().answer(*given);
    ImGui::Dummy(dp(0, 0));
    draw_buttons(session);
  }

 private:
  using Moment = std::pair<const Lesson::Step*, bool>;

  std::optional<std::string> draw_question(const LessonPlayer& player, bool is_new) {
    const Lesson::Question& question = *player.step().question;
    ImGui::Dummy(dp(0, 2));
    draw_prose("question", question.text, colors().text, Font::strong);
    std::optional<std::string> given;
    if (!player.is_waiting_for_answer()) {
      draw_verdict(player);
    } else if (question.choices.empty() && !question.task) {
      ImGui::SetNextItemWidth(-dp(76));
      if (is_new) ImGui::SetKeyboardFocusHere();
      bool is_done = text_field("Prediction", typed_, "Your prediction", Font::number);
      ImGui::SameLine();
      is_done |= button("Check", "Compare your prediction with what happens.", "Enter", Emphasis::primary, -FLT_MIN);
      if (is_done && !trimmed(typed_).empty()) given = trimmed(typed_);
    } else {
      for (int i = 0; i < std::ssize(question.choices); ++i) {
        if (choice_button(i, question.choices[i])) given = question.choices[i];
      }
    }
    return given;
  }

  void draw_task(Session& session) {
    if (button("Check my index",
               "Change the code above the diagram, then have it checked for every warp and iteration.", {},
               Emphasis::primary, -FLT_MIN)) {
      tried_ = session.get<DiagramView>().choices.typed.source;
      objection_ = session.get<LessonPlayer>().try_task();
      wants_scroll_ = 2;
    }
    if (objection_.empty()) return;
    draw_prose("objection", "Not yet. " + objection_, colors().warning, Font::strong);
    if (wants_scroll_ == 1) ImGui::SetScrollHereY(1);
    wants_scroll_ = std::max(wants_scroll_ - 1, 0);
  }

  static void draw_buttons(Session& session) {
    action_icon(session, "Leave the lesson", Icon::close);
    if (!session.get<LessonPlayer>().is_active()) return;
    ImGui::SameLine(0, dp(2));
    action_icon(session, "Reset the step", Icon::undo);
    ImGui::SameLine();
    action_button(session, "Back", nullptr, dp(58));
    ImGui::SameLine();
    const LessonPlayer& player = session.get<LessonPlayer>();
    if (!player.is_at_end()) {
      const bool waits = player.is_waiting_for_answer();
      action_button(session, "Forward", waits ? "Show me" : "Next", -FLT_MIN, !waits);
    } else if (const BuiltInLesson* next = lesson_after(player.lesson())) {
      if (button("Next lesson", next->title, {}, Emphasis::primary, -FLT_MIN)) start_lesson(session, next->name);
    } else {
      action_button(session, "Lessons…", nullptr, -FLT_MIN, true);
    }
  }

  Moment moment_;
  std::string typed_;
  std::string tried_;  // The index that `objection_` is about.
  std::string objection_;
  int wants_scroll_ = 0;  // In frames, since the pane must first have grown.
};

}  // namespace

std::unique_ptr<Panel> make_lesson_panel() { return std::make_unique<LessonPanel>(); }

}  // namespace tensorloupe::ui
