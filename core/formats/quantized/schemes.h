#pragma once

#include <optional>
#include <string_view>

#include "core/base/name_index.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe::quantized {

// What the model's config says of its quantization, where the tensors cannot.
struct Config {
  std::string method;
  std::string variant;  // In lower case: "gemm", "gptq_v2"…
  std::optional<int64_t> group_size;
  Shape block;
  bool was_found = false;
};

class Model {
 public:
  explicit Model(const TensorFile& file);

  // Null if there is none.
  const LazyTensor* find(std::string_view name) const;
  // Fails if any is missing.
  std::vector<LazyTensor> parts_of(const Decoding& decoding) const;
  const Config& config() const;

 private:
  const TensorFile& file_;
  mutable std::optional<NameIndex> names_;
  mutable std::optional<Config> config_;
};

// Each is empty unless `named` holds the codes of its scheme, and fails if it does but the other parts do not fit.
std::optional<Decoding> match_scaled(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_gptq_or_awq(const NamedTensor& named, const Model& model);
std::optional<Decoding> match_bitsandbytes(const NamedTensor& named, const Model& model);

// Fails unless it is so. `role` is what the scheme calls the tensor.
void expect_shape(const LazyTensor& tensor, std::string_view role, const Shape& shape);

}  // namespace tensorloupe::quantized
