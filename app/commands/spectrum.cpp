#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/spectra.h"
#include "core/base/text.h"

namespace tensorloupe::app {
namespace {

struct SpectrumArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    declare_part(command);
    declare_json(command);
  }
};

struct NamedSpectrum {
  std::string name;
  const Spectrum* spectrum;
};

Json spectrum_json(const NamedSpectrum& each) {
  const Spectrum& spectrum = *each.spectrum;
  return {{"name", each.name},
          {"shape", spectrum.shape},
          {"singular_values", spectrum.values},
          {"stable_rank", spectrum.stable_rank},
          {"effective_rank", spectrum.effective_rank},
          {"alpha", spectrum.tail ? Json(spectrum.tail->alpha) : Json()},
          {"resolved", spectrum.resolved()},
          {"bulk_edge", spectrum.bulk.high},
          {"above_bulk", spectrum.above_bulk()}};
}

std::string spectra_sentence(std::span<const NamedSpectrum> all) {
  if (all.size() == 1) return fmt("{}: {}", printable(all.front().name), all.front().spectrum->sentence());
  const auto fullness = [](const NamedSpectrum& each) {
    return each.spectrum->effective_rank / static_cast<double>(each.spectrum->values.size());
  };
  std::vector<NamedSpectrum> sorted(all.begin(), all.end());
  std::ranges::stable_sort(sorted, {}, fullness);
  const Spectrum& lowest = *sorted.front().spectrum;
  return fmt("Of {} matrices, {} uses the least of its rank: {} of {}, or {:.0f}%, where the median uses {:.0f}%.",
             with_commas(std::ssize(all)), printable(sorted.front().name), short_real(lowest.effective_rank, 3),
             with_commas(std::ssize(lowest.values)), 100 * fullness(sorted.front()),
             100 * fullness(sorted[sorted.size() / 2]));
}

void print_spectra(std::span<const NamedSpectrum> all) {
  std::vector<std::vector<std::string>> rows{
      {"name", "matrix", "largest", "smallest", "stable rank", "effective rank", "alpha", "above noise"}};
  for (const auto& [name, spectrum] : all) {
    rows.push_back({printable(name), shape_text(spectrum->shape), short_real(spectrum->values.front(), 5),
                    short_real(spectrum->values.back()), short_real(spectrum->stable_rank),
                    short_real(spectrum->effective_rank), spectrum->tail ? short_real(spectrum->tail->alpha) : "-",
                    with_commas(spectrum->above_bulk())});
  }
  print(spectra_sentence(all) + "\n");
  print_table(rows, 1);
}

Effort effort_for(const TensorFile& file) {
  Effort effort = Effort::of(file, Effort::kReading);
  for (const NamedTensor& named : file.tensors) {
    if (!is_weight_matrix(named)) continue;
    const auto side =
        static_cast<double>(std::ranges::min(as_one_matrix(named.tensor).value_or(named.tensor).layout.shape));
    effort.core_seconds += side * (3e-11 * static_cast<double>(named.tensor.layout.count()) + 2e-10 * side * side);
  }
  return effort;
}

void run_spectrum(const SpectrumArguments& arguments) {
  TensorFile file = open_for_values(arguments);
  const bool takes_any = std::ranges::none_of(file.tensors, is_weight_matrix) && file.not_decoded.empty();
  const auto is_wanted = [&](const NamedTensor& named) {
    return takes_any || arguments.stored || is_weight_matrix(named) ||
           std::ranges::count(arguments.tensors, named.name) > 0;
  };
  TensorCache cache = single_pass_cache(arguments, effort_for(file));
  std::vector<TensorSpectrum> spectra;
  with_progress("Decomposing", [&] { spectra = spectra_of(file.tensors, is_wanted, cache); });

  std::vector<NamedSpectrum> all;
  Json report{{"tensors", Json::array()}, {"skipped", Json::array()}};
  std::vector<std::string> problems;
  for (size_t index = 0; index < spectra.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    const auto& [tensor, spectrum, problem] = spectra[index];
    if (spectrum) report["tensors"].push_back(spectrum_json(all.emplace_back(named.name, spectrum.get())));
    if (spectrum || !as_one_matrix(tensor)) continue;
    report["skipped"].push_back({{"name", named.name}, {"reason", problem.empty() ? "it is no weight" : problem}});
    if (!problem.empty()) problems.push_back(fmt("{} has no spectrum: {}", in_quotes(named.name), problem));
  }
  if (all.empty())
    throw Error(problems.empty() ? fmt("{}: there is no matrix among its tensors", printable(arguments.path))
                                 : problems.front());
  for (const std::string& problem : problems) print_message(problem);
  if (const int64_t others = std::ssize(report["skipped"]) - std::ssize(problems); others > 0)
    print_message(
        fmt("left out {} of integers, codes or masks; --tensor chooses one by its name", counted(others, "tensor")));
  report["sentence"] = spectra_sentence(all);
  arguments.json ? print_json(report, {&file}) : print_spectra(all);
}

}  // namespace

Command spectrum_command() {
  return command_of({"spectrum",
                     "Singular values, ranks and the tail's exponent of each matrix",
                     {{"Has a layer collapsed?", "model.safetensors"},
                      {"Every singular value of one", "model.safetensors --tensor wpe.weight --json"}}},
                    run_spectrum);
}

}  // namespace tensorloupe::app
