#pragma once

#include <variant>

#include "core/formats/tensor_file.h"
#include "tensorloupe/initializer.h"

// How to make a document that comes from no file again.
namespace tensorloupe {

struct FromSample {
  std::string title;
};
struct FromText {
  std::string text;
  TableDialect dialect;
};
struct FromInitializer {
  std::string dtype;
  Shape shape;
  Order order = Order::row_major;
  Initializer initializer;
  uint64_t seed = 0;
};
// Nothing, for a file's document or a running program's.
using Provenance = std::variant<std::monostate, FromSample, FromText, FromInitializer>;

TensorFile made_from(const Provenance& provenance);

}  // namespace tensorloupe
