#include "core/analysis/compare/diff.h"

#include <algorithm>
#include <array>
#include <set>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/compare/trace.h"
#include "core/analysis/report/page.h"
#include "core/analysis/report/reports.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct DiffArguments : InputOptions, AnswerOptions {
  void declare(Command& command) {
    command.add("A", &path, "The reference").required();
    command.add("B", &path_b, "What to compare with it, in any format").required();
    command.add("--expect", &expect, "Exit with 0 for this conclusion or a better one alone")
        .one_of({"same", "faithful"});
    command.add("--adapter", &adapter, "A LoRA that B should have merged into A").naming(Option::Names::files);
    command.add("--trace", &is_trace, "The tensors are the steps of one computation: find the first that is wrong");
    command.add("--rtol", &rtol, "Values within atol + rtol × |a| are no difference (default 0)");
    command.add("--atol", &atol, "See --rtol (default 0)");
    command.add("--tensor-b", &tensor_b, "Pair this tensor of B with the --tensor of A").naming(Option::Names::tensors);
    command.add("--view-a", &view_a, "As --view, for A alone");
    command.add("--view-b", &view_b, "As --view, for B alone");
    declare_choice(command);
    declare_answer(command);
  }

  std::string path_b, expect, adapter, tensor_b, view_a, view_b;
  std::optional<std::string> rtol, atol;
  bool is_trace = false;
};

struct Side {
  std::string name(const std::optional<PairSide>& side) const { return side ? side->name(file) + view : ""; }

  bool is_chosen(const std::optional<PairSide>& side) const { return side && chosen.contains(side->index); }

  void apply_view_to(const std::optional<PairSide>& side) {
    if (view.empty() || !side || !viewed.insert(side->index).second) return;
    NamedTensor& named = file.tensors[side->index];
    if (side->view) fail("{} is paired a part at a time; for a view of it, give --tensor-b", in_quotes(named.name));
    named.tensor = apply_view(named.tensor, chosen_view(view, named));
  }

  TensorFile file;
  std::string view;
  std::set<size_t> chosen;
  std::set<size_t> viewed;
};

Side open_side(const std::string& path, const std::string& view, const DiffArguments& arguments) {
  Side side{open_input(path, arguments), view.empty() ? arguments.view : view};
  if (arguments.tensors.empty()) check_all_listed(side.file, path);
  announce_fetching(side.file, arguments.tensors);
  return side;
}

size_t only_match(const TensorFile& file, std::span<const std::string> patterns, std::string_view option) {
  const std::vector<size_t> indices = choose_tensors(file, patterns);
  if (indices.size() != 1) fail("to pair by hand, {} must name one tensor, not {}", option, indices.size());
  return indices.front();
}

// A pattern need only match in one of the files.
void choose_in_either(Side& a, Side& b, const std::string& pattern) {
  std::optional<Error> failure;
  for (Side* side : {&a, &b}) {
    try {
      for (const size_t index : choose_tensors(side->file, std::span(&pattern, 1))) side->chosen.insert(index);
    } catch (const Error& error) {
      if (failure) throw Error(*failure);
      failure = error;
    }
  }
}

std::vector<TensorPair> chosen_pairs(Side& a, Side& b, const DiffArguments& arguments, TensorCache& cache) {
  if (!arguments.tensor_b.empty()) {
    return {{PairSide{only_match(a.file, arguments.tensors, "--tensor")},
             PairSide{only_match(b.file, std::span(&arguments.tensor_b, 1), "--tensor-b")}, PairedBy::hand}};
  }
  for (const std::string& pattern : arguments.tensors) choose_in_either(a, b, pattern);
  std::vector<TensorPair> pairs =
      arguments.is_trace ? pair_by_name(a.file, b.file) : pair_tensors(a.file, b.file, cache);
  std::erase_if(pairs, [&](const TensorPair& pair) {
    return !arguments.tensors.empty() && !a.is_chosen(pair.a) && !b.is_chosen(pair.b);
  });
  return pairs;
}

Json pattern_json(const Pattern& pattern) {
  using enum Pattern::Kind;
  const auto or_null = [](std::optional<int64_t> value) { return value ? Json(*value) : Json(); };
  Json json{{"kind", pattern.name()}};
  if (pattern.kind == edge)
    json.update({{"rows_from", or_null(pattern.rows_from)}, {"columns_from", or_null(pattern.columns_from)}});
  if (pattern.kind == periodic)
    json.update({{"along", pattern.along}, {"period", pattern.period}, {"phase", pattern.phase}});
  if (pattern.kind == heads) json.update({{"axis", pattern.axis}, {"heads", pattern.heads}});
  if (pattern.kind == tiles_moved || pattern.kind == tiles_transposed) json["tile"] = pattern.tile;
  if (pattern.kind == shifted) json["by"] = pattern.by;
  if (pattern.kind == pitch) json["pitch"] = pattern.pitch;
  return json;
}

Json diff_json(const Side& a, const Side& b, const PairReport& report) {
  const Explanation& explanation = report.explanation;
  const std::optional<PairSums>& sums = explanation.sums;
  const Alignment& alignment = explanation.alignment;
  Json entry{{"verdict", verdict_name(report.verdict())},
             {"differs", report.differs()},
             {"standing", standing_name(report.standing)},
             {"message", report.message()},
             {"beyond", sums ? Json(sums->beyond_tolerance) : Json()},
             {"pattern", explanation.pattern ? pattern_json(*explanation.pattern) : Json()},
             {"rel_error", sums ? Json(sums->relative_error()) : Json()},
             {"max_error", sums ? Json(sums->largest_error) : Json()},
             {"max_error_at", sums && sums->differing > 0 ? Json(explanation.worst) : Json()},
             {"cosine", sums ? Json(sums->cosine()) : Json()},
             {"nonfinite", sums ? Json(sums->nonfinite) : Json()},
             {"paired_by", report.pair.by == PairedBy::nothing ? Json() : Json(pairing_name(report.pair.by))}};
  for (const auto& [key, side, own] : {std::tuple("a", &a, report.pair.a), std::tuple("b", &b, report.pair.b)}) {
    entry[key] = own ? Json(side->file.tensors[own->index].name) : Json();
    entry[fmt("{}_dtype", key)] = own ? Json(dtype_name(side->file.tensors[own->index].tensor.dtype)) : Json();
    if (own && own->view) entry[fmt("{}_view", key)] = own->view_text();
  }
  if (explanation.rounded_to) entry["to"] = dtype_name(*explanation.rounded_to);
  if (explanation.factor) entry["factor"] = *explanation.factor;
  if (alignment.heads > 0) entry["heads"] = alignment.heads;
  if (!alignment.flips.empty()) entry.update({{"axis", alignment.flips.front()}, {"flipped_axes", alignment.flips}});
  if (!alignment.order.empty()) entry["axis"] = alignment.axis;
  if (explanation.undo) entry["undo"] = explanation.undo->text();
  if (!explanation.undo && !alignment.order.empty()) entry["order"] = alignment.order;
  if (explanation.lines)
    entry["changed_at"] = {{"axis", explanation.lines->axis}, {"indices", explanation.lines->indices}};
  if (explanation.fit) entry["quantizer_ratio"] = explanation.fit->excess;
  if (report.holds) entry["holds"] = a.file.tensors[report.holds->index].name + report.holds->view_text();
  if (report.merge) entry.update({{"adapter_scale", report.merge->scale}, {"adapter_erased", report.merge->erased}});
  if (report.tokens)
    entry.update({{"token_error", report.tokens->median}, {"largest_token_error", report.tokens->largest}});
  if (explanation.rank) entry["rank"] = *explanation.rank;
  if (!report.warning.empty()) entry["warning"] = report.warning;
  return entry;
}

std::vector<std::string> diff_row(const Side& a, const Side& b, const PairReport& report) {
  const Explanation& explanation = report.explanation;
  std::string names = a.name(report.pair.a);
  if (const std::string other = b.name(report.pair.b); other != names && !other.empty())
    names += (names.empty() ? "" : " → ") + other;
  const auto [relative, largest, cosine] = report.figures();
  return {std::string(report.label()),
          names,
          relative,
          largest,
          explanation.sums && explanation.sums->differing > 0 ? index_text(explanation.worst) : "",
          cosine,
          report.warning.empty() ? report.message() : fmt("{} {}", report.message(), report.warning)};
}

Json setting_json(const std::string& text) {
  const Json parsed = text.empty() ? Json() : Json::parse(text, nullptr, false);
  return parsed.is_discarded() ? Json(text) : parsed;
}

Json report_json(const Side& a, const Side& b, const DiffReport& report) {
  Json result{{"conclusion", conclusion_name(report.conclusion)},
              {"sentence", report.sentence},
              {"reasons", report.reasons()},
              {"metadata", Json::array()},
              {"groups", Json::array()},
              {"pairs", Json::array()}};
  for (const auto& [key, ours, theirs] : report.settings)
    result["metadata"].push_back({{"key", key}, {"a", setting_json(ours)}, {"b", setting_json(theirs)}});
  std::vector<size_t> listed_at;
  for (const PairReport& pair : report.pairs) {
    listed_at.push_back(result["pairs"].size());
    if (pair.problem.empty()) result["pairs"].push_back(diff_json(a, b, pair));
  }
  if (report.trace) result["origin"] = report.trace->origin ? result["pairs"][*report.trace->origin]["a"] : Json();
  for (const PairGroup& group : report.groups) {
    std::vector<size_t> places;
    for (size_t i = group.first; i < group.first + group.count; ++i) {
      if (report.pairs[i].problem.empty()) places.push_back(listed_at[i]);
    }
    result["groups"].push_back({{"standing", standing_name(group.standing)},
                                {"subject", group.subject},
                                {"cause", group.cause},
                                {"pairs", places}});
  }
  return result;
}

void print_report(const Side& a, const Side& b, const DiffReport& report, const DiffArguments& arguments) {
  constexpr size_t kMostRows = 12;
  constexpr size_t kMostRowsOfGroup = 3;
  print(report.sentence + "\n");
  std::vector<std::vector<std::string>> rows{{"verdict", "tensor", "rel_error", "max_error", "at", "cosine", ""}};
  bool is_cut = false;
  std::string groups;
  for (const PairGroup& group : report.groups) {
    groups += fmt("  {:9}  {}\n", group.standing == Standing::left_out ? "left out" : standing_name(group.standing),
                  group.text());
    const std::span<const PairReport> pairs = report.pairs_of(group);
    for (size_t i = 0; i < pairs.size(); ++i) {
      if (!pairs[i].differs() && pairs[i].standing != Standing::different) continue;
      const bool is_wanted = report.pairs.size() <= kMostRows || (group.standing == Standing::different &&
                                                                  i < kMostRowsOfGroup && rows.size() <= kMostRows);
      if (is_wanted || arguments.lists_all) rows.push_back(diff_row(a, b, pairs[i]));
      is_cut = is_cut || !(is_wanted || arguments.lists_all);
    }
  }
  if (report.groups.size() > 1) print("\n" + groups + "\n");
  if (rows.size() > 1) print_table(rows, 2, 6);
  const int64_t beyond = std::ranges::count_if(report.pairs, &PairReport::differs);
  print(fmt("{}{}{}\n", report.verdict_counts(),
            arguments.rtol || arguments.atol ? fmt("; {} beyond the tolerance", with_commas(beyond)) : "",
            is_cut ? "; --all lists each" : ""));
}

void print_trace(const Side& a, const Side& b, const DiffReport& report, const TraceSummary& trace, bool lists_all) {
  constexpr size_t kMostRows = 16;
  const size_t origin = trace.origin.value_or(trace.steps);
  const size_t end =
      lists_all ? report.pairs.size() : std::min(trace.steps, std::max(origin + kMostRows / 2, kMostRows));
  const size_t first = lists_all ? 0 : end - std::min(end, kMostRows);
  std::vector<std::vector<std::string>> rows{{"step", "usual token", "worst token", "whole", ""}};
  for (size_t i = first; i < end; ++i) {
    const PairReport& step = report.pairs[i];
    const std::string name = step.pair.a ? a.name(step.pair.a) : b.name(step.pair.b);
    const std::string remark = i == origin ? "← origin" : step.tokens ? "" : step.message();
    if (!step.tokens || !step.explanation.sums) {
      rows.push_back({name, "", "", "", remark});
      continue;
    }
    rows.push_back({name, percent_text(step.tokens->median), percent_text(step.tokens->largest),
                    percent_text(step.explanation.sums->relative_error()), remark});
  }
  print(report.sentence + "\n\n");
  print_table(rows, 1, 4);
  if (end - first < report.pairs.size()) print("--all lists each step\n");
}

bool is_as_expected(const DiffReport& report, const DiffArguments& arguments) {
  if (arguments.expect == "same") return report.conclusion == Conclusion::same;
  if (!arguments.expect.empty() || !arguments.adapter.empty() || arguments.is_trace)
    return report.conclusion != Conclusion::different;
  return report.settings.empty() && std::ranges::none_of(report.pairs, &PairReport::differs);
}

Outcome run_diff(const DiffArguments& arguments) {
  const Tolerance tolerance{number_option("--rtol", arguments.rtol, 0), number_option("--atol", arguments.atol, 0)};
  if (!(tolerance.relative >= 0) || !(tolerance.absolute >= 0)) fail("--rtol and --atol must not be negative or NaN");
  if (!arguments.html.empty()) check_page_name(arguments.html);
  if (!arguments.adapter.empty() && !(arguments.view + arguments.view_a + arguments.view_b).empty())
    fail("an adapter's updates are for whole tensors, so --adapter takes no view");
  if (!arguments.adapter.empty() && arguments.is_trace) fail("an adapter is for weights, not for a trace");
  Side a = open_side(arguments.path, arguments.view_a, arguments);
  Side b = open_side(arguments.path_b, arguments.view_b, arguments);
  const Effort ours = Effort::of(a.file, Effort::kComparing / 2);
  const Effort theirs = Effort::of(b.file, Effort::kComparing / 2);
  TensorCache cache =
      single_pass_cache(arguments, Effort{ours.core_seconds + theirs.core_seconds, ours.bytes + theirs.bytes});
  std::optional<TensorFile> adapter;
  if (!arguments.adapter.empty())
    check_all_listed(adapter.emplace(open_input(arguments.adapter, {})), arguments.adapter);
  DiffReport report;
  with_progress("Comparing", [&] {
    const std::vector<TensorPair> pairs = chosen_pairs(a, b, arguments, cache);
    for (const TensorPair& pair : pairs) {
      a.apply_view_to(pair.a);
      b.apply_view_to(pair.b);
    }
    report = arguments.is_trace ? compare_traces(a.file, b.file, pairs, cache, tolerance)
                                : compare_models(a.file, b.file, pairs, cache,
                                                 {tolerance, adapter ? &*adapter : nullptr,
                                                  arguments.tensors.empty() && arguments.tensor_b.empty()});
  });

  if (arguments.json) {
    print_json(report_json(a, b, report), {&a.file, &b.file});
  } else {
    report.trace ? print_trace(a, b, report, *report.trace, arguments.lists_all)
                 : print_report(a, b, report, arguments);
  }
  if (!arguments.html.empty())
    write_output(arguments.path, arguments.html,
                 [&] { save_diff_page(a.file, b.file, report, cache, arguments.html); });
  for (const PairReport& pair : report.pairs) {
    if (!pair.problem.empty()) throw Error(pair.problem);
  }
  return is_as_expected(report, arguments) ? Outcome::fine : Outcome::found;
}

}  // namespace

Command diff_command() {
  return command_of(
      {"diff",
       "Say whether a conversion, merge or port is right, and if not, why",
       {{"Exits with 0 if the conversion is right", "model.safetensors model.gguf --expect faithful"},
        {"Was the adapter merged, and just once?", "model.safetensors merged.safetensors --adapter lora.safetensors"},
        {"Where does a port first go wrong?", "reference.safetensors port.safetensors --trace"},
        {"Allow for rounding", "model.safetensors model.gguf --atol 0.05"}}},
      run_diff);
}

}  // namespace tensorloupe::app
