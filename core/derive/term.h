#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/compute/program.h"
#include "core/store/lazy_tensor.h"

namespace tensorloupe {

inline constexpr int64_t kLargestResult = int64_t{1} << 36;
// Fails past that. Returns the shape.
Shape check_result_size(const Shape& shape);

// Index i of an axis stands for index start + i · step of an operand's. So an embedding's rows keep their tokens.
struct AxisOrigin {
  size_t operand;
  int axis;
  int64_t start = 0;
  int64_t step = 1;
};
using AxisOrigins = std::vector<std::optional<AxisOrigin>>;

// Element-wise work that is still one tree, so that it can become one Program.
struct Chain {
  using Pointer = std::shared_ptr<const Chain>;

  DType dtype;
  Op op = Op::load;  // With one part, that part as it is. With none, the tensor, or if it has no storage the constant.
  std::vector<Pointer> parts;
  LazyTensor tensor;
  double constant = 0;  // Of an i64, its bits.
};

// A value within a formula.
struct Term {
  static Term of(const LazyTensor& tensor);
  static Term real(double value);
  static Term integer(int64_t value);
  static Term truth(bool value);

  DType dtype() const { return chain->dtype; }
  int rank() const { return static_cast<int>(shape.size()); }
  // Only a number that was typed, or comes from such alone. As in NumPy, it takes the type of what it meets.
  bool is_number() const { return chain->parts.empty() && !chain->tensor.storage; }
  double number() const;
  std::string text() const;  // f32 3×4
  // Ends the fusing.
  LazyTensor tensor() const;
  Term settled() const { return holding(tensor(), origins); }
  // What comes of it by any other means.
  Term holding(const LazyTensor& result, AxisOrigins result_origins, int64_t other_passes = 0) const;

  Chain::Pointer chain;
  Shape shape;
  AxisOrigins origins;
  int64_t passes = 1;  // At most, counting twice what is used twice.
};

// Arithmetic is done in f32, f64, i64 or bool. Narrower types are first widened, and the rest is NumPy's rule.
DType common_type(std::span<const Term> terms);
DType real_type_of(const Term& term);
Shape broadcast_shape(const Shape& a, const Shape& b);

// Each checks types and shapes at once, and computes nothing.
Term apply_op(Op op, const Term& operand);
Term apply_op(Op op, const Term& left, const Term& right);
Term inverted(const Term& operand);  // ~
Term chosen(const Term& condition, const Term& yes, const Term& no);
Term cast_to(DType dtype, const Term& term);

}  // namespace tensorloupe
