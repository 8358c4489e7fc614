#include "core/memory/kernel/study.h"

#include <set>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/read_pattern.h"

namespace tensorloupe {
namespace {

using Moment = KernelAccess::Moment;

std::string thread_index(const Shape& block, int64_t thread) {
  Index index = unravel(thread, {block.rbegin(), block.rend()});
  std::ranges::reverse(index);
  return index.size() == 1 ? std::to_string(thread) : fmt("({})", join(index, ", "));
}

std::optional<int64_t> counter_at(KernelAccess& access, const Shape& block, int64_t warp,
                                  std::span<const int64_t> iterations) {
  for (int64_t thread = warp * kWarpThreads; thread < std::min((warp + 1) * kWarpThreads, element_count(block));
       ++thread) {
    if (const std::optional<int64_t> value = access.evaluator().counter(static_cast<int>(thread), iterations))
      return value;
  }
  return std::nullopt;
}

// Such as ", k = 8".
std::string counters_text(KernelAccess& access, const Shape& block, const Moment& moment) {
  std::string text;
  for (size_t loop = 0; loop < moment.iterations.size(); ++loop) {
    text += fmt(", {} = {}", access.evaluator().loops()[loop],
                counter_at(access, block, moment.warp, std::span(moment.iterations).first(loop + 1)).value_or(0));
  }
  return text;
}

KernelStudy::Extremes extremes_of(KernelAccess& access, const KernelStudy& study) {
  const KernelAccess::Survey& survey = access.survey();
  const Shape& block = study.typed.block;
  KernelStudy::Extremes worst{std::ssize(survey.loads), survey.is_complete};
  const Moment* conflict = nullptr;
  for (size_t i = 0; i < survey.loads.size(); ++i) {
    const AccessCost cost = access.cost(survey.loads[i]);
    if (i > 0 && (worst.sectors != std::ssize(cost.sectors) || worst.wavefronts != cost.wavefronts))
      worst.is_uniform = false;
    worst.sectors = std::max(worst.sectors, std::ssize(cost.sectors));
    if (std::pair(cost.has_conflict(), cost.wavefronts) > std::pair(conflict != nullptr, worst.wavefronts)) {
      worst.wavefronts = cost.wavefronts;
      worst.ideal_wavefronts = cost.ideal_wavefronts;
      if (cost.has_conflict()) conflict = &survey.moments[i];
    }
    for (size_t t = 0; t < cost.threads.size() && worst.fault.empty(); ++t) {
      const AccessCost::Thread& thread = cost.threads[t];
      if (thread.fault == AccessCost::Fault::none) continue;
      const Moment& moment = survey.moments[i];
      const std::string who = fmt("Thread {}{}", thread_index(block, moment.warp * kWarpThreads + thread.lane),
                                  counters_text(access, block, moment));
      const std::string what = fmt("{}[{}]", study.array, join(survey.loads[i][t].subscripts, "]["));
      worst.fault = thread.fault == AccessCost::Fault::outside
                        ? fmt("{}: {} is out of bounds{}.", who, what,
                              study.is_tensor ? fmt(" of the {} tensor", shape_text(study.cells.shape())) : "")
                        : fmt("{}: {} is at byte {}, misaligned for {} bytes.", who, what,
                              with_commas(thread.bytes.front()), cost.load_bytes);
    }
  }
  if (conflict != nullptr)
    worst.conflict_at = fmt("warp {}{}", conflict->warp, counters_text(access, block, *conflict));
  return worst;
}

Moment settle_loops(KernelStudy& study, KernelAccess& access) {
  Moment moment{study.typed.warp};
  for (const std::string& name : access.evaluator().loops()) {
    // Over all the warps, so that a slider keeps its length.
    int64_t trips = 0;
    for (Moment other{0, moment.iterations}; other.warp < study.warps; ++other.warp)
      trips = std::max(trips, access.trips(other));
    int64_t& iteration = study.typed.iterations[name];
    iteration = std::clamp<int64_t>(iteration, 0, std::max<int64_t>(trips - 1, 0));
    moment.iterations.push_back(iteration);
    study.loops.push_back(
        {name, iteration, trips, counter_at(access, study.typed.block, moment.warp, moment.iterations)});
  }
  return moment;
}

void place_cells(KernelStudy& study, KernelAccess& access, const Moment& moment) {
  const KernelAccess::Array& array = access.array();
  study.is_wrapped = !array.is_tensor && (!array.addressing || array.addressing->shape().size() == 1);
  const int64_t across = std::min(kLineBytes * 8 / info(array.dtype).encoding.bits, 64);
  int64_t end = array.addressing ? array.slots.end : 1;
  const auto cells_of = [&](const KernelAccess::Lane& lane) {
    std::vector<Index> cells;
    for (int64_t slot = lane.slot;
         slot >= array.slots.first && slot < std::min(lane.slot + access.vector(), array.slots.end); ++slot) {
      end = std::max(end, slot + 1);
      if (study.is_wrapped) {
        cells.push_back({slot / across, slot % across});
      } else if (slot == lane.slot && !lane.is_outside && lane.subscripts.size() > 1) {
        // Several cells may share the slot.
        cells.push_back(array.slice);
        cells.back().resize(array.addressing->shape().size() - lane.subscripts.size());
        cells.back().insert(cells.back().end(), lane.subscripts.begin(), lane.subscripts.end());
      } else {
        std::ranges::copy(array.addressing->indices_at(slot, 1), std::back_inserter(cells));
      }
    }
    return cells;
  };
  for (Moment each{0, moment.iterations}; each.warp < study.warps; ++each.warp) {
    const std::vector<KernelAccess::Lane> lanes = access.lanes(each);
    if (each.warp == moment.warp) study.cost = access.cost(lanes);
    for (size_t i = 0; i < lanes.size(); ++i) {
      std::vector<Index> cells = cells_of(lanes[i]);
      if (each.warp == moment.warp) {
        study.cost.threads[i].cells = std::move(cells);
        study.subscripts.push_back(lanes[i].subscripts);
      } else {
        for (Index& cell : cells) study.elsewhere.emplace_back(std::move(cell), each.warp);
      }
    }
  }
  study.cells = study.is_wrapped ? Addressing(Layout::dense({divide_up(end, across), across})) : *array.addressing;
  std::set<Index> taken;
  for (const AccessCost::Thread& thread : study.cost.threads) taken.insert(thread.cells.begin(), thread.cells.end());
  std::erase_if(study.elsewhere, [&](const auto& other) { return !taken.insert(other.first).second; });
}

void add_fixes(KernelStudy& study, const Backing& backing, OpenNames open_names) {
  const Remedies& remedies = study.remedies.emplace(find_remedies(study.typed, backing, open_names));
  const auto fix = [&](std::string title, const Remedies::Rewrite& rewrite) {
    TypedAccess changed = study.typed;
    changed.source = rewrite.source;
    changed.swizzle.reset();
    return KernelStudy::Fix{std::move(title), rewrite,
                            std::make_shared<const KernelStudy>(study_kernel(changed, backing, open_names))};
  };
  if (remedies.padded) study.padded = fix(remedies.padding->text(), *remedies.padded);
  if (remedies.swizzled) study.swizzled = fix(remedies.swizzle->text(), *remedies.swizzled);
}

// In a few lines, a mistake in the first access is more likely a slip, and should be shown.
int64_t first_followed(const TypedAccess& typed, std::span<const AccessSite> sites, const Backing& backing) {
  if (typed.source.find("__global__") == std::string::npos) return 0;
  for (int64_t site = 0; site < std::ssize(sites); ++site) {
    try {
      const KernelAccess access(typed, sites[site], backing, OpenNames::guessed);
      return site;
    } catch (const FormulaError&) {
      continue;
    }
  }
  return 0;
}

// A name that was guessed to be 0 may be a divisor, or a bound that stops every thread.
void guess_again_if_stuck(TypedAccess& typed, const AccessSite& site, const Backing& backing) {
  KernelAccess access(typed, site, backing, OpenNames::guessed);
  std::map<std::string, int64_t> others;
  for (const auto& [name, value] : access.constants()) {
    if (value == 0 && name.find('.') == std::string::npos && !typed.constants.contains(name))
      others[name] = kWarpThreads;
  }
  try {
    if (!others.empty() && access.survey().loads.empty()) typed.constants.merge(others);
  } catch (const FormulaError&) {
    typed.constants.merge(others);
  }
}

KernelStudy study_site(const TypedAccess& typed, const AccessSite& site, const Backing& backing, OpenNames open_names) {
  KernelStudy study{typed};
  KernelAccess access(typed, site, backing, open_names);
  study.space = access.array().space;
  study.site = site.text_in(typed.source);
  study.is_store = site.is_store;
  study.has_rows = site.subscripts.size() > 1;
  study.has_cast = !site.read_as.empty();
  study.depends_on_thread = access.evaluator().depends_on_thread();
  for (const auto& [name, value] : access.constants()) {
    study.constants.push_back({name, value, false});
    study.typed.constants[name] = value;
  }
  study.warps = access.warps();
  study.typed.warp = std::clamp<int64_t>(typed.warp, 0, study.warps - 1);
  study.array = site.array.empty() ? "a" : site.array;
  study.dtype = access.array().dtype;
  study.vector = access.vector();
  study.is_tensor = access.array().is_tensor;
  place_cells(study, access, settle_loops(study, access));
  study.extremes = extremes_of(access, study);
  return study;
}

}  // namespace

std::string KernelStudy::thread_text(int lane) const {
  return thread_index(typed.block, typed.warp * kWarpThreads + lane);
}

std::string KernelStudy::verdict(ArraySpace in) const {
  if (!extremes.fault.empty()) return extremes.fault;
  if (extremes.loads == 0) return "No thread gets to this access.";
  if (!depends_on_thread && !constants.empty() && constants.front().is_guessed)
    return fmt("Every thread has the same index. If {0} should differ, say how first: int {0} = …;",
               constants.front().name);
  const std::string count = counted(extremes.loads, is_store ? "store" : "load");
  const std::string all = !extremes.is_complete                       ? fmt("A sample of {}", count)
                          : extremes.loads > 1 && extremes.is_uniform ? fmt("Each of the block's {}", count)
                                                                      : fmt("The block's {}", count);
  const std::string most = extremes.is_uniform ? "" : "up to ";
  const std::string global = fmt("{}{} in global memory", most, counted(extremes.sectors, "sector"));
  const std::string shared =
      extremes.conflict_at.empty()
          ? "no bank conflict in shared memory"
          : fmt("{}{} wavefronts in shared memory where {} would do{}", most, extremes.wavefronts,
                extremes.ideal_wavefronts, extremes.is_uniform ? "" : fmt(" ({})", extremes.conflict_at));
  return fmt("{}: {}.", all,
             in == ArraySpace::global   ? global
             : in == ArraySpace::shared ? shared
                                        : fmt("{}; {}", global, shared));
}

KernelStudy study_kernel(const TypedAccess& typed, const Backing& backing, OpenNames open_names, bool finds_remedies) {
  return about_formula(typed.source, [&] {
    const std::vector<AccessSite> sites = access_sites(typed.source);
    TypedAccess settled = typed;
    settled.site =
        typed.site ? std::clamp<int64_t>(*typed.site, 0, std::ssize(sites) - 1) : first_followed(typed, sites, backing);
    const AccessSite& site = sites[*settled.site];
    if (open_names == OpenNames::guessed) guess_again_if_stuck(settled, site, backing);
    KernelStudy study = study_site(settled, site, backing, open_names);
    for (KernelStudy::Constant& each : study.constants)
      each.is_guessed = !typed.constants.contains(each.name) && each.name.find('.') == std::string::npos;
    if (finds_remedies) add_fixes(study, backing, open_names);
    return study;
  });
}

}  // namespace tensorloupe
