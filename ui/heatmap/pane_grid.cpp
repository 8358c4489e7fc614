#include <algorithm>
#include <map>

#include "ui/heatmap/heatmap_panel.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

struct Box {
  ImVec2 corner;
  ImVec2 size;
};

// Two lie side by side, unless the room is tall. A third takes all of the second row.
Box box_of(size_t place, size_t count, Box all) {
  const float columns = count == 2 && all.size.y > 1.1F * all.size.x ? 1 : count == 3 && place == 2 ? 1 : 2;
  const float rows = count == 2 ? 3 - columns : 2;
  const ImVec2 size(std::floor(all.size.x / columns), std::floor(all.size.y / rows));
  const size_t across = rows == 2 && count == 2 ? 1 : 2;
  const size_t row = place / across;
  return {all.corner + size * ImVec2(static_cast<float>(place % across), static_cast<float>(row)), size - dp(4, 4)};
}

// Returns whether it is to close.
bool draw_pane_title(Stage& stage) {
  const TensorHandle& tensor = stage.viewer.tensor();
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const float height = ImGui::GetFrameHeight();
  const float room = std::max(ImGui::GetContentRegionAvail().x - height, 1.0F);
  if (ImGui::InvisibleButton("title", {room, height})) stage.session.panes.set_focus(stage.pane);
  log_item(fmt("pane {}", stage.pane + 1));
  const std::string name = tensor ? tensor.name() + stage.viewer.state().view.text() : "";
  const std::string owner =
      stage.session.workspace.documents().size() > 1 && tensor.document ? tensor.document->title() : "";
  tooltip(fmt("{}\n{}", printable(name), printable(owner)), key_for("Next pane"));
  const std::string shown_owner =
      elided(owner, std::max(room * 0.4F, room - text_size(name, Font::strong).x - dp(12)), Font::small);
  draw_text(corner + ImVec2(room, height / 2), {1, 0.5F}, shown_owner, colors().faint, Font::small);
  draw_text(corner + ImVec2(0, height / 2), {0, 0.5F},
            elided(name, room - text_size(shown_owner, Font::small).x - dp(10), Font::strong),
            stage.has_focus() ? colors().accent : colors().text, Font::strong);
  log_text(fmt("pane {}", stage.pane + 1), name);
  ImGui::SameLine(0, 0);
  return icon_button("Close this pane", Icon::close, "Close this pane.", key_for("Close pane"));
}

class PaneGrid final : public Panel {
 public:
  void draw(Session& session) override {
    Panes& panes = session.panes;
    std::map<uint64_t, std::unique_ptr<Heatmap>> kept;
    for (size_t place = 0; place < panes.count(); ++place) {
      std::unique_ptr<Heatmap>& heatmap = heatmaps_[panes.at(place).number];
      kept[panes.at(place).number] = heatmap ? std::move(heatmap) : make_heatmap();
    }
    heatmaps_ = std::move(kept);
    const Box all{ImGui::GetCursorScreenPos(), ImGui::GetContentRegionAvail() + dp(4, 10)};
    std::optional<size_t> closed;
    // The pane in focus goes first, so that the others follow it in the same frame.
    const size_t first = panes.focus();
    for (size_t drawn = 0; drawn < panes.count(); ++drawn) {
      Stage stage(session, (first + drawn) % panes.count());
      if (panes.count() == 1) {
        heatmap_of(stage).draw(stage);
      } else if (draw_boxed(stage, box_of(stage.pane, panes.count(), all))) {
        closed = stage.pane;
      }
      if (drawn == 0) panes.follow_links();
    }
    // The others' colours, or another pane's move, show from the next frame on.
    if (panes.focus() != first || closed || panes.has_stale_links()) session.frame.busy = true;
    const auto wants_menu = [](const auto& entry) { return std::exchange(entry.second->wants_menu, false); };
    draw_context_menu(session, Action::kOnPicture, std::ranges::any_of(heatmaps_, wants_menu));
    if (closed) panes.close(*closed);
  }

 private:
  Heatmap& heatmap_of(const Stage& stage) { return *heatmaps_.at(stage.session.panes.at(stage.pane).number); }

  bool draw_boxed(Stage& stage, Box box) {
    ImGui::SetCursorScreenPos(box.corner);
    ImGui::PushStyleColor(ImGuiCol_Border, stage.has_focus() ? colors().accent : colors().line);
    ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, dp(8, 9));
    ImGui::PushStyleVar(ImGuiStyleVar_ChildBorderSize, dp(1));
    ImGui::PushStyleVar(ImGuiStyleVar_ChildRounding, dp(5));
    ImGui::BeginChild(fmt("pane {}", stage.pane).c_str(), {std::max(box.size.x, 1.0F), std::max(box.size.y, 1.0F)},
                      ImGuiChildFlags_Borders, ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse);
    ImGui::PopStyleVar(3);
    ImGui::PopStyleColor();
    const bool closes = draw_pane_title(stage);
    if (stage.viewer.tensor()) heatmap_of(stage).draw(stage);
    ImGui::Dummy({0, 0});
    ImGui::EndChild();
    return closes;
  }

  std::map<uint64_t, std::unique_ptr<Heatmap>> heatmaps_;  // By the pane's number.
};

}  // namespace

std::unique_ptr<Panel> make_pane_grid() { return std::make_unique<PaneGrid>(); }

}  // namespace tensorloupe::ui
