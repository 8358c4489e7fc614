#include "core/memory/signal.h"

#include <array>
#include <cmath>
#include <numeric>

#include "core/base/progress.h"
#include "core/compute/initializers.h"
#include "core/compute/memory.h"

namespace tensorloupe {
namespace {

constexpr auto kActivations =
    std::to_array<ActivationInfo>({{Activation::none, "none"}, {Activation::relu, "relu"}, {Activation::tanh, "tanh"}});

std::vector<double> drawn(const Initializer& initializer, const Shape& shape, Pcg32& generator) {
  const Tensor tensor = allocate_tensor(Device::cpu, DType::f32, shape);
  fill(tensor, plan_fill(initializer, DType::f32, shape, generator));
  const auto* values = reinterpret_cast<const float*>(tensor.storage.data());
  return {values, values + element_count(shape)};
}

double root_mean_square(const std::vector<double>& values) {
  // Unlike a sum of squares, this does not overflow before the values do.
  double norm = 0;
  for (const double value : values) norm = std::hypot(norm, value);
  return norm / std::sqrt(static_cast<double>(values.size()));
}

double activated(double sum, Activation activation) {
  return activation == Activation::relu ? std::max(sum, 0.0) : activation == Activation::tanh ? std::tanh(sum) : sum;
}

}  // namespace

std::span<const ActivationInfo> all_activations() { return kActivations; }

std::vector<double> signal_sizes(const Stack& stack) {
  constexpr int64_t kWidth = Stack::kWidth;
  Pcg32 generator(1337);
  std::vector<double> signal = drawn(initializer_named("normal"), {Stack::kBatch, kWidth}, generator);
  std::vector<double> sizes{root_mean_square(signal)};
  for (int layer = 0; layer < Stack::kDepth; ++layer) {
    report_progress(layer, Stack::kDepth);
    const std::vector<double> weights = drawn(stack.initializer, {kWidth, kWidth}, generator);
    std::vector<double> next(signal.size());
    for (int64_t i = 0; i < std::ssize(next); ++i) {
      const auto input = signal.begin() + i / kWidth * kWidth;
      next[i] = activated(std::transform_reduce(input, input + kWidth, weights.begin() + i % kWidth * kWidth, 0.0),
                          stack.activation);
    }
    signal = std::move(next);
    sizes.push_back(root_mean_square(signal));
  }
  return sizes;
}

std::string_view signal_fate(std::span<const double> sizes) {
  const double gain = sizes.back() / sizes.front();
  return gain < 0.1 ? "vanishes" : gain <= 10 ? "holds" : "explodes";
}

}  // namespace tensorloupe
