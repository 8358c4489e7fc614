#include "core/analysis/spared.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/check/tensor_health.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

bool is_of_spared_kind(const NamedTensor& named, Change change, TensorCache& cache) {
  const std::string& name = named.name;
  if (named.is_packed || !holds_reals(named.tensor.dtype) || name.ends_with("_ids")) return true;
  if (name.ends_with(".step") && named.tensor.layout.count() == 1) return true;  // An optimizer counts in floats.
  if (change == Change::initialize && (is_named_table(name) || mentions(name, {"running_", "moving_"}))) return true;
  // Spares reading the model a second time.
  if (!is_named_mask(name) && (is_named_weight(name) || named.tensor.layout.rank() < 2)) return false;
  if (work_for(named.tensor) == 0) return false;
  const Tensor tensor = cache.open(named.tensor, TensorCache::Use::once);
  return is_mask(name, tensor, compute_statistics(tensor));
}

}  // namespace

std::vector<size_t> spared_among(const TensorFile& file, std::span<const size_t> chosen,
                                 std::span<const std::string> patterns, Change change, TensorCache& cache) {
  std::vector<size_t> spared;
  std::vector<size_t> others;
  if (file.tensors.size() == 1 && patterns.empty() && !file.tensors.front().is_packed) return spared;
  for (const size_t index : chosen) {
    const NamedTensor& named = file.tensors[index];
    if (std::ranges::count(patterns, named.name) > 0) continue;
    (!named.decoding && is_of_spared_kind(named, change, cache) ? spared : others).push_back(index);
  }
  for (const std::string& pattern : patterns) {
    const auto is_reached = [&](size_t index) { return matches_glob(file.tensors[index].name, pattern); };
    // Codes and scales together are a weight, not a choice of parts.
    const auto is_codes = [&](size_t index) { return is_reached(index) && holds_codes(file.tensors[index]); };
    if (std::ranges::none_of(others, is_reached) && std::ranges::none_of(spared, is_codes))
      std::erase_if(spared, is_reached);
  }
  return spared;
}

std::string spared_note(const TensorFile& file, std::span<const size_t> spared) {
  if (spared.empty()) return "";
  return fmt("left {}{} alone: integers, masks, tables and the parts of packed weights change only if they are named",
             in_quotes(file.tensors[spared.front()].name),
             spared.size() > 1 ? " and " + counted(std::ssize(spared) - 1, "other") : "");
}

std::string spare_from_cast(TensorFile& file, DType dtype, std::span<const std::string> patterns, TensorCache& cache) {
  const auto is_plain_integer = [](const NamedTensor& named) {
    return !holds_reals(named.tensor.dtype) && !named.is_packed;
  };
  if (!holds_reals(dtype) && std::ranges::all_of(file.tensors, is_plain_integer)) return "";
  std::vector<size_t> all(file.tensors.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<size_t> spared = spared_among(file, all, patterns, Change::cast, cache);
  std::erase_if(spared, [&](size_t index) { return file.tensors[index].tensor.dtype == dtype; });
  for (const size_t index : spared) file.tensors[index].keeps_type = true;
  return spared_note(file, spared);
}

}  // namespace tensorloupe
