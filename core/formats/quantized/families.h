#pragma once

#include "core/formats/quantized/schemes.h"

namespace tensorloupe::quantized {

// A tensor of codes and the tensors that go with it, whether or not we know their scheme.
struct Family {
  // Empty unless `named` is the codes of a packed weight.
  static std::optional<Family> of(const NamedTensor& named, const Model& model);

  std::string prefix;                  // Of the relatives' names.
  std::vector<std::string> relatives;  // They may bear on the weight's values.
  std::vector<std::string> in_laws;    // The scales of the layer's activations.
  std::string likely_scheme;           // By the names alone. May be empty.
};

}  // namespace tensorloupe::quantized
