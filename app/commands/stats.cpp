#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/pass_runner.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct StatsArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    declare_part(command);
    declare_json(command);
  }
};

Json stats_json(const std::string& name, const Statistics& s) {
  const auto if_finite = [&](const Json& number) { return s.finite() > 0 ? number : Json(); };
  return {{"name", name},
          {"count", s.count},
          {"min", if_finite(exact_number(s.min))},
          {"max", if_finite(exact_number(s.max))},
          {"mean", if_finite(s.mean)},
          {"std", if_finite(s.deviation)},
          {"nan", s.nan},
          {"inf", s.infinite},
          {"zeros", s.zeros}};
}

std::vector<std::string> stats_row(const std::string& name, const Statistics& s) {
  const auto if_finite = [&](const std::string& text) { return s.finite() > 0 ? text : "-"; };
  return {printable(name),
          with_commas(s.count),
          if_finite(to_text(s.min)),
          if_finite(to_text(s.max)),
          if_finite(short_real(s.mean, 6)),
          if_finite(short_real(s.deviation, 6)),
          with_commas(s.nan),
          with_commas(s.infinite),
          with_commas(s.zeros)};
}

void run_stats(const StatsArguments& arguments) {
  const TensorFile file = open_for_values(arguments);
  TensorCache cache = single_pass_cache(arguments, Effort::of(file, Effort::kReading));
  std::vector<Statistics> all(file.tensors.size());
  with_progress("Reading", [&] {
    run_pass(
        cache, all.size(), [&](size_t index) { return &file.tensors[index].tensor; },
        [&](size_t index, PassLoaders& loaders) {
          all[index] = compute_statistics(loaders.front().load_once(file.tensors[index].tensor));
        });
  });
  Json tensors = Json::array();
  std::vector<std::vector<std::string>> rows{{"name", "count", "min", "max", "mean", "std", "nan", "inf", "zeros"}};
  for (size_t index = 0; index < all.size(); ++index) {
    if (arguments.json) tensors.push_back(stats_json(file.tensors[index].name, all[index]));
    if (!arguments.json) rows.push_back(stats_row(file.tensors[index].name, all[index]));
  }
  arguments.json ? print_json({{"tensors", tensors}}, {&file}) : print_table(rows, 1);
}

}  // namespace

Command stats_command() {
  return command_of(
      {"stats",
       "Exact statistics over the finite values",
       {{"Every tensor", "model.safetensors"}, {"One row", "model.safetensors --tensor wpe.weight --view '[0]'"}}},
      run_stats);
}

}  // namespace tensorloupe::app
