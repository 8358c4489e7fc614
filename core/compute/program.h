#pragma once

#include <cstdint>
#include <vector>

#include "core/tensor/dtype.h"
#include "tensorloupe/tensor.h"

// A chain of element-wise steps that runs in one pass. It is data for one fixed kernel; nothing is compiled.
namespace tensorloupe {

// Each changes the one running value. Truth is 0 or 1.
enum class Op : uint8_t {
  // With an operand.
  load,
  choose,  // Takes the operand where the slot is 0.
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  minimum,
  maximum,
  less,
  less_equal,
  equal,
  not_equal,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  // Without.
  save,  // Into the slot.
  negate,
  abs,
  sign,
  square,
  sqrt,
  exp,
  log,
  log1p,
  log2,
  log10,
  tanh,
  sin,
  cos,
  floor,
  ceil,
  trunc,
  rint,
  to_f32,
  to_f16,
  to_bf16,
  to_real,
  to_integer,
};

struct alignas(16) Instruction {
  enum class Source : uint8_t { none, input, constant, slot };

  Op op = Op::load;
  Source source = Source::none;
  uint8_t index = 0;  // Of the input or slot that is the operand.
  uint8_t slot = 0;
  bool is_swapped = false;   // The operand is on the left.
  bool on_integers = false;  // The values are the bits of i64s.
  double constant = 0;
};

struct Program {
  static constexpr int kMostSteps = 96;
  static constexpr int kMostInputs = 8;
  static constexpr int kMostSlots = 6;

  std::vector<Instruction> steps;
  std::vector<DType> reads_as;  // For each input: f32, f64 or i64.
  bool is_wide = false;         // Computes in 64 bits rather than in f32.
};

// The inputs have the shape of `out`, with a stride of 0 where they repeat; they may have any real type, and be
// streamed. `out` is row-major, and f64, f32, f16, bf16, i64 or boolean.
void run_program(const Program& program, std::span<const Tensor> inputs, const Tensor& out);

}  // namespace tensorloupe
