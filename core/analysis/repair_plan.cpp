#include "core/analysis/repair_plan.h"

#include "core/analysis/pass.h"
#include "core/analysis/spared.h"
#include "core/base/text.h"
#include "core/compute/pair_sums.h"

namespace tensorloupe {
namespace {

[[noreturn]] void refuse_packed(const Decoding& decoding) {
  fail(
      "its codes and scales ({}) cannot hold that repair; give --decode to save it as plain values, or --stored and "
      "a part's name to edit that",
      decoding.scheme);
}

std::vector<LazyTensor> stored_parts(const TensorFile& file, const Decoding& decoding) {
  std::vector<LazyTensor> parts;
  parts.reserve(decoding.parts.size());
  for (const std::string& name : decoding.parts) parts.push_back(file.tensors[index_of(file, name)].tensor);
  return parts;
}

}  // namespace

std::vector<RepairTarget> targets_of_repair(const TensorFile& file, size_t tensor, const View& view,
                                            const Repair& repair) {
  const NamedTensor& named = file.tensors[tensor];
  if (!named.decoding) return {{named.tensor, view, repair}};
  const Decoding& decoding = *named.decoding;
  if (!view.text().empty() || repair.bounds || !repair.rows.empty() || repair.replacement.value_or(0) != 0 ||
      (repair.factor != 1 && !decoding.factor_part))
    refuse_packed(decoding);
  const std::vector<LazyTensor> parts = stored_parts(file, decoding);
  std::vector<RepairTarget> targets;
  for (size_t number = 0; number < parts.size(); ++number) {
    LazyTensor part = parts[number];
    const bool takes_factor = number == decoding.factor_part;
    // Scales that are plain bytes are exponents.
    if (takes_factor && part.dtype == DType::u8) part.dtype = DType::f8_e8m0;
    const Repair own{repair.replacement, takes_factor ? repair.factor : 1};
    if (!own.is_empty() && holds_reals(part.dtype) && !is_block_type(part.dtype))
      targets.push_back({part, View(part.layout.shape), own});
  }
  return targets;
}

StorageVersions repaired_storages(std::span<const RepairTarget> targets) {
  std::map<LazyStorage::Pointer, std::vector<RepairTarget>> by_storage;
  for (const RepairTarget& target : targets) by_storage[target.tensor.storage].push_back(target);
  StorageVersions versions;
  for (const auto& [storage, sharing] : by_storage) versions.emplace(storage, repaired_together(sharing));
  return versions;
}

RepairOutcome try_repair(const TensorFile& file, size_t tensor, const View& view, const Repair& repair,
                         TensorCache& cache) {
  using enum TensorCache::Use;
  const NamedTensor& named = file.tensors[tensor];
  const LazyTensor after = repaired(named.tensor, view, repair);
  // Loading one of many tensors in a storage would copy all of it each time.
  const bool is_part = after.byte_reach().length() < after.storage->bytes();
  const Tensor before = cache.open(named.tensor);
  const Tensor wanted = cache.open(after, is_part ? in_part : in_passing);
  const RepairOutcome outcome(before, wanted);
  if (outcome.overflowed > 0)
    fail("{} would overflow {}; clamp them first", counted(outcome.overflowed, "value"), dtype_name(after.dtype));
  if (!named.decoding || outcome.changed == 0) return outcome;
  std::vector<LazyTensor> parts = stored_parts(file, *named.decoding);
  const StorageVersions versions = repaired_storages(targets_of_repair(file, tensor, view, repair));
  for (LazyTensor& part : parts) {
    if (versions.contains(part.storage)) part.storage = versions.at(part.storage);
  }
  // A scale may be rounded as finely as bf16 is, but no more.
  const Tensor got = cache.open(named.decoding->decode(parts), in_passing);
  if (sum_pair(wanted, got, {.relative = 1.0 / 256, .absolute = 1e-30}).beyond_tolerance > 0)
    refuse_packed(*named.decoding);
  return outcome;
}

std::optional<Repair> suggested_repair(const Finding& finding) {
  // Also a bf16 value, so that clamping one gives no surprise.
  constexpr double kLargestInF16 = 65280;
  if (finding.kind == Fault::nan || finding.kind == Fault::inf) return Repair{.replacement = 0};
  if (finding.kind == Fault::f16_overflow) return Repair{.bounds = std::pair(-kLargestInF16, kLargestInF16)};
  if (finding.healthy_peak) return Repair{.bounds = std::pair(-*finding.healthy_peak, *finding.healthy_peak)};
  if (finding.lines.empty() || finding.kind == Fault::duplicate) return std::nullopt;
  return Repair{.rows = finding.lines, .axis = finding.axis};
}

RepairPlan plan_repair(const TensorFile& file, const RepairRequest& request, TensorCache& cache) {
  const bool takes_all = request.patterns.empty() && weights_of(file).size() > 1;
  if (takes_all && request.rows) fail("--mean-rows needs --tensor");
  const std::vector<size_t> chosen = choose_weights(file, request.patterns);
  const std::vector<size_t> spared = spared_among(file, chosen, request.patterns, Change::repair, cache);
  RepairPlan plan;
  const auto add = [&](size_t index) {
    const NamedTensor& named = file.tensors[index];
    Repair repair = takes_all && is_training_state(named) ? Repair{request.repair.replacement} : request.repair;
    if (takes_all && is_complex(named.tensor.dtype)) repair.bounds.reset();
    // If they are codes, what was asked is meant for the weight.
    const bool is_spared = std::ranges::binary_search(spared, index);
    const auto refuse = [&] {
      fail("its values are not known ({}); leave it out with --tensor, or give --stored and its name to edit the codes",
           named.label);
    };
    if (is_spared && holds_codes(named) && (repair.factor != 1 || repair.bounds || request.rows)) refuse();
    if (is_spared && (!holds_codes(named) || !holds_reals(named.tensor.dtype))) return;
    const View view = parse_view(request.view, named.tensor.layout.shape);
    if (request.rows) repair.rows = parse_rows(*request.rows, view.rank() == 0 ? 0 : view.shape().front());
    if (repair.is_empty()) return;
    const RepairOutcome outcome = try_repair(file, index, view, repair, cache);
    if (outcome.changed == 0) return;
    if (is_spared) refuse();
    if (outcome.zeroed > 0 && repair.factor != 0 && std::abs(repair.factor) < 1 && !repair.bounds &&
        repair.rows.empty())
      plan.notes.push_back(
          fmt("{} underflowed to zero in {}", counted(outcome.zeroed, "value"), dtype_name(named.tensor.dtype)));
    plan.mended.push_back({named.weight_name(), outcome.changed});
    std::ranges::move(targets_of_repair(file, index, view, repair), std::back_inserter(plan.targets));
  };
  for_each_sized(
      chosen, [&](size_t index) { return work_for(file.tensors[index].tensor); },
      [&](size_t index) { in_context("tensor " + in_quotes(file.tensors[index].weight_name()), [&] { add(index); }); });
  return plan;
}

}  // namespace tensorloupe
