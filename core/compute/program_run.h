#pragma once

#include <array>
#include <bit>

#include "core/compute/lane_math.h"
#include "core/compute/plain_values.h"
#include "core/compute/program.h"

#ifdef __CUDA_ARCH__
#define TL_EACH_LANE _Pragma("unroll")
#define TL_OUT_OF_LINE __device__ __noinline__
#else
#define TL_EACH_LANE
#define TL_OUT_OF_LINE __attribute__((noinline))
#endif

// The arithmetic of a Program, for both back ends. Each takes some lanes through all the steps at once, which pays for
// choosing a step. Only reading and writing memory differ.
namespace tensorloupe {

// Divides numbers under 2^31 by a multiplication, which is many times quicker.
struct Divisor {
  Divisor() = default;
  explicit Divisor(int64_t number)
      : value(number), shift(31 + std::bit_width(value - 1)), factor(((uint64_t{1} << shift) + value - 1) / value) {}
  TL_PORTABLE uint32_t into(uint32_t number) const { return uint64_t{number} * factor >> shift; }

  uint32_t value = 1;
  uint32_t shift = 0;
  uint32_t factor = 1;
};

struct ProgramInput {
  static constexpr int kMostAxes = 4;

  // `axes` is the rank, or more.
  TL_PORTABLE int64_t offset_at(uint32_t position, int axes = kMostAxes) const {
    int64_t offset = 0;
    TL_EACH_LANE
    for (int axis = 0; axis + 1 < axes; ++axis) {
      const uint32_t rest = sizes[axis].into(position);
      offset += (position - rest * sizes[axis].value) * strides[axis];
      position = rest;
    }
    return offset + position * strides[axes - 1];
  }

  PlainValues values;
  int rank = 1;
  std::array<Divisor, kMostAxes> sizes{};  // Innermost first.
  std::array<int64_t, kMostAxes> strides{};
};

struct ProgramRun {
  static constexpr int64_t kMostElements = int64_t{1} << 30;

  std::array<Instruction, Program::kMostSteps> steps;
  std::array<ProgramInput, Program::kMostInputs> inputs;
  int step_count = 0;
  int input_count = 0;
  bool is_wide = false;
  DType out_type = DType::f32;
  std::byte* out = nullptr;
  uint32_t count = 0;
};

TL_PORTABLE uint64_t whole_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 != 0 ? base : 1;
  return result;
}

// Overflow wraps, and division by zero gives 0, as in NumPy.
TL_PORTABLE int64_t whole_step(Op op, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const bool is_usual_divisor = b != 0 && b != -1;
  switch (op) {
    case Op::add:
      return static_cast<int64_t>(x + y);
    case Op::subtract:
      return static_cast<int64_t>(x - y);
    case Op::multiply:
      return static_cast<int64_t>(x * y);
    case Op::square:
      return static_cast<int64_t>(x * x);
    case Op::negate:
      return static_cast<int64_t>(0 - x);
    case Op::abs:
      return static_cast<int64_t>(a < 0 ? 0 - x : x);
    case Op::sign:
      return a < 0 ? -1 : a > 0 ? 1 : 0;
    case Op::floor_divide:
      return is_usual_divisor ? a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0) : static_cast<int64_t>(x * y);
    case Op::remainder:
      return !is_usual_divisor || a % b == 0 ? 0 : a % b + ((a < 0) != (b < 0) ? b : 0);
    case Op::power:
      return b < 0 && a != 1 && a != -1 ? 0 : static_cast<int64_t>(whole_power(x, y));
    case Op::minimum:
      return a < b ? a : b;
    case Op::maximum:
      return a < b ? b : a;
    case Op::bit_and:
      return a & b;
    case Op::bit_or:
      return a | b;
    case Op::bit_xor:
      return a ^ b;
    case Op::shift_left:
      return y < 64 ? static_cast<int64_t>(x << y) : 0;
    case Op::shift_right:
      return a >> (y < 64 ? y : 63);
    default:
      return a;
  }
}

// The steps that are too rare, or too long, to be worth a loop of their own.
TL_OUT_OF_LINE inline double step_on_integers(Op op, double left, double right) {
  const auto a = reinterpret_bits<int64_t>(left);
  const auto b = reinterpret_bits<int64_t>(right);
  switch (op) {
    case Op::less:
      return a < b ? 1 : 0;
    case Op::less_equal:
      return a <= b ? 1 : 0;
    case Op::equal:
      return a == b ? 1 : 0;
    case Op::not_equal:
      return a != b ? 1 : 0;
    case Op::to_real:
      return static_cast<double>(a);
    default:
      return reinterpret_bits<double>(whole_step(op, a, b));
  }
}

TL_OUT_OF_LINE inline double step_on_reals(Op op, double a, double b) {
  switch (op) {
    case Op::floor_divide:
    case Op::remainder: {
      const double rest = fmod(a, b);
      const bool is_past = rest != 0 && (rest < 0) != (b < 0);
      if (op == Op::remainder) return is_past ? rest + b : rest == 0 ? copysign(0.0, b) : rest;
      return b == 0 ? a / b : copysign(rint((a - rest) / b) - (is_past ? 1 : 0), a / b);
    }
    case Op::power:
      return pow(a, b);
    case Op::exp:
      return exp(a);
    case Op::log:
      return log(a);
    case Op::log1p:
      return log1p(a);
    case Op::log2:
      return log2(a);
    case Op::log10:
      return log10(a);
    case Op::tanh:
      return tanh(a);
    case Op::sin:
      return sin(a);
    case Op::cos:
      return cos(a);
    case Op::to_f16:
    case Op::to_bf16: {
      const Encoding type = op == Op::to_f16 ? Encoding{Kind::floating, 16, 5, 10, 15, Specials::ieee}
                                             : Encoding{Kind::floating, 16, 8, 7, 127, Specials::ieee};
      return decode_small_float(type, encode_small_float(type, a));
    }
    case Op::to_integer:
      return reinterpret_bits<double>(encode_integer({Kind::signed_integer, 64}, trunc(a)));
    default:
      return a;
  }
}

// The commonest steps, which are worth a loop for each sort of operand. Returns whether it was one.
template <class Lane, size_t kCount, class Operand>
TL_PORTABLE bool apply_quick_step(const Instruction& step, std::array<Lane, kCount>& value, const Operand& operand) {
  const auto each = [&](const auto& function) {
    TL_EACH_LANE
    for (size_t i = 0; i < kCount; ++i) value[i] = static_cast<Lane>(function(value[i], operand(i)));
    return true;
  };
  if (std::is_same_v<Lane, double> && step.on_integers) return false;
  constexpr Lane kYes = 1;
  constexpr Lane kNo = 0;
  if (step.op == Op::add) return each([](Lane a, Lane b) { return a + b; });
  if (step.op == Op::multiply) return each([](Lane a, Lane b) { return a * b; });
  if (step.op == Op::subtract)
    return step.is_swapped ? each([](Lane a, Lane b) { return b - a; }) : each([](Lane a, Lane b) { return a - b; });
  if (step.op != Op::less) return false;
  return step.is_swapped ? each([](Lane a, Lane b) { return b < a ? kYes : kNo; })
                         : each([](Lane a, Lane b) { return a < b ? kYes : kNo; });
}

template <class Lane, size_t kCount>
TL_PORTABLE void apply_step(const Instruction& step, std::array<Lane, kCount>& value,
                            const std::array<Lane, kCount>& operand) {
  if (apply_quick_step(step, value, [&](size_t i) { return operand[i]; })) return;
  const auto each = [&](const auto& function) {
    TL_EACH_LANE
    for (size_t i = 0; i < kCount; ++i) value[i] = static_cast<Lane>(function(value[i], operand[i]));
  };
  const bool is_swapped = step.is_swapped;
  const Op op = step.op;
  if constexpr (std::is_same_v<Lane, double>) {
    if (step.on_integers)
      return each([=](Lane a, Lane b) { return step_on_integers(op, is_swapped ? b : a, is_swapped ? a : b); });
  }
  constexpr Lane kYes = 1;
  constexpr Lane kNo = 0;
  switch (op) {
    case Op::divide:
      return each([=](Lane a, Lane b) { return (is_swapped ? b : a) / (is_swapped ? a : b); });
    case Op::minimum:
      return each([](Lane a, Lane b) { return a < b || std::isnan(a) ? a : b; });
    case Op::maximum:
      return each([](Lane a, Lane b) { return a > b || std::isnan(a) ? a : b; });
    case Op::less_equal:
      return each([=](Lane a, Lane b) { return (is_swapped ? b : a) <= (is_swapped ? a : b) ? kYes : kNo; });
    case Op::equal:
      return each([](Lane a, Lane b) { return a == b ? kYes : kNo; });
    case Op::not_equal:
      return each([](Lane a, Lane b) { return a != b ? kYes : kNo; });
    default:
      return each([=](Lane a, Lane b) { return step_on_reals(op, is_swapped ? b : a, is_swapped ? a : b); });
  }
}

template <class Lane, size_t kCount>
TL_PORTABLE void apply_step(const Instruction& step, std::array<Lane, kCount>& value) {
  const auto each = [&](const auto& function) {
    TL_EACH_LANE
    for (size_t i = 0; i < kCount; ++i) value[i] = static_cast<Lane>(function(value[i]));
  };
  const Op op = step.op;
  if constexpr (std::is_same_v<Lane, double>) {
    if (step.on_integers) return each([op](Lane a) { return step_on_integers(op, a, a); });
    if (op == Op::to_f32) return each([](Lane a) { return static_cast<float>(a); });
  } else {
    if (op == Op::exp) return each([](Lane a) { return lane_exp(a); });
    if (op == Op::log) return each([](Lane a) { return lane_log(a); });
    if (op == Op::to_f16) return each([](Lane a) { return HalfCodec()(nearest_f16_bits(a)); });
    if (op == Op::to_bf16) return each([](Lane a) { return BrainFloatCodec()(nearest_bf16_bits(a)); });
  }
  switch (op) {
    case Op::negate:
      return each([](Lane a) { return -a; });
    case Op::abs:
      return each([](Lane a) { return std::abs(a); });
    case Op::sign:
      return each([](Lane a) { return a > 0 ? Lane{1} : a < 0 ? Lane{-1} : a + Lane{0}; });
    case Op::square:
      return each([](Lane a) { return a * a; });
    case Op::sqrt:
      return each([](Lane a) { return std::sqrt(a); });
    case Op::floor:
      return each([](Lane a) { return std::floor(a); });
    case Op::ceil:
      return each([](Lane a) { return std::ceil(a); });
    case Op::trunc:
      return each([](Lane a) { return std::trunc(a); });
    case Op::rint:
      return each([](Lane a) { return std::rint(a); });
    default:
      return each([op](Lane a) { return step_on_reals(op, a, a); });
  }
}

// `memory` has read(input, lanes), save(slot, lanes), and restore(slot, take), which calls take(lane, value) for each.
template <class Lane, size_t kCount, class Memory>
TL_PORTABLE void run_steps(const ProgramRun& run, Memory& memory, std::array<Lane, kCount>& value) {
  using enum Instruction::Source;
  for (int next = 0; next < run.step_count; ++next) {
    const Instruction step = run.steps[next];
    if (step.source == none) {
      step.op == Op::save ? memory.save(step.slot, value) : apply_step(step, value);
      continue;
    }
    if (step.op == Op::load && step.source == input) {
      memory.read(step.index, value);
      continue;
    }
    alignas(64) std::array<Lane, kCount> operand;
    if (step.source == input) {
      memory.read(step.index, operand);
    } else if (step.source == slot) {
      memory.restore(step.index, [&](size_t i, Lane kept) { operand[i] = kept; });
    } else {
      const auto number = static_cast<Lane>(step.constant);
      if (apply_quick_step(step, value, [number](size_t) { return number; })) continue;
      TL_EACH_LANE
      for (size_t i = 0; i < kCount; ++i) operand[i] = number;
    }
    if (step.op == Op::load) {
      value = operand;
    } else if (step.op == Op::choose) {
      memory.restore(step.slot, [&](size_t i, Lane condition) { value[i] = condition != 0 ? value[i] : operand[i]; });
    } else {
      apply_step(step, value, operand);
    }
  }
}

// Calls write(narrow), where narrow(lane) is what the output stores.
template <class Lane, class Write>
TL_PORTABLE void with_output_type(DType dtype, const Write& write) {
  if (dtype == DType::f32) return write([](Lane value) { return static_cast<float>(value); });
  if (dtype == DType::bf16) return write([](Lane value) { return nearest_bf16_bits(static_cast<float>(value)); });
  if (dtype == DType::f16) return write([](Lane value) { return nearest_f16_bits(static_cast<float>(value)); });
  if (dtype == DType::boolean) return write([](Lane value) { return static_cast<uint8_t>(value != 0 ? 1 : 0); });
  if constexpr (std::is_same_v<Lane, double>) write([](Lane value) { return value; });
}

}  // namespace tensorloupe
