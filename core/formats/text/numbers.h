#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/store/lazy_tensor.h"

// Numbers as programs and spreadsheets write them.
namespace tensorloupe {

struct TextNumber {
  double real = 0;
  std::optional<double> imaginary;
};

// The other of '.' and ',' may separate thousands. Words for a missing value give NaN, and true and false 1 and 0.
std::optional<TextNumber> parse_number(std::string_view text, char decimal_mark = '.');

// Likewise for a table's cell, where 12.5% is 0.125.
std::optional<TextNumber> parse_cell(std::string_view text, char decimal_mark);

// Gathers the values of one tensor: f64, or c128 if any is complex.
class NumberList {
 public:
  // `text` is what the number was parsed from.
  void add(const TextNumber& number, std::string_view text);
  void set_last_imaginary(double value);
  int64_t size() const { return std::ssize(real_); }
  // Says so if an integer had more digits than f64 holds. Otherwise empty.
  const std::string& rounding_note() const { return rounding_note_; }
  LazyTensor take(const Shape& shape);

 private:
  std::vector<double> real_;
  std::vector<double> imaginary_;  // Up to the last complex value.
  std::string rounding_note_;
};

}  // namespace tensorloupe
