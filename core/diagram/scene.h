#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/memory/bandwidth.h"
#include "core/memory/byte_map.h"
#include "core/memory/choices.h"
#include "core/memory/kernel/study.h"
#include "core/memory/transition.h"
#include "core/picture/coloring.h"
#include "core/picture/plane.h"
#include "core/tensor/element.h"

namespace tensorloupe {

// What a place in a diagram stands for.
struct Pointee {
  bool operator==(const Pointee&) const = default;

  std::optional<Index> index;
  std::optional<int64_t> slot;
  std::optional<size_t> tensor;
  bool is_in_heatmap = false;
  std::optional<int> lane;
  std::optional<int> bank;
  std::optional<int64_t> warp;  // Another than the one shown.
  std::optional<Index> place;   // The row and column of a CuTe layout.
  bool is_in_overview = false;
};

// Some elements of one storage.
struct Wish {
  bool operator==(const Wish&) const = default;

  LazyStorage::Pointer storage;
  DType dtype;
  std::vector<int64_t> offsets;  // Rising.
};

class Readings {
 public:
  Readings(TensorCache& cache, std::vector<Wish> wishes);
  std::optional<Element> find(const LazyStorage::Pointer& storage, DType dtype, int64_t offset) const;

 private:
  std::vector<Wish> wishes_;
  std::vector<std::vector<Element>> elements_;
};

struct SignalCurve {
  Initializer initializer;
  std::vector<double> sizes;
};
// That of the stack itself comes first.
std::vector<SignalCurve> signal_curves(const Stack& stack, bool with_others);

// All that a diagram shows. The null parts are not there yet, or not needed for the topic.
struct Scene {
  // The element under the pointer, or else the first that is selected.
  std::optional<Index> focus() const;
  Warp warp(WarpShape shape) const;
  // Of the chosen access. Empty while a typed one has none.
  std::optional<AccessCost> cost() const;
  // For a row, a column and a tile; or for the typed access and its fixes.
  std::vector<NamedCost> all_costs() const;

  std::shared_ptr<const MemoryModel> model;
  DiagramChoices choices;
  AxisChoice axes;
  std::string name;
  size_t tensor = 0;
  std::optional<Selection> selection;
  Pointee hovered;
  Index anchor;  // A tensor that is too large is shown around this.
  std::optional<Transition> transition;
  float progress = 1;
  bool is_slide = false;  // Nobody can point at it.
  std::optional<Coloring> coloring;
  std::shared_ptr<const Readings> readings;
  std::shared_ptr<const KernelStudy> kernel;
  std::shared_ptr<const CuteStudy> cute;
  bool is_stale = false;  // Those are of the last text that made sense.
  std::shared_ptr<const Bandwidths> bandwidths;
  std::shared_ptr<const std::vector<ByteMap>> maps;
  std::shared_ptr<const std::vector<SignalCurve>> signals;
};

}  // namespace tensorloupe
