#pragma once

#include <cstdint>

#include "tensorloupe/pcg32.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

enum class Init : uint8_t {
  uniform,
  xavier,
  fa_forward,
  fa_backward,
  siren,
  siren_first,
  normal,
  kaiming,
  constant,
  diagonal,
  arange
};

struct Initializer {
  Initializer(Init which = Init::xavier, double times = 1) : kind(which), scale(times) {}
  static Initializer uniform(double from, double to) {
    Initializer result(Init::uniform);
    result.low = from;
    result.high = to;
    return result;
  }
  bool operator==(const Initializer&) const = default;

  Init kind;
  double scale;     // Multiplies every value.
  double low = -1;  // Only uniform has bounds.
  double high = 1;
};

// Fills any strided view, and moves `generator` past the draws that it took.
void initialize(const Tensor& tensor, const Initializer& initializer, Pcg32& generator);

// For constant, diagonal and arange, which draw nothing.
void initialize(const Tensor& tensor, const Initializer& initializer);

// With the pcg32 struct that tiny-cuda-nn uses.
template <class Generator>
  requires requires(Generator generator) { generator.state = generator.inc; }
void initialize(const Tensor& tensor, const Initializer& initializer, Generator& generator) {
  Pcg32 twin = Pcg32::resume(generator.state, generator.inc);
  initialize(tensor, initializer, twin);
  generator.state = twin.state();
}

}  // namespace tensorloupe
