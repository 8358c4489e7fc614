#include "core/learn/task.h"

#include <set>

#include "core/base/text.h"
#include "core/memory/kernel/study.h"

namespace tensorloupe {
namespace {

// What each thread reads, access by access, warp by warp and iteration by iteration.
std::vector<KernelAccess::Lane> all_lanes(const KernelStudy& study, const Backing& backing) {
  const std::vector<AccessSite> sites = access_sites(study.typed.source);
  const AccessSite& chosen = sites.at(study.typed.site.value());
  std::vector<KernelAccess::Lane> lanes;
  for (const AccessSite& site : sites) {
    if (!site.has_array_of(chosen)) continue;
    KernelAccess access(study.typed, site, backing, OpenNames::guessed);
    for (const auto& load : access.survey().loads) lanes.insert(lanes.end(), load.begin(), load.end());
  }
  return lanes;
}

std::string other_work(const std::vector<KernelAccess::Lane>& before, const std::vector<KernelAccess::Lane>& after,
                       IndexTask::Keeps keeps) {
  if (before.size() != after.size())
    return fmt("The threads make {} in all, and should still make {}.", counted(std::ssize(after), "read"),
               with_commas(std::ssize(before)));
  std::set<int64_t> old_slots;
  std::set<int64_t> new_slots;
  std::map<int64_t, int64_t> moves;
  for (size_t i = 0; i < before.size(); ++i) {
    old_slots.insert(before[i].slot);
    new_slots.insert(after[i].slot);
    const Index& was = before[i].subscripts;
    const Index& is = after[i].subscripts;
    if (keeps == IndexTask::Keeps::cells && was != is)
      return fmt("The thread that read [{}] must still read that, and not [{}].", join(was, "]["), join(is, "]["));
    if (keeps == IndexTask::Keeps::rows && (was.size() != is.size() || was.front() != is.front()))
      return fmt("The thread that read row {} must stay in that row, and not go to [{}].", was.front(), join(is, "]["));
    if (keeps != IndexTask::Keeps::elements &&
        moves.emplace(before[i].slot, after[i].slot).first->second != after[i].slot)
      return fmt("What was [{}] is now sought in two places. Every access to the array must change alike.",
                 join(was, "]["));
  }
  if (old_slots.size() != new_slots.size())
    return fmt("The block reads {}, and should still read {}.", counted(std::ssize(new_slots), "different element"),
               with_commas(std::ssize(old_slots)));
  return keeps == IndexTask::Keeps::elements && old_slots != new_slots ? "The block must still read the same elements."
                                                                       : "";
}

}  // namespace

std::string IndexTask::objection(const std::string& source) const {
  TypedAccess typed = given;
  typed.source = source;
  try {
    const KernelStudy study = study_kernel(typed, backing, OpenNames::refused);
    const KernelStudy original = study_kernel(given, backing, OpenNames::refused);
    const KernelStudy::Extremes& worst = study.extremes;
    if (!worst.fault.empty()) return worst.fault;
    if (study.dtype != original.dtype || study.vector != original.vector)
      return "The type of the elements must stay as it is.";
    if (std::string why = other_work(all_lanes(original, backing), all_lanes(study, backing), keeps); !why.empty())
      return why;
    if (const int64_t used = packed_bytes(study.dtype, element_count(study.cells.shape())); bytes && used > *bytes)
      return fmt("The array takes {} bytes, and may take {}.", with_commas(used), with_commas(*bytes));
    if (wavefronts && worst.wavefronts > *wavefronts)
      return fmt("It takes {}{}, and may take {}.", counted(worst.wavefronts, "wavefront"),
                 worst.conflict_at.empty() ? "" : " in " + worst.conflict_at, *wavefronts);
    if (sectors && worst.sectors > *sectors)
      return fmt("It takes up to {}, and may take {}.", counted(worst.sectors, "sector"), *sectors);
    return "";
  } catch (const Error& error) {
    return fmt("It cannot be followed: {}.", error.what());
  }
}

}  // namespace tensorloupe
