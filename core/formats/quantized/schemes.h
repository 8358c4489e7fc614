#pragma once

#include <optional>
#include <string_view>

#include "core/base/name_index.h"
#include "core/formats/quantized/code_rows.h"
#include "core/formats/quantized/markers.h"

namespace tensorloupe::quantized {

class Model {
 public:
  explicit Model(const TensorFile& file) : file_(file) {}

  // Null if there is none.
  const LazyTensor* find(std::string_view name) const;
  std::optional<std::string> first_of(const std::vector<std::string>& names) const;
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
std::optional<Decoding> match_fp4(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_compressed_tensors(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_awq_gemv(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_chatglm(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_comfy(const NamedTensor& named, const Model& model, const LayerMarker& marker);
std::optional<Decoding> match_bitsandbytes(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_ggml_scale(const NamedTensor& named, const Model& model);

// (code - zero point) × scale, from these parts in that order: codes, scales and perhaps zero points.
struct Scaling {
  LazyTensor operator()(std::span<const LazyTensor> parts) const;
  std::string text() const;  // "a scale per row"
  std::string terms_at(std::span<const LazyTensor> parts, const Index& index) const;

  Shape shape;
  Shape block;  // Of the codes that share a scale.
  bool divides = false;
  float factor = 1;
};

Decoding rows_decoding(std::string name, std::string scheme, std::vector<std::string> parts,
                       const std::function<CodeRows(std::span<const LazyTensor> parts)>& describe);
CodeRows signed_nibbles(const LazyTensor& codes, const LazyTensor& row_scales, bool is_high_first);
// MX formats keep their exponents as plain bytes.
LazyTensor as_exponents(LazyTensor scales);

// Fails unless it is so. `role` is what the scheme calls the tensor.
void expect_shape(const LazyTensor& tensor, std::string_view role, const Shape& shape);
// For settings that are kept in small tensors.
std::string bytes_of(const LazyTensor& tensor);

}  // namespace tensorloupe::quantized
