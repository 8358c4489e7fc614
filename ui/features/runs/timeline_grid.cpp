#include "ui/features/runs/timeline_grid.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/analysis/roles.h"
#include "core/derive/spectrum.h"
#include "ui/features/runs/runs.h"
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

std::optional<double> spectral_figure(const StepValues* values, int figure) {
  return values == nullptr || values->spectral.empty() ? std::nullopt : values->spectral[figure];
}

// 0 if it never has one.
double first_spectral(const Track& track, int figure) {
  const auto first =
      std::ranges::find_if(track.steps, [&](const StepValues* values) { return spectral_figure(values, figure) > 0; });
  return first == track.steps.end() ? 0 : *spectral_figure(*first, figure);
}

std::string describe(const Track& track, const Step& at, size_t step) {
  const StepValues& values = *track.steps[step];
  std::string text = fmt("{} at {}\nRMS {}, peak {}", printable(track.name), printable(at.path.filename().string()),
                         short_real(values.rms), short_real(values.peak));
  if (values.change) text += values.moved ? ", changed by " + percent_text(*values.change) : ", did not move";
  for (size_t i = 0; i < values.spectral.size(); ++i) {
    if (values.spectral[i])
      text += fmt("{}{} {}", i == 0 ? "\n" : ", ", all_spectrum_figures()[i].name, short_real(*values.spectral[i]));
  }
  if (values.nonfinite > 0) text += fmt("\n{} NaN or infinite", with_commas(values.nonfinite));
  if (track.collapse == step) text += "\nIt collapses to zero here.";
  if (track.blow_up == step) text += fmt("\nIt begins to blow up here, {}-fold in all.", short_real(track.growth, 3));
  return text;
}

}  // namespace

void select_in_run(Session& session, std::string_view name) {
  const std::vector<NamedTensor>& tensors = session.get<TrainingRun>().document()->file().tensors;
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found != tensors.end())
    session.workspace.select({session.get<TrainingRun>().document(), static_cast<size_t>(found - tensors.begin())});
}

void TimelineGrid::group_rows(const RunHistory& history) {
  if (const std::tuple wanted(history.version(), lists_tensors, shows, figure);
      std::exchange(grouped_for_, wanted) == wanted)
    return;
  rows_.clear();
  std::map<std::string, size_t> numbers;
  for (const Track& track : history.tracks()) {
    const auto* first = *std::ranges::find_if(track.steps, [](const StepValues* values) { return values != nullptr; });
    if (shows == Shows::spectra && first_spectral(track, figure) == 0) continue;
    const std::string name = lists_tensors         ? track.name
                             : first->is_auxiliary ? "training state"
                                                   : LayerName(track.name).group;
    const auto [entry, is_new] = numbers.try_emplace(name, rows_.size());
    if (is_new) rows_.push_back({name, {}, {}});
    rows_[entry->second].tracks.push_back(&track);
  }
  for (Row& row : rows_) fill_cells(row, history.steps().size());
}

double TimelineGrid::amount(const Track& track, size_t step) const {
  const StepValues& values = *track.steps[step];
  if (shows == Shows::change) return values.change.value_or(0);
  if (shows == Shows::spectra) return spectral_figure(&values, figure).value_or(0) / first_spectral(track, figure);
  // A bias that grows from zero towards that size is no news.
  const StepValues* first = *std::ranges::find_if(track.steps, [](const StepValues* at) { return at != nullptr; });
  if (values.is_auxiliary || track.start == 0 || (first->rms < track.start && values.rms < track.start)) return 1;
  return values.rms / track.start;
}

void TimelineGrid::fill_cells(Row& row, size_t steps) const {
  row.cells.resize(steps);
  size_t first_blow_up = SIZE_MAX;
  size_t first_nonfinite = SIZE_MAX;
  for (const Track* track : row.tracks) {
    first_blow_up = std::min(first_blow_up, track->blow_up.value_or(SIZE_MAX));
    first_nonfinite = std::min(first_nonfinite, track->first_nonfinite.value_or(SIZE_MAX));
  }
  for (size_t step = 0; step < steps; ++step) {
    Cell& cell = row.cells[step];
    cell.begins_trouble = step == first_blow_up || step == first_nonfinite;
    std::tuple<bool, bool, double> worst;
    for (const Track* track : row.tracks) {
      if (track->steps[step] == nullptr) continue;
      if (shows == Shows::spectra) {
        cell.is_broken = cell.is_broken || track->steps[step]->nonfinite > 0;
        if (!spectral_figure(track->steps[step], figure) && track->steps[step]->nonfinite == 0) continue;
        if (cell.worst == nullptr || std::abs(std::log(amount(*track, step))) > std::abs(std::log(cell.amount)))
          std::tie(cell.worst, cell.amount) = std::pair(track, amount(*track, step));
        continue;
      }
      cell.begins_trouble = cell.begins_trouble || track->collapse == step;
      const std::tuple badness(track->steps[step]->nonfinite > 0,
                               (step == first_blow_up && track->blow_up == step) || track->collapse == step,
                               amount(*track, step));
      if (cell.worst == nullptr || badness > worst) std::tie(cell.worst, worst) = std::pair(track, badness);
      cell.is_broken = cell.is_broken || std::get<0>(badness);
      cell.amount = std::max(cell.amount, std::get<2>(badness));
    }
  }
}

const Colormap& TimelineGrid::colormap(const Session& session) const {
  return choose_colormap({.dark_background = session.viewer().display().dark_background}, shows != Shows::change);
}

void TimelineGrid::draw_legend(const Session& session) const {
  if (shows == Shows::spectra) return draw_tile_legend(colormap(session), "÷4", "×4");
  shows == Shows::growth ? draw_tile_legend(colormap(session), "÷100", "×100")
                         : draw_tile_legend(colormap(session), "0.01%", "100%");
}

void TimelineGrid::draw(Session& session) {
  const RunHistory& history = session.get<TrainingRun>().history();
  const std::vector<Step>& steps = history.steps();
  group_rows(history);
  const TensorHandle& current = session.workspace.current();
  const auto tiles = [&](size_t row) {
    const bool has_current = current && std::ranges::count(rows_[row].tracks, current.name(), &Track::name) > 0;
    std::vector<Tile> line;
    for (size_t step = 0; step < steps.size(); ++step) {
      const Cell& cell = rows_[row].cells[step];
      if (cell.worst == nullptr) continue;
      const double place = shows == Shows::spectra ? 0.5 + std::log2(cell.amount) / 4
                                                   : (shows == Shows::growth ? 0.5 : 1) + std::log10(cell.amount) / 4;
      const ImU32 color = cell.is_broken                               ? to_imgui(kNanColor)
                          : shows == Shows::change && cell.amount == 0 ? colors().control
                                                                       : color_along(colormap(session), place);
      line.push_back({step, color, cell.begins_trouble ? colors().text : 0,
                      has_current && step == session.get<TrainingRun>().step()});
    }
    return line;
  };
  const TileGrid grid{rows_.size(),
                      steps.size(),
                      [&](size_t row) { return rows_[row].name; },
                      [&](size_t step) { return short_name(steps, step); },
                      tiles,
                      [&](TilePlace place) {
                        return describe(*rows_[place.row].cells[place.column].worst, steps[place.column], place.column);
                      },
                      session.get<TrainingRun>().step()};
  const std::optional<TilePlace> place = grid.draw("step");
  if (!place) return;
  select_in_run(session, rows_[place->row].cells[place->column].worst->name);
  session.get<TrainingRun>().go_to(place->column);
}

}  // namespace tensorloupe::ui
