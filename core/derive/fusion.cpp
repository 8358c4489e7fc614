#include "core/derive/fusion.h"

#include <algorithm>
#include <numeric>

#include "core/compute/plain_values.h"

namespace tensorloupe {
namespace {

bool is_wide_chain(const Chain& chain) {
  return chain.dtype == DType::f64 || chain.dtype == DType::i64 ||
         std::ranges::any_of(chain.parts, [](const Chain::Pointer& part) { return is_wide_chain(*part); });
}

class Compiler {
 public:
  explicit Compiler(const Chain& chain) {
    program.is_wide = is_wide_chain(chain);
    emit(chain, 0);
    // Storing rounds too.
    if (!program.is_wide && (chain.op == Op::to_f16 || chain.op == Op::to_bf16)) program.steps.pop_back();
  }

  Program program;
  std::vector<LazyTensor> inputs;
  int slots = 0;

 private:
  using enum Instruction::Source;

  Instruction with_operand(Op op, const Chain& leaf) {
    if (!leaf.tensor.storage) return {.op = op, .source = constant, .constant = leaf.constant};
    const DType as = leaf.dtype == DType::f64 || leaf.dtype == DType::i64 ? leaf.dtype : DType::f32;
    size_t index = 0;
    while (index < inputs.size() && (inputs[index] != leaf.tensor || program.reads_as[index] != as)) ++index;
    if (index == inputs.size()) {
      inputs.push_back(leaf.tensor);
      program.reads_as.push_back(as);
    }
    return {op, input, static_cast<uint8_t>(index)};
  }

  // Returns the first slot that is still free.
  int keep(const Chain& chain, int free) {
    emit(chain, free);
    program.steps.push_back({.op = Op::save, .slot = static_cast<uint8_t>(free)});
    slots = std::max(slots, free + 1);
    return free + 1;
  }

  // Leaves `running` as the value, and returns the step that has `other` for its operand.
  Instruction meet(Op op, const Chain& running, const Chain& other, int free) {
    emit(running, other.parts.empty() ? free : keep(other, free));
    return other.parts.empty() ? with_operand(op, other) : Instruction{op, slot, static_cast<uint8_t>(free)};
  }

  void emit(const Chain& chain, int free) {
    const std::vector<Chain::Pointer>& parts = chain.parts;
    if (parts.empty()) return program.steps.push_back(with_operand(Op::load, chain));
    Instruction step{chain.op};
    if (parts.size() == 1) {
      emit(*parts[0], free);
      if (chain.op == Op::load) return;
    } else if (parts.size() == 2) {
      const bool is_swapped = !parts[1]->parts.empty();
      step = meet(chain.op, *parts[is_swapped ? 1 : 0], *parts[is_swapped ? 0 : 1], free);
      step.is_swapped = is_swapped;
    } else {
      step = meet(chain.op, *parts[1], *parts[2], keep(*parts[0], free));
      step.slot = static_cast<uint8_t>(free);
    }
    step.on_integers = parts.back()->dtype == DType::i64;
    if (chain.op != Op::to_f32 || program.is_wide) program.steps.push_back(step);
    if (program.is_wide && chain.dtype == DType::f32 && chain.op != Op::to_f32) program.steps.push_back({Op::to_f32});
  }
};

}  // namespace

bool fits_one_program(const Chain& chain) {
  const Compiler compiled(chain);
  return std::ssize(compiled.program.steps) <= Program::kMostSteps &&
         std::ssize(compiled.inputs) <= Program::kMostInputs && compiled.slots <= Program::kMostSlots;
}

LazyTensor fused(const Chain& chain, const Shape& shape) {
  Compiler compiled(chain);
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  const auto leader = std::ranges::find_if(
      compiled.inputs, [&](const LazyTensor& input) { return without_repeats(input.layout).shape == shape; });
  if (leader != compiled.inputs.end()) axes = leader->layout.axes_in_memory_order();
  const Layout dense = Layout::dense(Layout::dense(shape).permuted(axes).shape);

  std::vector<LazyStorage::Pointer> storages;
  std::vector<size_t> storage_of;
  bool reads_across = false;
  for (LazyTensor& input : compiled.inputs) {
    input.layout = repeated_to(shape, input.layout).permuted(axes);
    const Layout own = without_repeats(input.layout);
    reads_across = reads_across || !lie_alike(own, Layout::dense(own.shape));
    storage_of.push_back(std::ranges::find(storages, input.storage) - storages.begin());
    if (storage_of.back() == storages.size()) storages.push_back(input.storage);
  }
  const DType dtype = chain.dtype;
  auto make = [=, program = std::move(compiled.program), inputs = std::move(compiled.inputs)](
                  std::span<const Storage> loaded, const Stretch& output) {
    for_each_box(output, dtype, dense, [&](const Slab& box, const Tensor& out) {
      std::vector<Tensor> parts;
      parts.reserve(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i)
        parts.push_back({loaded[storage_of[i]], inputs[i].dtype, box.within(inputs[i].layout)});
      run_program(program, parts, out);
    });
  };
  Layout layout{shape, dense.strides};
  for (size_t place = 0; place < axes.size(); ++place) layout.strides[axes[place]] = dense.strides[place];
  return {LazyStorage::made(memory_bytes(dtype, dense.count()), std::move(storages),
                            {std::move(make), element_size(dtype), reads_across}),
          dtype, layout};
}

}  // namespace tensorloupe
