#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tensorloupe/initializer.h"

// How the size of a signal changes on its way through a deep stack of freshly initialized layers.
namespace tensorloupe {

enum class Activation : uint8_t { none, relu, tanh };

struct ActivationInfo {
  Activation activation;
  std::string_view name;
};
std::span<const ActivationInfo> all_activations();

struct Stack {
  static constexpr int kWidth = 128;
  static constexpr int kDepth = 20;
  static constexpr int kBatch = 32;

  bool operator==(const Stack&) const = default;

  Initializer initializer;
  Activation activation = Activation::relu;
};

// The root mean square of a standard normal input, and of each layer's output. One pcg32(1337) makes the input and then
// the weights, as f32.
std::vector<double> signal_sizes(const Stack& stack);

// "vanishes" or "explodes" if it ends more than ten times smaller or larger, else "holds".
std::string_view signal_fate(std::span<const double> sizes);

}  // namespace tensorloupe
