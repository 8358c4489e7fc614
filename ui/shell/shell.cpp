#include "ui/shell/shell.h"

#include <imgui_internal.h>

#include <algorithm>
#include <ranges>

#include "core/document/recovery.h"
#include "core/runs/training_run.h"
#include "ui/features/inspect/inspect.h"
#include "ui/features/learn/learn.h"
#include "ui/heatmap/heatmap_panel.h"
#include "ui/kit/widgets.h"
#include "ui/shell/drawer.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

// Long enough for a GPU to answer within the frame that asked; short enough not to feel.
constexpr std::chrono::milliseconds kGrace{8};
constexpr ImGuiWindowFlags kNoScrolling = ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse;

template <class Content>
void pane(const char* name, ImVec2 size, ImU32 background, ImGuiWindowFlags flags, Content content) {
  ImGui::PushStyleColor(ImGuiCol_ChildBg, background);
  const bool visible = ImGui::BeginChild(name, size, ImGuiChildFlags_AlwaysUseWindowPadding, flags);
  ImGui::PopStyleColor();
  if (visible) content();
  ImGui::EndChild();
}

// `direction` is 1 if dragging right widens the pane.
void splitter(const char* name, float& design_width, float shown_width, float direction, float height) {
  ImGui::SameLine(0, 0);
  ImGui::InvisibleButton(name, {dp(5), height});
  log_item(name);
  const bool lit = ImGui::IsItemHovered() || ImGui::IsItemActive();
  if (lit) ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeEW);
  if (ImGui::IsItemActive()) {
    design_width =
        std::max(190.0F, (shown_width + direction * ImGui::GetIO().MouseDelta.x) / ImGui::GetStyle().FontScaleDpi);
  }
  const float x = direction > 0 ? ImGui::GetItemRectMin().x : ImGui::GetItemRectMax().x - dp(1);
  ImGui::GetWindowDrawList()->AddRectFilled({x, ImGui::GetItemRectMin().y}, {x + dp(1), ImGui::GetItemRectMax().y},
                                            lit ? colors().accent : colors().line);
  ImGui::SameLine(0, 0);
}

void drawer_splitter(bool can_move, float& share, ImVec2 size) {
  ImGui::InvisibleButton("drawer edge", {size.x, dp(5)});
  log_item("drawer edge");
  const bool lit = can_move && (ImGui::IsItemHovered() || ImGui::IsItemActive());
  if (lit) ImGui::SetMouseCursor(ImGuiMouseCursor_ResizeNS);
  if (can_move && ImGui::IsItemActive()) share = std::clamp(share - ImGui::GetIO().MouseDelta.y / size.y, 0.1F, 0.75F);
  ImGui::GetWindowDrawList()->AddRectFilled({ImGui::GetItemRectMin().x, ImGui::GetItemRectMax().y - dp(1)},
                                            ImGui::GetItemRectMax(), lit ? colors().accent : colors().line);
}

// ImGui does this only with keyboard navigation on, which would take our keys.
void close_menu_on_escape() {
  const ImVector<ImGuiPopupData>& open = ImGui::GetCurrentContext()->OpenPopupStack;
  if (open.empty() || !ImGui::IsKeyPressed(ImGuiKey_Escape, false)) return;
  if (open.back().Window != ImGui::GetTopMostPopupModal()) ImGui::ClosePopupToLevel(open.Size - 1, true);
}

void section_header(const char* title, bool& open) {
  const ListRow row = list_row(-1, dp(24), false);
  log_item(std::string(title) + " section");
  if (row.clicked) open = !open;
  draw_text({row.min.x, row.middle()}, {0, 0.5F}, title, colors().text, Font::strong);
  draw_icon(open ? Icon::expanded : Icon::collapsed, {row.max.x - dp(7), row.middle()}, dp(14), colors().faint);
}

}  // namespace

Shell::Shell()
    : tree_(make_tree_panel()),
      toolbar_(make_toolbar()),
      heatmap_(make_pane_grid()),
      welcome_(make_welcome_panel()),
      drawer_(std::make_unique<DrawerPanel>()),
      lesson_(make_lesson_panel()) {
  for (const Section& section : all_sections()) sections_.push_back({section.title, section.make()});
}

// A filter is for the files that it was typed for.
void Shell::drop_stale_filter(Session& session) {
  std::vector<std::string> open;
  for (const std::shared_ptr<Document>& document : session.workspace.documents()) {
    open.push_back(std::to_string(document->lineage()));
    if (!document->path().empty()) open.push_back(document->path().string());
  }
  if (std::exchange(filter_, session.filter) != session.filter) filtered_ = open;
  if (std::ranges::find_first_of(open, filtered_) == open.end()) session.filter.clear();
}

void Shell::draw(Session& session) {
  session.jobs.poll();
  const bool has_popup = ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopup);
  if (!has_popup) session.menu_subject.reset();
  // Those that bring new documents come late in the list, and the others must see them in this frame.
  for (const Feature& feature : all_features() | std::views::reverse) {
    const bool holds_still = dialog_ || session.requests.dialog || session.menu_subject;
    if (feature.begin_frame != nullptr) session.jobs.attempt([&] { feature.begin_frame(session, holds_still); });
  }
  drop_stale_filter(session);
  // Before the notes are cleared: keys act on what the last frame showed.
  if (!dialog_ && !has_popup && !take_lesson_key(session)) perform_pressed_keys(session);
  draw_menu_bar(session);
  session.frame = {.deadline = Clock::now() + kGrace,
                   .busy = !session.jobs.running().empty() || (session.get<TrainingRun>().is_busy() && !dialog_) ||
                           session.get<Recovery>().is_busy(),
                   .hovered_before = session.frame.hovered};

  const ImGuiViewport& viewport = *ImGui::GetMainViewport();
  ImGui::SetNextWindowPos(viewport.WorkPos);
  ImGui::SetNextWindowSize(viewport.WorkSize);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {0, 0});
  ImGui::PushStyleVar(ImGuiStyleVar_WindowBorderSize, 0);
  ImGui::Begin("shell", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoBackground |
                   ImGuiWindowFlags_NoBringToFrontOnFocus | kNoScrolling);
  ImGui::PopStyleVar(2);
  const float status_height = session.preferences.is_presenting ? 0 : dp(28);
  draw_panes(session, viewport.WorkSize.y - status_height);
  ImGui::SetCursorPos({0, viewport.WorkSize.y - status_height});
  if (status_height > 0)
    pane("status", {0, status_height}, colors().panel, kNoScrolling, [&] { draw_status_bar(session); });
  ImGui::End();

  draw_dialog(session);
  close_menu_on_escape();
  draw_notices(session);
  session.cache.trim();
}

void Shell::draw_panes(Session& session, float height) {
  if (session.workspace.documents().empty()) {
    follow_counterpart(session);
    session.get<DiagramView>().rest();
    pane("welcome", {0, height}, 0, 0, [&] { welcome_->draw(session); });
    return;
  }
  const float total = ImGui::GetContentRegionAvail().x;
  const bool is_presenting = session.preferences.is_presenting;
  const bool has_lesson = session.get<LessonPlayer>().is_active();
  // The heatmap comes first. F3 still brings the inspector back.
  if (const bool narrow = total < dp(1040); !is_presenting && std::exchange(narrow_, narrow) != narrow)
    session.preferences.show_inspector = !narrow;
  const auto side_width = [&](bool shown, float design_width) {
    return shown ? std::floor(std::min(dp(design_width), total * 0.33F)) : 0;
  };
  float& left_width = has_lesson ? lesson_width_ : session.preferences.tree_width;
  const float left = side_width(has_lesson || (session.preferences.show_tree && !is_presenting), left_width);
  // In a lesson, the inspector would give the answers away.
  const float right = side_width(session.preferences.show_inspector && !is_presenting && !has_lesson,
                                 session.preferences.inspector_width);
  const float middle = total - left - right - dp(5) * (static_cast<float>(left > 0) + static_cast<float>(right > 0));

  // The side panes go first, so that the heatmap shows this frame's changes.
  if (left > 0) {
    pane("tree", {left, height}, colors().panel, kNoScrolling, [&] { (has_lesson ? lesson_ : tree_)->draw(session); });
    splitter("tree edge", left_width, left, 1, height);
  }
  const ImVec2 middle_corner = ImGui::GetCursorPos();
  if (right > 0) {
    ImGui::Dummy({middle, height});
    splitter("inspector edge", session.preferences.inspector_width, right, -1, height);
    pane("inspector", {right, height}, colors().panel, 0, [&] { draw_inspector(session); });
  }
  draw_middle(session, middle_corner, {middle, height});
}

void Shell::draw_middle(Session& session, ImVec2 corner, ImVec2 size) {
  const bool is_open = !session.preferences.tab.empty();
  const bool is_brief = drawer_->is_brief(session);
  const bool has_diagram = session.preferences.tab == kMemoryTab && session.viewer().tensor();
  const bool has_heatmap = !diagram_replaces_heatmap(session);
  if (!has_diagram) session.get<DiagramView>().rest();
  float& share = has_diagram ? memory_share_ : session.preferences.drawer_share;
  float below = !is_open ? DrawerPanel::closed_height() : std::floor(is_brief ? dp(118) : size.y * share);
  if (!has_heatmap) below = size.y - std::min(std::max(toolbar_height_, dp(40)), size.y / 2);
  if (!session.viewer().tensor()) below = std::floor(size.y * 0.85F);
  ImGui::SetCursorPos(corner + ImVec2(0, size.y - below));
  pane("drawer", {size.x, below}, colors().panel, kNoScrolling, [&] { drawer_->draw(session); });
  follow_counterpart(session);
  session.frame.notice_floor = is_brief || !is_open ? below : 0;
  ImGui::SetCursorPos(corner + ImVec2(0, size.y - below - dp(5)));
  drawer_splitter(is_open && !is_brief && has_heatmap, share, size);
  ImGui::SetCursorPos(corner);
  pane("middle", {size.x, size.y - below - dp(5)}, 0, kNoScrolling, [&] {
    if (!session.viewer().tensor()) {
      draw_text(ImGui::GetWindowPos() + ImGui::GetWindowSize() / 2, {0.5F, 0.5F}, "This file has no tensors.",
                colors().faint, Font::label);
      return;
    }
    toolbar_->draw(session);
    toolbar_height_ = std::floor(ImGui::GetCursorPosY() + dp(8));
    follow_counterpart(session);
    if (has_heatmap) heatmap_->draw(session);
  });
}

void Shell::draw_inspector(Session& session) {
  if (!session.viewer().tensor()) return;
  for (OpenSection& section : sections_) {
    ImGui::PushID(section.title);
    if (&section != &sections_.front()) {
      ImGui::Dummy({0, 0});
      ImGui::Separator();
    }
    section_header(section.title, section.open);
    if (section.open) section.panel->draw(session);
    ImGui::PopID();
  }
}

void Shell::draw_dialog(Session& session) {
  closed_dialog_.reset();
  if (!dialog_ && session.requests.dialog) {
    dialog_ = std::move(session.requests.dialog);
    ImGui::OpenPopup("dialog");
  }
  if (!dialog_) return;
  const ImVec2 screen = ImGui::GetMainViewport()->Size;
  const float width = std::min(dp(dialog_->width), screen.x - dp(24));
  ImGui::SetNextWindowPos({screen.x / 2, std::floor(screen.y * 0.09F)}, ImGuiCond_Always, {0.5F, 0});
  ImGui::SetNextWindowSizeConstraints({width, 0}, {width, screen.y * 0.89F});
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, dp(20, 16));
  const bool open = ImGui::BeginPopupModal(
      "dialog", nullptr, ImGuiWindowFlags_NoTitleBar | ImGuiWindowFlags_AlwaysAutoResize | ImGuiWindowFlags_NoMove);
  ImGui::PopStyleVar();
  if (open) {
    log_text("dialog", dialog_->title);
    label_text(dialog_->title, colors().text, Font::title);
    ImGui::Dummy(dp(0, 2));
    const bool has_dropdown = ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopupId);
    dialog_->draw(session);
    if (session.requests.dialog || (!has_dropdown && ImGui::IsKeyPressed(ImGuiKey_Escape, false)))
      dialog_->finished = true;
    if (dialog_->finished) ImGui::CloseCurrentPopup();
    ImGui::EndPopup();
  }
  if (!open || dialog_->finished) {
    closed_dialog_ = std::move(dialog_);
    session.frame.busy = true;  // What it did shows from the next frame on.
  }
}

}  // namespace tensorloupe::ui
