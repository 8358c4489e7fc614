#include "ui/panels/timeline_grid.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/analysis/roles.h"
#include "ui/kit/tile_grid.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

// The part of each step's name that tells it from the others: 500, of checkpoint-500.
std::string short_name(std::span<const Step> steps, size_t step) {
  const std::string name = steps[step].path.filename().string();
  constexpr const char* kDigits = "0123456789";
  const std::string other = steps[step == 0 ? std::min<size_t>(1, steps.size() - 1) : 0].path.filename().string();
  size_t start = std::ranges::mismatch(name, other).in1 - name.begin();
  while (start > 0 && std::string_view(kDigits).find(name[start - 1]) != std::string_view::npos) --start;
  start = name.find_first_of(kDigits, start);
  if (start == std::string::npos) return steps.size() == 1 ? name : steps[step].path.stem().string();
  const std::string digits = name.substr(start, name.find_first_not_of(kDigits, start) - start);
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size() - 1));
}

std::string describe(const Track& track, const Step& at, size_t step) {
  const StepValues& values = *track.steps[step];
  std::string text = fmt("{} at {}\nRMS {}, peak {}", printable(track.name), printable(at.path.filename().string()),
                         short_real(values.rms), short_real(values.peak));
  if (values.change) text += values.moved ? ", changed by " + percent_text(*values.change) : ", did not move";
  if (values.nonfinite > 0) text += fmt("\n{} NaN or infinite", with_commas(values.nonfinite));
  if (track.blow_up == step) text += fmt("\nIt begins to blow up here, {}-fold in all.", short_real(track.growth, 3));
  return text;
}

}  // namespace

void select_in_run(Session& session, std::string_view name) {
  const std::vector<NamedTensor>& tensors = session.run.document()->file().tensors;
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found != tensors.end())
    session.workspace.select({session.run.document(), static_cast<size_t>(found - tensors.begin())});
}

void TimelineGrid::group_rows(const RunHistory& history) {
  if (const std::pair wanted(history.version(), lists_tensors); std::exchange(grouped_for_, wanted) == wanted) return;
  rows_.clear();
  std::map<std::string, size_t> numbers;
  for (const Track& track : history.tracks()) {
    const auto* first = *std::ranges::find_if(track.steps, [](const StepValues* values) { return values != nullptr; });
    const std::string name = lists_tensors         ? track.name
                             : first->is_auxiliary ? "training state"
                                                   : LayerName(track.name).group;
    const auto [entry, is_new] = numbers.try_emplace(name, rows_.size());
    if (is_new) rows_.push_back({name, {}});
    rows_[entry->second].tracks.push_back(&track);
  }
}

double TimelineGrid::amount(const Track& track, size_t step) const {
  const StepValues& values = *track.steps[step];
  if (shows == Shows::change) return values.change.value_or(0);
  // A bias that grows from zero towards that size is no news.
  const StepValues* first = *std::ranges::find_if(track.steps, [](const StepValues* at) { return at != nullptr; });
  if (values.is_auxiliary || track.start == 0 || (first->rms < track.start && values.rms < track.start)) return 1;
  return values.rms / track.start;
}

const Track* TimelineGrid::worst_of(const Row& row, size_t step) const {
  const auto badness = [&](const Track* track) {
    if (track->steps[step] == nullptr) return std::tuple(false, false, false, false, 0.0);
    return std::tuple(true, track->first_nonfinite == step, track->steps[step]->nonfinite > 0, track->blow_up == step,
                      amount(*track, step));
  };
  const Track* worst = std::ranges::max(row.tracks, {}, badness);
  return worst->steps[step] != nullptr ? worst : nullptr;
}

const Colormap& TimelineGrid::colormap(const Session& session) const {
  return choose_colormap({.dark_background = session.viewer.display().dark_background}, shows == Shows::growth);
}

void TimelineGrid::draw_legend(const Session& session) const {
  shows == Shows::growth ? draw_tile_legend(colormap(session), "÷10", "×10")
                         : draw_tile_legend(colormap(session), "0.01%", "100%");
}

void TimelineGrid::draw(Session& session) {
  const RunHistory& history = session.run.history();
  const std::vector<Step>& steps = history.steps();
  group_rows(history);
  const TensorHandle& current = session.workspace.current();
  const auto tiles = [&](size_t row) {
    const bool has_current = current && std::ranges::count(rows_[row].tracks, current.name(), &Track::name) > 0;
    std::vector<Tile> line;
    for (size_t step = 0; step < steps.size(); ++step) {
      const Track* track = worst_of(rows_[row], step);
      if (track == nullptr) continue;
      const double size = amount(*track, step);
      const ImU32 color = track->steps[step]->nonfinite > 0 ? to_imgui(kNanColor)
                          : shows == Shows::change && size == 0
                              ? colors().control
                              : color_along(colormap(session), shows == Shows::growth ? 0.5 + std::log10(size) / 2
                                                                                      : 1 + std::log10(size) / 4);
      const bool begins = track->first_nonfinite == step || track->blow_up == step;
      line.push_back({step, color, begins ? colors().text : 0, has_current && step == session.run.step()});
    }
    return line;
  };
  const TileGrid grid{rows_.size(),
                      steps.size(),
                      [&](size_t row) { return rows_[row].name; },
                      [&](size_t step) { return short_name(steps, step); },
                      tiles,
                      [&](TilePlace place) {
                        return describe(*worst_of(rows_[place.row], place.column), steps[place.column], place.column);
                      },
                      session.run.step()};
  const std::optional<TilePlace> place = grid.draw("step");
  if (!place) return;
  select_in_run(session, worst_of(rows_[place->row], place->column)->name);
  session.run.go_to(place->column);
}

}  // namespace tensorloupe::ui
