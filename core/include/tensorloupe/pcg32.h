#pragma once

#include <cstdint>

#include "tensorloupe/detail/portable.h"

namespace tensorloupe {

// The PCG XSH-RR 64/32 generator, seeded as tiny-cuda-nn seeds it.
class Pcg32 {
 public:
  // Any number of steps, as one multiply and one add.
  struct Jump {
    uint64_t multiplier = 1;
    uint64_t increment = 0;
  };

  TL_PORTABLE explicit Pcg32(uint64_t seed, uint64_t stream = 1)
      : increment_(2 * stream + 1), state_((seed + increment_) * kMultiplier + increment_) {}

  // From the two words of another implementation.
  TL_PORTABLE static Pcg32 resume(uint64_t state, uint64_t increment) {
    Pcg32 generator(0);
    generator.state_ = state;
    generator.increment_ = increment;
    return generator;
  }
  TL_PORTABLE uint64_t state() const { return state_; }
  TL_PORTABLE uint64_t increment() const { return increment_; }

  TL_PORTABLE uint32_t peek() const {
    const auto mixed = static_cast<uint32_t>((state_ ^ (state_ >> 18)) >> 27);
    const auto turn = static_cast<uint32_t>(state_ >> 59);
    return (mixed >> turn) | (mixed << ((32 - turn) & 31));
  }

  TL_PORTABLE uint32_t next_uint() {
    const uint32_t result = peek();
    advance(Jump{kMultiplier, increment_});
    return result;
  }

  TL_PORTABLE Jump jump(uint64_t steps) const {
    Jump total;
    for (Jump power{kMultiplier, increment_}; steps != 0; steps >>= 1) {
      if ((steps & 1) != 0) total = then(total, power);
      power = then(power, power);
    }
    return total;
  }

  TL_PORTABLE void advance(Jump by) { state_ = state_ * by.multiplier + by.increment; }
  TL_PORTABLE void advance(uint64_t steps) { advance(jump(steps)); }

 private:
  static constexpr uint64_t kMultiplier = 0x5851F42D4C957F2D;

  TL_PORTABLE static Jump then(Jump first, Jump second) {
    return {first.multiplier * second.multiplier, first.increment * second.multiplier + second.increment};
  }

  uint64_t increment_;
  uint64_t state_;
};

}  // namespace tensorloupe
