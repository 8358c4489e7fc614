#include "core/analysis/compare/diff.h"

#include <algorithm>
#include <array>
#include <set>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/finding.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct DiffArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    command.add("A", &path, "The reference").required();
    command.add("B", &path_b, "What to compare with it, in any format").required();
    command.add("--rtol", &rtol, "Values within atol + rtol × |a| are no difference (default 0)");
    command.add("--atol", &atol, "See --rtol (default 0)");
    command.add("--tensor-b", &tensor_b, "Pair this tensor of B with the --tensor of A").naming(Option::Names::tensors);
    command.add("--view-a", &view_a, "As --view, for A alone");
    command.add("--view-b", &view_b, "As --view, for B alone");
    declare_choice(command);
    declare_json(command);
  }

  std::string path_b, tensor_b, view_a, view_b;
  std::optional<std::string> rtol, atol;
};

struct Side {
  std::string name(const std::optional<PairSide>& side) const {
    return side ? printable(file.tensors[side->index].name) + side->view_text() + view : "";
  }

  bool is_chosen(const std::optional<PairSide>& side) const { return side && chosen.contains(side->index); }

  void apply_view_to(const std::optional<PairSide>& side) {
    if (view.empty() || !side || !viewed.insert(side->index).second) return;
    NamedTensor& named = file.tensors[side->index];
    if (side->slice)
      fail("{} is paired one expert at a time; for a view of it, give --tensor-b", in_quotes(named.name));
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
  std::vector<TensorPair> pairs = pair_tensors(a.file, b.file, cache);
  std::erase_if(pairs, [&](const TensorPair& pair) {
    return !arguments.tensors.empty() && !a.is_chosen(pair.a) && !b.is_chosen(pair.b);
  });
  return pairs;
}

Json diff_json(const Side& a, const Side& b, const PairReport& report) {
  const Explanation& explanation = report.explanation;
  const std::optional<PairSums>& sums = explanation.sums;
  Json entry{{"verdict", verdict_name(explanation.verdict)},
             {"differs", report.differs()},
             {"message", explanation.message},
             {"rel_error", sums ? Json(sums->relative_error()) : Json()},
             {"max_error", sums ? Json(sums->largest_error) : Json()},
             {"max_error_at", sums && sums->differing > 0 ? Json(explanation.worst) : Json()},
             {"cosine", sums ? Json(sums->cosine()) : Json()},
             {"nonfinite", sums ? Json(sums->nonfinite) : Json()},
             {"paired_by", report.pair.by == PairedBy::nothing ? Json() : Json(pairing_name(report.pair.by))}};
  for (const auto& [key, side, own] : {std::tuple("a", &a, report.pair.a), std::tuple("b", &b, report.pair.b)}) {
    entry[key] = own ? Json(side->file.tensors[own->index].name) : Json();
    if (own && own->slice) entry[fmt("{}_view", key)] = own->view_text();
  }
  if (explanation.rounded_to) entry["to"] = dtype_name(*explanation.rounded_to);
  if (explanation.factor) entry["factor"] = *explanation.factor;
  if (explanation.alignment.heads > 0) entry["heads"] = explanation.alignment.heads;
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
          report.warning.empty() ? explanation.message : fmt("{} Warning: {}", explanation.message, report.warning)};
}

Outcome run_diff(const DiffArguments& arguments) {
  const Tolerance tolerance{number_option("--rtol", arguments.rtol, 0), number_option("--atol", arguments.atol, 0)};
  if (!(tolerance.relative >= 0) || !(tolerance.absolute >= 0)) fail("--rtol and --atol must not be negative or NaN");
  TensorCache cache = single_pass_cache(arguments);
  Side a = open_side(arguments.path, arguments.view_a, arguments);
  Side b = open_side(arguments.path_b, arguments.view_b, arguments);
  std::vector<PairReport> reports;
  with_progress("Comparing", [&] {
    const std::vector<TensorPair> pairs = chosen_pairs(a, b, arguments, cache);
    for (const TensorPair& pair : pairs) {
      a.apply_view_to(pair.a);
      b.apply_view_to(pair.b);
    }
    reports = compare_pairs(a.file, b.file, pairs, cache, tolerance);
  });

  const int64_t differing = std::ranges::count_if(reports, &PairReport::differs);
  if (arguments.json) {
    Json pairs = Json::array();
    for (const PairReport& report : reports) {
      if (report.problem.empty()) pairs.push_back(diff_json(a, b, report));
    }
    print_json({{"pairs", pairs}}, {&a.file, &b.file});
  } else {
    std::vector<std::vector<std::string>> rows{{"verdict", "tensor", "rel_error", "max_error", "at", "cosine", ""}};
    for (const PairReport& report : reports) {
      if (report.differs() || !report.warning.empty()) rows.push_back(diff_row(a, b, report));
    }
    if (rows.size() > 1) print_table(rows, 2, 6);
    const int64_t skipped = a.file.skipped_tensors + b.file.skipped_tensors;
    print(verdict_counts(reports) + (skipped > 0 ? fmt("; {} skipped, and not compared", with_commas(skipped)) : "") +
          (arguments.rtol || arguments.atol ? fmt("; {} beyond the tolerance\n", with_commas(differing)) : "\n"));
  }
  for (const PairReport& report : reports) {
    if (!report.problem.empty()) throw Error(report.problem);
  }
  return differing > 0 ? Outcome::found : Outcome::fine;
}

}  // namespace

Command diff_command() {
  return command_of({"diff",
                     "Pair two models' tensors, and explain each difference",
                     {{"What a conversion did", "model.safetensors model.gguf"},
                      {"Allow for rounding", "model.safetensors model.gguf --atol 0.05"}}},
                    run_diff);
}

}  // namespace tensorloupe::app
