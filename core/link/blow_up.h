#pragma once

#include <string>
#include <vector>

#include "core/formats/json/fields.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::link {

// A watch's account of the first NaN or infinity. The tensors that come with it are the evidence.
struct BlowUp {
  struct Layer {
    std::string name;
    // For each of the last steps. NaN where it is not known, and infinite where the values were bad.
    std::vector<double> gradient_sizes;
    std::vector<double> update_ratios;
  };

  static BlowUp from(const Json& json);
  Json json() const;

  std::string sentence;
  std::string first_bad;  // The names of those tensors. Either may be empty.
  std::string last_finite;
  Index cell;        // The first bad one, in `first_bad`.
  int64_t step = 0;  // The last of the layers' figures.
  std::vector<Layer> layers;
};

}  // namespace tensorloupe::link
