#include "core/analysis/packed_repair.h"

#include "core/analysis/pass.h"
#include "core/base/text.h"
#include "core/compute/pair_sums.h"

namespace tensorloupe {

std::vector<RepairTarget> repairs_of_parts(const Decoding& decoding, std::vector<LazyTensor> parts, const View& view,
                                           const Repair& repair, TensorCache& cache) {
  const auto refuse = [&] {
    fail(
        "its codes and scales ({}) cannot hold that repair; give --decode to save it as plain values, or --stored and "
        "a part's name to edit that",
        decoding.scheme);
  };
  const LazyTensor before = decoding.decode(parts);
  if (!view.text().empty() || repair.bounds || !repair.rows.empty() || repair.replacement.value_or(0) != 0 ||
      (repair.factor != 1 && !decoding.factor_part))
    refuse();
  std::vector<RepairTarget> targets;
  for (size_t number = 0; number < parts.size(); ++number) {
    LazyTensor part = parts[number];
    const bool takes_factor = number == decoding.factor_part;
    // Scales that are plain bytes are exponents.
    if (takes_factor && part.dtype == DType::u8) part.dtype = DType::f8_e8m0;
    const Repair own{repair.replacement, takes_factor ? repair.factor : 1};
    if (own.is_empty() || !holds_reals(part.dtype) || is_block_type(part.dtype)) continue;
    targets.push_back({part, View(part.layout.shape), own});
    parts[number].storage = repaired(part, targets.back().view, own).storage;
  }
  // A scale may be rounded as finely as bf16 is, but no more.
  const PairSums sums = sum_pair(cache.open(repaired(before, view, repair)), cache.open(decoding.decode(parts)),
                                 {.relative = 1.0 / 256, .absolute = 1e-30});
  if (sums.beyond_tolerance > 0) refuse();
  return targets;
}

}  // namespace tensorloupe
