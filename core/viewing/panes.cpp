#include "core/viewing/panes.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/document/json_fields.h"

namespace tensorloupe {

Panes::Panes(TensorCache& cache, Queues& queues) : cache_(cache), queues_(queues) { add(); }

Pane& Panes::add() { return *panes_.emplace_back(std::make_unique<Pane>(cache_, queues_, ++last_number_)); }

void Panes::set_focus(size_t place) {
  if (place != focus_ && focus_ < count()) focused().diff_view.follow(focused().viewer, std::nullopt, {});
  focus_ = place;
  const ViewState& state = focused().viewer.state();
  if (state.tensor) state.tensor.document->adopt_view(state.tensor.index(), state.view);
  led_.emplace(focused().viewer.scene(), state.camera.pose());
}

void Panes::split(const TensorHandle& tensor) {
  if (count() == kMost) fail("There is room for {} panes.", kMost);
  Viewer& viewer = add().viewer;
  viewer.set_display(focused().viewer.display());
  viewer.show(tensor);
  if (links_cameras_) viewer.camera().set_pose(focused().viewer.camera().pose());
  set_focus(count() - 1);
}

void Panes::close(size_t place) {
  if (count() == 1) return;
  panes_.erase(panes_.begin() + static_cast<int64_t>(place));
  focus_ = std::min(focus_ - (place < focus_ ? 1 : 0), count() - 1);
  set_focus(focus_);
}

void Panes::turn_to(const TensorHandle& tensor, const View& view) {
  const auto match = [&](size_t place) {
    const ViewState& state = at(place).viewer.state();
    return state.tensor != tensor ? 0 : state.view == view ? 2 : 1;
  };
  for (size_t place = 0; place < count(); ++place) {
    if (match(place) > match(focus_)) set_focus(place);
  }
}

void Panes::catch_up() {
  for (size_t place = 0; place < count(); ++place) at(place).viewer.catch_up(place == focus_);
}

void Panes::hand_over(const std::shared_ptr<Document>& old, const std::shared_ptr<Document>& next) {
  for (size_t place = count(); place-- > 0;) {
    Viewer& viewer = at(place).viewer;
    if (viewer.tensor().document != old) continue;
    if (!next) close(place);
    if (next && place != focus_) viewer.show(namesake_in(next, viewer.tensor()), true);
  }
}

// The widest scale that has a middle, if any has, stretched over all the others.
std::optional<Coloring> Panes::common_coloring() const {
  std::vector<Coloring> own;
  for (const auto& pane : panes_) {
    if (pane->viewer.state().coloring) own.push_back(*pane->viewer.state().coloring);
  }
  const ViewState& leader = focused().viewer.state();
  if (own.empty() || leader.hold != ViewState::Hold::none || leader.display.range.mode == RangeRule::Mode::manual)
    return leader.coloring;
  Coloring common = std::ranges::max(
      own, {}, [](const Coloring& each) { return std::pair(each.scale.centred, each.scale.high - each.scale.low); });
  ColorScale& scale = common.scale;
  for (const Coloring& each : own) {
    scale.low = std::min(scale.low, each.scale.low);
    scale.high = std::max(scale.high, each.scale.high);
    common.whole_numbers = common.whole_numbers && each.whole_numbers;
  }
  scale.quiet = 0;
  common.colormap = &choose_colormap(leader.display, scale.low < 0 && scale.high > 0);
  scale.centred = scale.low < 0 && scale.high > 0 && common.colormap->diverging;
  return common;
}

void Panes::follow_links() {
  const Viewer& leader = focused().viewer;
  const std::pair now(leader.scene(), leader.camera().pose());
  const auto before = std::exchange(led_, now);
  // Another tensor in the pane takes up where the others are. Only a move by the user moves them.
  const bool is_new_scene = before && before->first != now.first;
  const bool has_moved = !before || (!is_new_scene && before->second != now.second);
  shared_ = links_ranges && count() > 1 ? common_coloring() : std::nullopt;
  for (const auto& pane : panes_) {
    Viewer& viewer = pane->viewer;
    viewer.share_coloring(shared_);
    if (&viewer == &leader) continue;
    if (DisplaySettings display = viewer.display();
        std::exchange(display.dark_background, leader.display().dark_background) != leader.display().dark_background)
      viewer.set_display(display);
    if (links_cameras_ && (has_moved || (is_new_scene && !now.second.is_fitted))) viewer.camera().set_pose(now.second);
    if (links_cameras_ && is_new_scene && now.second.is_fitted)
      focused().viewer.camera().set_pose(viewer.camera().pose());
  }
}

void Panes::record(SavedWorkspace& workspace) const {
  Json& screen = workspace.screen;
  for (const auto& pane : panes_) {
    Json record = view_record(pane->viewer.state());
    record["document"] =
        std::ranges::find(workspace.documents, pane->viewer.tensor().document) - workspace.documents.begin();
    screen["panes"].push_back(std::move(record));
  }
  screen.update({{"focus", focus_}, {"link_cameras", links_cameras_}, {"link_ranges", links_ranges}});
}

void Panes::restore(const SavedWorkspace& workspace) {
  std::vector<ViewState> states;
  size_t focus = 0;
  const Json records = workspace.screen.value("panes", Json::array());
  for (size_t place = 0; place < std::min(records.size(), kMost); ++place) {
    const std::shared_ptr<Document> document = document_numbered(workspace, field(records.at(place), "document"));
    if (!document) continue;
    if (workspace.screen.value("focus", size_t{0}) == place) focus = states.size();
    states.push_back(view_from(records.at(place), document, focused().viewer.display().dark_background));
  }
  if (states.empty()) return;
  JsonFields::reading(workspace.screen)("link_cameras", links_cameras_)("link_ranges", links_ranges);
  panes_.clear();
  for (ViewState& state : states) add().viewer.restore(std::move(state));
  set_focus(focus_ = focus);
}

}  // namespace tensorloupe
