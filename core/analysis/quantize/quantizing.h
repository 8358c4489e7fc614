#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/compute/pair_sums.h"
#include "core/formats/tensor_file.h"

// What quantizing would do to a tensor.
namespace tensorloupe {

class TensorCache;

struct QuantScheme {
  // A float type, fp8, a ggml type, nf4, or int2 to int8.
  static QuantScheme named(std::string_view name);
  std::string name() const;
  // With its groups: "int4, groups of 128 along axis -1".
  std::string text() const;
  // Fails for settings that contradict each other.
  void check() const;
  bool has_levels() const { return integer_bits > 0 || is_nf4; }  // Then `dtype` means nothing.
  bool has_blocks() const;
  bool has_groups() const { return has_levels() || group.has_value(); }
  // Bits a value, scales included, for a tensor of this shape. Scales and zero points count as 16 bits each, but NF4's
  // as 32.
  double bits_per_value(const Shape& shape) const;
  bool operator==(const QuantScheme&) const = default;

  DType dtype = DType::q4_0;
  int integer_bits = 0;
  bool is_nf4 = false;
  // Values along `axis` that share a scale; 0 is the whole axis. A float type is scaled only if this is given.
  std::optional<int64_t> group;
  int axis = -1;
  bool has_zero_point = false;
};

struct Quantized {
  LazyTensor tensor;
  int64_t block = 0;  // Elements of its memory that share a scale. 0 for none, or for a block type, which knows.
};
// Fails at once if the scheme does not suit the type or shape, and on loading if it does not suit the values.
Quantized lazy_quantized(const LazyTensor& tensor, const QuantScheme& scheme);

struct QuantReport {
  // As text: the relative and the largest error, the flushed values and their share, and those that overflowed.
  std::array<std::string, 5> figures() const;

  size_t tensor;
  PairSums sums;
  std::string skipped;  // The reason, if it was.
};
// For each scheme, in the order of the tensors.
std::vector<std::vector<QuantReport>> try_quantizing(std::span<const NamedTensor> tensors,
                                                     std::span<const QuantScheme> schemes, TensorCache& cache);

}  // namespace tensorloupe
