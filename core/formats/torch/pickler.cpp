#include "core/formats/torch/pickler.h"

#include "core/base/text.h"

namespace tensorloupe::torch {

void Pickler::number(uint64_t bits, int bytes, std::endian order) {
  for (int i = 0; i < bytes; ++i)
    bytes_ += static_cast<char>(bits >> 8 * (order == std::endian::little ? i : bytes - 1 - i));
}

void Pickler::integer(int64_t value) {
  const bool is_short = std::in_range<int32_t>(value);
  bytes_ += is_short ? "J" : "\x8a\x08";
  number(value, is_short ? 4 : 8);
}

void Pickler::real(double value) {
  bytes_ += 'G';
  number(std::bit_cast<uint64_t>(value), 8, std::endian::big);
}

void Pickler::text(std::string_view value) {
  std::string valid;
  while (!value.empty()) append_character(valid, pop_character(value));
  bytes_ += 'X';
  number(valid.size(), 4);
  bytes_ += valid;
}

void Pickler::global(std::string_view name) {
  const size_t dot = name.rfind('.');
  bytes_ += fmt("c{}\n{}\n", name.substr(0, dot), name.substr(dot + 1));
}

void Pickler::integers(std::span<const int64_t> values) {
  begin();
  for (const int64_t value : values) integer(value);
  end_tuple();
}

void Pickler::begin_dict(bool is_ordered) {
  if (is_ordered) global("collections.OrderedDict");
  bytes_ += is_ordered ? ")R(" : "}(";
}

}  // namespace tensorloupe::torch
