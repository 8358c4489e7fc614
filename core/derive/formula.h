#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/derive/syntax.h"
#include "core/derive/term.h"

namespace tensorloupe {

struct Operand {
  std::string file;  // Its letter.
  std::string name;
  LazyTensor tensor;
};

// What the names in a formula stand for.
class Scope {
 public:
  virtual ~Scope() = default;
  virtual bool has_file(std::string_view letter) const = 0;
  // Whether the word, with no quotes, stands for a tensor.
  virtual bool has_word(std::string_view word) const = 0;
  // As a formula that names its files and tensors. Fails, with advice, if it stands for none.
  virtual std::string spell_out(std::string_view word) const = 0;

  struct Found {
    std::vector<Operand> operands;
    bool is_glob = false;
  };
  // By an exact name, or else a glob. Fails if there is none.
  virtual Found find(std::string_view letter, const std::string& name, bool as_stored) const = 0;
};

struct Derived {
  LazyTensor tensor;
  std::string formula;  // Spelled out, so that it means the same anywhere.
  std::vector<Operand> operands;
  AxisOrigins origins;
  bool ends_in_cast = false;
};

// For one that is spelled out, once its files go by other letters.
std::string with_other_letters(std::string_view formula, const std::map<std::string, std::string>& letters);

// Reads no values. Fails with a FormulaError.
Derived derive(std::string_view formula, const Scope& scope);

}  // namespace tensorloupe
