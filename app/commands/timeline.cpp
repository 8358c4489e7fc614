#include "core/runs/timeline.h"

#include <algorithm>
#include <ranges>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/finding.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/runs/checkpoints.h"

namespace tensorloupe::app {
namespace {

struct TimelineArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    command.add("PATH", &inputs, "A folder of checkpoints, or several checkpoints in order").required();
    declare_tensors(command);
    command.add("--spectra", &with_spectra, "Also each matrix's stable rank, effective rank and alpha");
    declare_json(command);
  }

  std::vector<std::string> inputs;
  bool with_spectra = false;
};

std::vector<std::filesystem::path> chosen_steps(const std::vector<std::string>& inputs) {
  if (inputs.size() > 1) return {inputs.begin(), inputs.end()};
  std::error_code ignored;
  if (!std::filesystem::is_directory(inputs.front(), ignored))
    fail("{} is not a folder; give a folder of checkpoints, or several in order", in_quotes(inputs.front()));
  std::vector<std::filesystem::path> steps = list_checkpoints(inputs.front());
  if (steps.empty()) fail("{} has no numbered checkpoints, such as step_100.pt", in_quotes(inputs.front()));
  return steps;
}

Json timeline_json(std::span<const Step> steps, std::span<const Track> tracks) {
  Json step_list = Json::array();
  std::map<std::string, Undecoded> by_name;
  for (const Step& step : steps) {
    step_list.push_back(step_json(step));
    for (const Undecoded& weight : step.not_decoded) by_name.emplace(weight.name, weight);
  }
  const auto not_decoded = std::views::values(by_name);
  const auto number = [](std::optional<size_t> step) { return step ? Json(*step) : Json(); };
  Json tensors = Json::array();
  for (const Track& track : tracks) {
    tensors.push_back({{"name", track.name},
                       {"first_nonfinite", number(track.first_nonfinite)},
                       {"blow_up", number(track.blow_up)},
                       {"collapse", number(track.collapse)},
                       {"never_moved", track.never_moved}});
  }
  return {{"steps", step_list},
          {"tensors", tensors},
          {"not_decoded", not_decoded_json(std::vector(not_decoded.begin(), not_decoded.end()))}};
}

void print_trouble(std::span<const Step> steps, std::vector<Track> tracks) {
  const auto name_of = [&](size_t step) { return printable(steps[step].path.filename().string()); };
  std::ranges::stable_sort(tracks, {}, [](const Track& track) { return track.first_trouble().value_or(SIZE_MAX); });
  std::vector<std::vector<std::string>> rows;
  for (const Track& track : tracks) {
    std::vector<std::string> events;
    if (track.blow_up)
      events.push_back(fmt("grows {}-fold from {}", short_real(track.growth, 3), name_of(*track.blow_up)));
    if (track.first_nonfinite) events.push_back("non-finite from " + name_of(*track.first_nonfinite));
    if (track.collapse) events.push_back("collapses to zero at " + name_of(*track.collapse));
    if (track.never_moved) events.emplace_back("never moved");
    if (!events.empty()) rows.push_back({printable(track.name), join(events, "; ")});
  }
  if (rows.empty()) return;
  print("\n");
  print_table(rows, SIZE_MAX);
}

// From the first step that has them to the last.
void print_spectral_changes(std::span<const Track> tracks) {
  std::vector<std::vector<std::string>> rows{{"name", "stable rank", "effective rank", "alpha"}};
  const auto text = [](std::optional<double> value) { return value ? short_real(*value) : "-"; };
  for (const Track& track : tracks) {
    auto measured = track.steps | std::views::filter([](const StepValues* values) {
                      return values != nullptr && !values->spectral.empty();
                    });
    if (measured.empty()) continue;
    std::vector<std::string>& row = rows.emplace_back(1, printable(track.name));
    for (size_t i = 0; i < measured.front()->spectral.size(); ++i)
      row.push_back(fmt("{} → {}", text(measured.front()->spectral[i]), text(measured.back()->spectral[i])));
  }
  print("\n");
  print_table(rows, 1);
}

void run_timeline(const TimelineArguments& arguments) {
  std::vector<std::string> inputs = arguments.inputs;
  for (std::string& input : inputs)
    input = is_address(input) ? in_context(printable(input), [&] { return locate_address(input); }).string() : input;
  const std::vector<std::filesystem::path> paths = chosen_steps(inputs);
  for (const std::filesystem::path& path : paths) {
    if (is_stand_in(path)) announce_fetching(open_tensor_file(path), arguments.tensors);
  }
  TensorCache cache = single_pass_cache(arguments);
  std::vector<Step> steps;
  with_progress("Reading", [&] {
    steps = measure_steps(paths, arguments.open_options(Decode::instead_of_parts), arguments.tensors, cache,
                          arguments.with_spectra);
  });
  if (std::ranges::none_of(steps, [](const Step& step) { return step.problem.empty(); }))
    throw Error(steps.front().problem);
  const std::vector<Track> tracks = tracks_of(steps);
  const std::string passed_over = arguments.inputs.size() == 1 ? passed_over_note(arguments.inputs.front()) : "";
  if (arguments.json) {
    Json report = timeline_json(steps, tracks);
    if (!passed_over.empty()) report["notes"] = Json::array({passed_over});
    return print(dump_json(report) + "\n");
  }
  std::vector<std::vector<std::string>> rows;
  rows.reserve(steps.size());
  for (const Step& step : steps) rows.push_back({printable(step.path.filename().string()), step_summary(step)});
  print_table(rows, SIZE_MAX);
  if (arguments.with_spectra) print_spectral_changes(tracks);
  print_trouble(steps, tracks);
  print(fmt("\n{}{}\n", timeline_summary(steps, tracks, !passed_over.empty()),
            passed_over.empty() ? "" : " " + as_sentence(passed_over)));
}

}  // namespace

Command timeline_command() {
  return command_of({"timeline",
                     "Find where a training run went non-finite or blew up",
                     {{"A folder with step_100.pt, step_200.pt and so on", "checkpoints"}}},
                    run_timeline);
}

}  // namespace tensorloupe::app
