#pragma once

#include <variant>

#include "core/formats/tensor_file.h"
#include "tensorloupe/initializer.h"

// How to make a document that comes from no file again.
namespace tensorloupe {

class Document;
struct Derived;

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
struct FormulaSource {
  std::string letter;  // As the formula has it.
  std::shared_ptr<const Document> document;
  // As they were when the result was derived.
  uint64_t version = 0;
  uint64_t lineage = 0;
};
struct FromFormula {
  std::string text;  // Spelled out.
  std::vector<FormulaSource> sources;
  std::shared_ptr<const Derived> derived;  // Null if it no longer holds.
  bool is_frozen = false;                  // The sources are copies, as they were.
  std::string home;                        // The letter of the file whose names were bare when it was typed.
};
// Nothing, for a file's document or a running program's.
using Provenance = std::variant<std::monostate, FromSample, FromText, FromInitializer, FromFormula>;

// Sets `derived` from the sources as they are now. Fails if the formula does not hold for them.
void derive_anew(FromFormula& formula);

TensorFile made_from(const Provenance& provenance);

}  // namespace tensorloupe
