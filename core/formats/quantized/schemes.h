#pragma once

#include <optional>
#include <string_view>

#include "core/base/name_index.h"
#include "core/formats/quantized/markers.h"

namespace tensorloupe::quantized {

class Model {
 public:
  explicit Model(const TensorFile& file) : file_(file) {}

  // Null if there is none.
  const LazyTensor* find(std::string_view name) const;
  // Fails if any is missing.
  std::vector<LazyTensor> parts_of(const Decoding& decoding) const;
  // In the order of their bytes.
  std::span<const std::string_view> names_from(std::string_view prefix) const;
  const Markers& markers() const;
  // For a check that reads values: the first weight speaks for all, so later calls just fail as the first did.
  void settle_once(const std::function<void()>& check) const;

 private:
  const TensorFile& file_;
  mutable std::optional<NameIndex> names_;
  mutable std::vector<std::string_view> sorted_;
  mutable std::optional<Markers> markers_;
  mutable std::optional<std::string> settled_;  // The failure, or empty.
};

// Each is empty unless `named` holds the codes of its scheme, and fails if it does but the other parts or the markers
// do not fit.
std::optional<Decoding> match_scaled(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_gptq_or_awq(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_mlx(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_bitsandbytes(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_ggml_scale(const NamedTensor& named, const Model& model);

// (code - zero point) × scale, from these parts in that order: codes, scales and perhaps zero points.
struct Scaling {
  LazyTensor operator()(std::span<const LazyTensor> parts) const;
  std::string text() const;  // "a scale per row"

  Shape shape;
  Shape block;  // Of the codes that share a scale.
  bool divides = false;
  float factor = 1;
};

// Fails unless it is so. `role` is what the scheme calls the tensor.
void expect_shape(const LazyTensor& tensor, std::string_view role, const Shape& shape);
// For settings that are kept in small tensors.
std::string bytes_of(const LazyTensor& tensor);

}  // namespace tensorloupe::quantized
