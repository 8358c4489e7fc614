#include "core/diagram/scene.h"

#include <algorithm>

#include "core/compute/memory.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {

Readings::Readings(TensorCache& cache, std::vector<Wish> wishes) : wishes_(std::move(wishes)) {
  for (const Wish& wish : wishes_) {
    LazyTensor all{wish.storage, wish.dtype};
    all.layout = Layout::dense({slots_in(all)});
    elements_.push_back(read_elements(cache.open(all, TensorCache::Use::once), wish.offsets));
  }
}

std::optional<Element> Readings::find(const LazyStorage::Pointer& storage, DType dtype, int64_t offset) const {
  for (size_t i = 0; i < wishes_.size(); ++i) {
    const Wish& wish = wishes_[i];
    if (wish.storage != storage || wish.dtype != dtype) continue;
    const auto found = std::ranges::lower_bound(wish.offsets, offset);
    if (found != wish.offsets.end() && *found == offset) return elements_[i][found - wish.offsets.begin()];
  }
  return std::nullopt;
}

std::vector<SignalCurve> signal_curves(const Stack& stack, bool with_others) {
  std::vector<SignalCurve> curves{{stack.initializer, signal_sizes(stack)}};
  if (!with_others) return curves;
  for (const Initializer& other : {Initializer(Init::normal), Initializer(Init::uniform), Initializer(Init::kaiming),
                                   Initializer(Init::xavier), Initializer(Init::normal, 0.02)}) {
    if (other != stack.initializer) curves.push_back({other, signal_sizes({other, stack.activation})});
  }
  return curves;
}

std::optional<Index> Scene::focus() const {
  if (hovered.index || hovered.slot) return hovered.index;
  return selection ? std::optional(selection->first) : std::nullopt;
}

Warp Scene::warp(WarpShape shape) const {
  return {shape, axes.row_axis, axes.column_axis, selection ? selection->first : anchor};
}

std::optional<AccessCost> Scene::cost() const {
  if (choices.is_typed) return kernel ? std::optional(kernel->cost) : std::nullopt;
  return access_cost(model->addressing(), model->dtype(), warp(choices.warp));
}

std::vector<NamedCost> Scene::all_costs() const {
  std::vector<NamedCost> costs;
  if (!choices.is_typed) {
    for (const WarpShapeInfo& row : all_warp_shapes())
      costs.push_back({std::string(row.name), access_cost(model->addressing(), model->dtype(), warp(row.shape))});
  } else if (kernel && !is_stale) {
    costs.push_back({"typed", kernel->cost});
    if (kernel->padded) costs.push_back({"padded", kernel->padded->after->cost});
    if (kernel->swizzled) costs.push_back({"swizzled", kernel->swizzled->after->cost});
  }
  return costs;
}

}  // namespace tensorloupe
