#include <algorithm>
#include <ranges>
#include <set>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/compare/explain.h"
#include "core/analysis/quantize/candidates.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::app {
namespace {

struct QuantArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    command
        .add("--as", &types,
             "f16, bf16, fp8, nf4, int2 to int8, or a ggml type such as q4_0 or mxfp4; several with commas between; by "
             "default the usual ones")
        .such_as(names_in(kBlockTypes, {"f16", "bf16", "fp8", "nf4", "int2", "int3", "int4", "int5", "int6", "int8"}));
    command.add("--size", &size, "Find the mix of those types with the least error that fits, such as 5G");
    command.add("--group", &group, "Values that share a scale; 0 is the whole axis, as for int by default");
    command.add("--axis", &axis, "The axis along which groups run (default -1)");
    command.add("--zero-point", &zero_point, "Integer levels from each group's minimum to its maximum");
    declare_json(command);
  }

  // Each takes the settings that it has. One that none has is refused.
  std::vector<QuantScheme> schemes() const {
    std::vector<QuantScheme> all = types ? std::vector<QuantScheme>() : usual_candidates();
    for (const auto name : types.value_or("") | std::views::split(','))
      all.push_back(QuantScheme::named(trimmed({name.begin(), name.end()})));
    if (all.empty()) fail("--as needs a type");
    std::set<std::string> names;
    std::erase_if(all, [&](const QuantScheme& scheme) { return !names.insert(scheme.name()).second; });
    const bool has_levels = std::ranges::any_of(all, &QuantScheme::has_levels);
    const bool have_blocks = std::ranges::all_of(all, &QuantScheme::has_blocks);
    const bool has_integers = std::ranges::any_of(all, &QuantScheme::integer_bits);
    for (QuantScheme& scheme : all) {
      scheme.has_zero_point = zero_point && (scheme.integer_bits > 0 || !has_integers);
      if (have_blocks || (has_levels ? scheme.has_levels() : !scheme.has_blocks())) {
        if (group) scheme.group = group;
        scheme.axis = static_cast<int>(std::clamp<int64_t>(axis.value_or(scheme.axis), INT32_MIN, INT32_MAX));
      }
      scheme.check();
    }
    return all;
  }

  std::optional<std::string> types, size;
  std::optional<int64_t> group, axis;
  bool zero_point = false;
};

Json outcome_json(const QuantCandidates& candidates, const QuantOutcome& outcome) {
  return {{"bytes", std::llround(outcome.bytes)},
          {"bits", candidates.bits_per_value(outcome)},
          {"rel_error", outcome.error}};
}

Json candidate_json(const TensorFile& file, const QuantCandidates& candidates, size_t scheme) {
  Json tensors = Json::array();
  Json skipped = Json::array();
  for (const auto& [index, sums, reason] : candidates.reports(scheme)) {
    const NamedTensor& named = file.tensors[index];
    if (!reason.empty()) {
      skipped.push_back({{"name", named.name}, {"reason", reason}});
      continue;
    }
    tensors.push_back(
        {{"name", named.name},
         {"rel_error", sums.relative_error()},
         {"max_error", sums.largest_error},
         {"max_error_at", sums.largest_error > 0 ? Json(unravel(sums.worst, named.tensor.layout.shape)) : Json()},
         {"flushed", sums.flushed},
         {"overflowed", sums.nonfinite}});
  }
  const auto errors_in = [&](const std::vector<QuantCandidates::Group>& groups) {
    Json errors = Json::object();
    for (const auto& [name, matrices] : groups) {
      if (const std::optional<double> error = candidates.error_in(scheme, matrices)) errors[name] = *error;
    }
    return errors;
  };
  Json json{{"as", candidates.schemes()[scheme].name()}, {"sentence", candidates.sentence(scheme)}};
  json.update(outcome_json(candidates, candidates.outcome(scheme)));
  json.update({{"roles", errors_in(candidates.roles())},
               {"layers", errors_in(candidates.layers())},
               {"tensors", tensors},
               {"skipped", skipped}});
  return json;
}

Json candidates_json(const TensorFile& file, const QuantCandidates& candidates, const std::optional<QuantMix>& mix) {
  const std::vector<QuantScheme>& schemes = candidates.schemes();
  Json json = schemes.size() == 1 ? candidate_json(file, candidates, 0) : Json::object();
  if (schemes.size() > 1) {
    for (size_t scheme = 0; scheme < schemes.size(); ++scheme)
      json["types"].push_back(candidate_json(file, candidates, scheme));
    for (const QuantOutcome& outcome : candidates.frontier())
      json["frontier"].push_back(outcome_json(candidates, outcome));
  }
  if (!mix) return json;
  json["mix"] = outcome_json(candidates, mix->outcome);
  json["mix"].update({{"sentence", candidates.sentence(*mix)}, {"tensors", Json::array()}});
  for (const size_t matrix : candidates.matrices()) {
    const std::optional<size_t> scheme = mix->choices[matrix];
    json["mix"]["tensors"].push_back(
        {{"name", file.tensors[matrix].name}, {"as", scheme ? Json(schemes[*scheme].name()) : Json()}});
  }
  return json;
}

std::vector<std::string> outcome_cells(const QuantCandidates& candidates, std::string name, QuantOutcome outcome) {
  return {std::move(name), short_bytes(std::llround(outcome.bytes)), short_real(candidates.bits_per_value(outcome), 3),
          percent_text(outcome.error)};
}

void print_types(const QuantCandidates& candidates) {
  std::vector<std::vector<std::string>> rows{{"type", "size", "bits", "error", "best mix of that size"}};
  std::string reasons;
  for (size_t scheme = 0; scheme < candidates.schemes().size(); ++scheme) {
    const QuantOutcome outcome = candidates.outcome(scheme);
    const QuantScheme& type = candidates.schemes()[scheme];
    const int64_t unsuited = candidates.unsuited(scheme);
    if (unsuited > 0) reasons += "* " + candidates.unsuited_text(scheme) + "\n";
    if (unsuited == std::ssize(candidates.matrices())) continue;
    rows.push_back(outcome_cells(candidates, type.text() + (unsuited > 0 ? " *" : ""), outcome));
    rows.back().push_back(percent_text(candidates.mix_within(outcome.bytes).outcome.error));
  }
  print("\n");
  print_table(rows, 1);
  print(reasons);
}

void print_groups(const QuantCandidates& candidates, const char* title, std::span<const QuantCandidates::Group> groups,
                  const std::optional<QuantMix>& mix) {
  const std::vector<QuantScheme>& schemes = candidates.schemes();
  if (groups.empty()) return;
  std::vector<std::vector<std::string>> rows{{title}};
  for (const QuantScheme& scheme : schemes) rows.back().push_back(scheme.name());
  if (mix) rows.back().emplace_back("in the mix");
  for (const auto& [name, matrices] : groups) {
    rows.push_back({printable(name)});
    for (size_t scheme = 0; scheme < schemes.size(); ++scheme) {
      const std::optional<double> error = candidates.error_in(scheme, matrices);
      rows.back().push_back(error ? percent_text(*error) : "-");
    }
    if (mix) rows.back().push_back(mix->text(matrices, schemes));
  }
  print("\n");
  print_table(rows, 1, schemes.size() + 1);
}

void print_candidates(const QuantCandidates& candidates, const std::optional<QuantMix>& mix) {
  const std::vector<QuantOutcome>& frontier = candidates.frontier();
  print((mix ? candidates.sentence(*mix)
             : fmt("These types make it from {} to {}. --size finds the best mix between.",
                   candidates.outcome_text(frontier.front()), candidates.outcome_text(frontier.back())) +
                   candidates.caveat()) +
        "\n");
  print_types(candidates);
  print_groups(candidates, "role", candidates.roles(), mix);
  print_groups(candidates, "layer", candidates.layers(), mix);
}

void print_rows(const TensorFile& file, std::span<const QuantReport> reports) {
  std::vector<std::vector<std::string>> rows{{"name", "rel_error", "max_error", "flushed", "of all", "overflowed"}};
  for (const QuantReport& report : reports) {
    if (!report.skipped.empty()) continue;
    rows.push_back({printable(file.tensors[report.tensor].name)});
    std::ranges::copy(report.figures(), std::back_inserter(rows.back()));
  }
  print_table(rows, 1);
}

void note_skipped(const TensorFile& file, std::span<const QuantReport> reports) {
  std::vector<std::string> notes;
  for (const QuantReport& report : reports) {
    if (!report.skipped.empty())
      notes.push_back(fmt("tensor {}: {}", in_quotes(file.tensors[report.tensor].name), report.skipped));
  }
  if (!notes.empty() && notes.size() == reports.size()) throw Error(notes.front());
  if (!notes.empty()) print_message(fmt("skipped {}, such as {}", counted(std::ssize(notes), "tensor"), notes.front()));
}

void run_quant(const QuantArguments& arguments) {
  const std::vector<QuantScheme> schemes = arguments.schemes();
  const int64_t room =
      arguments.size ? in_context("--size", [&] { return parse_bytes(*arguments.size, Kilo::thousand); }) : 0;
  const TensorFile file = open_for_values(arguments);
  TensorCache cache =
      single_pass_cache(arguments, Effort::of(file, Effort::kQuantizing * static_cast<double>(schemes.size())));
  std::optional<QuantCandidates> tried;
  with_progress("Quantizing", [&] { tried.emplace(file, schemes, cache); });
  const QuantCandidates& candidates = tried.value();
  if (schemes.size() == 1) {
    note_skipped(file, candidates.reports(0));
  } else if (candidates.matrices().empty()) {
    fail("there are no weight matrices to choose types for; give --as one type to try it on the other tensors");
  } else if (std::ranges::all_of(std::views::iota(size_t{0}, schemes.size()), [&](size_t scheme) {
               return candidates.unsuited(scheme) == std::ssize(candidates.matrices());
             })) {
    throw Error(candidates.unsuited_text(0));
  }
  if (const int64_t least = std::llround(candidates.frontier().front().bytes); arguments.size && least > room)
    fail("no mix fits {}: the smallest takes {} ({})", *arguments.size, short_bytes(least), counted(least, "byte"));
  const std::optional<QuantMix> mix =
      arguments.size ? std::optional(candidates.mix_within(static_cast<double>(room))) : std::nullopt;
  if (arguments.json) return print_json(candidates_json(file, candidates, mix), {&file});
  if (schemes.size() > 1 || mix) return print_candidates(candidates, mix);
  if (!candidates.matrices().empty()) print(candidates.sentence(0) + "\n\n");
  print_rows(file, candidates.reports(0));
}

}  // namespace

Command quant_command() {
  return command_of({"quant",
                     "Say what quantizing would do",
                     {{"The usual types, and their best mix in 5 GB", "model.safetensors --size 5G"},
                      {"A ggml type", "model.safetensors --as q4_0"},
                      {"Integers, with a scale for every 128", "model.safetensors --as int4 --group 128"}}},
                    run_quant);
}

}  // namespace tensorloupe::app
