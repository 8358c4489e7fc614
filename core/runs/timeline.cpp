#include "core/runs/timeline.h"

#include <algorithm>
#include <map>

#include "core/analysis/check/tensor_health.h"
#include "core/analysis/compare/explain.h"
#include "core/analysis/pass_runner.h"
#include "core/analysis/roles.h"
#include "core/analysis/spectra.h"
#include "core/base/text.h"
#include "core/compute/pair_sums.h"
#include "core/derive/singular_values.h"

namespace tensorloupe {
namespace {

// A blow-up is a run of steps that each grow the RMS by this much, and together by that much.
constexpr double kStepGrowth = 1.5;
constexpr double kBlowUp = 10;
// Frequent saves make each step small, so at any pace this much counts too.
constexpr double kRunaway = 100;
// Shrinking so many times over is a collapse.
constexpr double kCollapse = 1000;

// Biases start at zero, so growth counts only from the size of a usual weight: the median at the first step.
double usual_size(std::span<const Step> steps) {
  for (const Step& step : steps) {
    std::vector<double> sizes;
    for (const StepValues& values : step.tensors) {
      if (values.rms > 0 && !values.is_auxiliary && !is_named_bias(values.name) && !is_named_norm(values.name))
        sizes.push_back(values.rms);
    }
    if (sizes.empty()) continue;
    std::ranges::sort(sizes);
    return sizes[(sizes.size() - 1) / 2];
  }
  return 0;
}

// It begins where the tensor leaves twice its first size for good.
void find_runaway(Track& track) {
  size_t beginning = 0;
  for (size_t step = 0; step < track.steps.size(); ++step) {
    const StepValues* now = track.steps[step];
    if (now == nullptr || now->is_auxiliary || track.start == 0) continue;
    if (now->rms <= 2 * track.start && !track.blow_up) beginning = step + 1;
    if (now->rms < std::max(kRunaway, track.growth) * track.start) continue;
    track.blow_up = beginning;
    track.growth = now->rms / track.start;
  }
  while (track.blow_up && track.steps[*track.blow_up] == nullptr) ++*track.blow_up;
}

// At once, or little by little from the size of a weight.
void find_collapse(Track& track, double floor) {
  double greatest = 0;
  for (size_t step = 0; step < track.steps.size() && !track.collapse; ++step) {
    const StepValues* now = track.steps[step];
    if (now == nullptr || now->is_auxiliary || now->nonfinite > 0) continue;
    if (now->collapsed || (greatest >= floor / 10 && now->rms * kCollapse < greatest)) track.collapse = step;
    // Falling back after a blow-up is no collapse.
    greatest = std::min(std::max(greatest, now->rms), track.start);
  }
}

void find_trouble(Track& track, double floor) {
  const StepValues* last = nullptr;
  std::optional<size_t> run_start;
  double base = 0;
  int64_t compared = 0;
  bool moved = false;
  for (size_t step = 0; step < track.steps.size(); ++step) {
    const StepValues* now = track.steps[step];
    if (now == nullptr) continue;
    if (now->nonfinite > 0 && !track.first_nonfinite) track.first_nonfinite = step;
    if (last == nullptr) track.start = std::max(now->rms, floor);
    compared += now->change ? 1 : 0;
    moved = moved || (now->change && now->moved);
    const double before = last != nullptr ? std::max(last->rms, floor) : 0;
    last = now;
    if (before == 0 || now->rms < kStepGrowth * before || now->is_auxiliary) {
      run_start.reset();
      continue;
    }
    if (!run_start) std::tie(run_start, base) = std::pair(step, before);
    if (now->rms >= kBlowUp * base && (!track.blow_up || track.blow_up == run_start))
      std::tie(track.blow_up, track.growth) = std::pair(run_start, now->rms / base);
  }
  track.never_moved = compared > 0 && !moved;
  if (!track.blow_up) find_runaway(track);
  find_collapse(track, floor);
}

// "At step_3.pt, w and 2 others", of those that `when` gives the earliest step.
std::string earliest(std::span<const Step> steps, std::span<const Track> tracks, std::optional<size_t> Track::* when) {
  const auto rank = [&](const Track& track) { return std::pair((track.*when).value_or(SIZE_MAX), -track.growth); };
  const auto first = std::ranges::min_element(tracks, {}, rank);
  if (first == tracks.end() || !((*first).*when)) return "";
  const int64_t others = std::ranges::count(tracks, (*first).*when, when) - 1;
  return fmt("At {}, {}{}", printable(steps[*((*first).*when)].path.filename().string()), printable(first->name),
             others > 0 ? " and " + counted(others, "other") : "");
}

std::vector<StepValues> measure_step(const TensorFile& now, const TensorFile* before, TensorCache& cache,
                                     bool with_spectra) {
  std::map<std::string_view, const LazyTensor*> earlier;
  for (const Weight& weight : before != nullptr ? weights_of(*before) : std::vector<Weight>())
    earlier.emplace(weight.name, &before->tensors[weight.index].tensor);
  const std::vector<Weight> weights = weights_of(now);
  std::vector<std::optional<StepValues>> measured(weights.size());
  const auto tensor_of = [&](size_t item) { return &now.tensors[weights[item].index].tensor; };
  run_pass(cache, weights.size(), tensor_of, [&](size_t item, PassLoaders& loaders) {
    auto& [from_now, from_before] = loaders;
    const Weight& weight = weights[item];
    const NamedTensor& named = now.tensors[weight.index];
    if (!holds_reals(named.tensor.dtype) || named.tensor.layout.count() == 0) return;
    const Tensor tensor = from_now.load(named.tensor);
    const Statistics statistics = compute_statistics(tensor);
    if (is_mask(named.name, tensor, statistics)) return;
    StepValues& values = measured[item].emplace(named.name, is_training_state(named), root_mean_square(statistics),
                                                largest_magnitude(statistics), statistics.nan + statistics.infinite);
    if (with_spectra && !values.is_auxiliary && values.nonfinite == 0 && is_weight_matrix(named)) {
      const LazyTensor matrix = *as_one_matrix(named.tensor);
      if (std::ranges::min(matrix.layout.shape) <= kMostSingularValues && !is_complex(matrix.dtype)) {
        const Spectrum spectrum(from_now.load(matrix));
        for (const SpectrumFigure& figure : all_spectrum_figures()) values.spectral.push_back(figure.of(spectrum));
      }
    }
    const auto old = earlier.find(weight.name);
    if (old == earlier.end() || old->second->layout.shape != tensor.layout.shape) return;
    const PairSums sums = sum_pair(from_before.load(*old->second), tensor);
    if (sums.finite == 0) return;
    values.change = sums.relative_error();
    values.moved = sums.differing > 0;
    values.collapsed = !values.is_auxiliary && values.nonfinite == 0 && sums.bb * kCollapse * kCollapse < sums.aa;
  });
  std::vector<StepValues> result;
  for (std::optional<StepValues>& values : measured) {
    if (values) result.push_back(std::move(*values));
  }
  return result;
}

}  // namespace

Step step_of(const std::filesystem::path& path, const TensorFile& now, const TensorFile* before, TensorCache& cache,
             bool with_spectra) {
  return {path, measure_step(now, before, cache, with_spectra), "", now.not_decoded, now.skipped_tensors};
}

std::string step_summary(const Step& step) {
  if (!step.problem.empty()) return step.problem;
  std::vector<std::string> parts{counted(std::ssize(step.tensors), "tensor")};
  const auto is_broken = [](const StepValues& values) { return values.nonfinite > 0; };
  if (const int64_t broken = std::ranges::count_if(step.tensors, is_broken); broken > 0) {
    parts.push_back(fmt("{} not finite ({}{})", with_commas(broken),
                        printable(std::ranges::find_if(step.tensors, is_broken)->name), broken > 1 ? ", …" : ""));
  }
  if (const int64_t fallen = std::ranges::count(step.tensors, true, &StepValues::collapsed); fallen > 0) {
    parts.push_back(fmt("{} collapsed to zero ({}{})", with_commas(fallen),
                        printable(std::ranges::find(step.tensors, true, &StepValues::collapsed)->name),
                        fallen > 1 ? ", …" : ""));
  }
  if (step.skipped_tensors > 0) parts.push_back(with_commas(step.skipped_tensors) + " skipped");
  if (!step.not_decoded.empty()) parts.push_back(with_commas(std::ssize(step.not_decoded)) + " not decoded");
  if (const int64_t still = std::ranges::count(step.tensors, false, &StepValues::moved); still > 0)
    parts.push_back(with_commas(still) + " did not move");
  // What was zero changes without bound, and an optimizer's moments always change a lot.
  const auto size = [](const StepValues& values) {
    return values.change && std::isfinite(*values.change) && !values.is_auxiliary ? *values.change : 0;
  };
  const auto most = std::ranges::max_element(step.tensors, {}, size);
  if (most != step.tensors.end() && size(*most) > 0)
    parts.push_back(fmt("{} moved most, by {}", printable(most->name), percent_text(size(*most))));
  return join(parts, "; ");
}

Step measure_checkpoint(const std::filesystem::path& path, const std::filesystem::path& before,
                        const OpenOptions& options, std::span<const std::string> patterns, TensorCache& cache,
                        bool with_spectra) {
  try {
    TensorFile file = open_tensor_file(path, options);
    check_complete(file);
    std::vector<NamedTensor> chosen;
    for (const size_t index : choose_tensors(file, patterns)) chosen.push_back(file.tensors[index]);
    file.tensors = std::move(chosen);
    // A trainer may have deleted it since.
    std::error_code ignored;
    if (!std::filesystem::exists(before, ignored)) return step_of(path, file, nullptr, cache, with_spectra);
    const TensorFile earlier = open_tensor_file(before, options);
    return step_of(path, file, &earlier, cache, with_spectra);
  } catch (const Error& error) {
    return {path, {}, error.what()};
  }
}

std::vector<Step> measure_steps(std::span<const std::filesystem::path> paths, const OpenOptions& options,
                                std::span<const std::string> patterns, TensorCache& cache, bool with_spectra) {
  std::vector<Step> steps;
  std::filesystem::path before;
  for (const std::filesystem::path& path : paths) {
    const ProgressScope scope(std::ssize(steps), 1, std::ssize(paths));
    steps.push_back(measure_checkpoint(path, before, options, patterns, cache, with_spectra));
    if (steps.back().problem.empty()) before = path;
  }
  return steps;
}

std::optional<size_t> Track::first_trouble() const {
  const size_t first =
      std::min({first_nonfinite.value_or(SIZE_MAX), blow_up.value_or(SIZE_MAX), collapse.value_or(SIZE_MAX)});
  return first == SIZE_MAX ? std::nullopt : std::optional(first);
}

std::vector<Track> tracks_of(std::span<const Step> steps) {
  std::map<std::string_view, size_t> numbers;
  std::vector<Track> tracks;
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const StepValues& values : steps[step].tensors) {
      const auto [entry, is_new] = numbers.try_emplace(values.name, tracks.size());
      if (is_new) tracks.push_back({values.name, std::vector<const StepValues*>(steps.size())});
      tracks[entry->second].steps[step] = &values;
    }
  }
  const double floor = usual_size(steps);
  for (Track& track : tracks) find_trouble(track, floor);
  return tracks;
}

std::string timeline_summary(std::span<const Step> steps, std::span<const Track> tracks, bool passed_some_over) {
  std::vector<std::string> sentences;
  if (const std::string who = earliest(steps, tracks, &Track::blow_up); !who.empty())
    sentences.push_back(who + " began to blow up.");
  if (const std::string who = earliest(steps, tracks, &Track::first_nonfinite); !who.empty())
    sentences.push_back(who + " first went non-finite.");
  if (const std::string who = earliest(steps, tracks, &Track::collapse); !who.empty())
    sentences.push_back(who + " collapsed to zero.");
  const auto has_gaps = [](const Step& step) {
    return !step.problem.empty() || step.skipped_tensors > 0 || !step.not_decoded.empty();
  };
  if (sentences.empty()) {
    sentences.emplace_back(
        tracks.empty() ? "There are no floating-point tensors to follow."
        : std::ranges::any_of(steps, has_gaps)
            ? "Not everything could be read. In the rest, nothing went non-finite, blew up or collapsed."
        : passed_some_over
            ? "Not every file was read. In those that were, nothing went non-finite, blew up or collapsed."
            : "Nothing went non-finite or blew up.");
  }
  if (const int64_t still = std::ranges::count(tracks, true, &Track::never_moved); still > 0)
    sentences.push_back(fmt("{} never moved.", counted(still, "tensor")));
  if (const int64_t unread = std::ranges::count_if(steps, [](const Step& s) { return !s.problem.empty(); }); unread > 0)
    sentences.push_back(fmt("{} could not be read.", counted(unread, "step")));
  return join(sentences, " ");
}

}  // namespace tensorloupe
