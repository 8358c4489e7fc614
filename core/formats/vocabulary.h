#pragma once

#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// A model's tokens, by their ids, as the bytes that they stand for.
struct Vocabulary {
  // From a GGUF's metadata, or else the tokenizer.json beside the weights. Empty if there is none that can be read.
  static Vocabulary of(const TensorFile& file);

  // In quotes, so that spaces show. Empty for an id that has no token.
  std::string label(int64_t id) const;
  // The ids, best first: the very text, then that after a space, then in another case, then tokens that contain it.
  std::vector<int64_t> search(std::string_view text) const;

  std::vector<std::string> tokens;
};

}  // namespace tensorloupe
