#pragma once

#include "core/formats/tensor_file.h"

namespace tensorloupe {

struct Assignment {
  struct Written {
    std::string name;
    std::string formula;  // Spelled out.
    LazyTensor tensor;
    bool is_new = false;
  };

  std::vector<Written> written;
  std::vector<std::string> notes;
};

// Writes a formula's result into `file`, which is `a`; the others are b, c and so on. `name` is a tensor's, a new one,
// or a glob. For each match of a glob, \1 in the formula is what its first star stood for. A tensor keeps its type,
// unless the formula ends in a cast or the file is to be `saved_as` another. Fails before it changes anything.
Assignment assign(TensorFile& file, const std::string& name, const std::string& formula,
                  std::span<const TensorFile> others, std::optional<DType> saved_as, TensorCache& cache);

}  // namespace tensorloupe
