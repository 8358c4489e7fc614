#include "core/formats/json/byte_lists.h"

#include <array>
#include <bit>
#include <cstring>

namespace tensorloupe {
namespace {

static_assert(std::endian::native == std::endian::little);

// A comma and up to three digits, with their count in the upper half.
constexpr auto kTexts = [] {
  std::array<uint64_t, 256> texts{};
  for (uint64_t value = 0; value < texts.size(); ++value) {
    uint64_t text = ',';
    uint64_t length = 1;
    for (const uint64_t power : {100, 10, 1}) {
      if (value >= power || power == 1) text |= ('0' + value / power % 10) << (8 * length++);
    }
    texts.at(value) = text | length << 32;
  }
  return texts;
}();

// In ASCII, digits, commas and white space all come before '['.
bool is_plain(char c) { return c < '[' && c != '"'; }

}  // namespace

std::string_view byte_list_text(std::span<const std::byte> bytes, std::string& buffer) {
  if (buffer.size() < 4 * bytes.size()) buffer.resize(4 * bytes.size());
  char* end = buffer.data();
#pragma GCC unroll 4
  for (const std::byte byte : bytes) {
    const uint64_t entry = kTexts[std::to_integer<uint8_t>(byte)];
    std::memcpy(end, &entry, 4);
    end += entry >> 32;
  }
  return {buffer.data(), end};
}

size_t take_plain_bytes(std::string_view& text, std::span<std::byte> out) {
  const char* next = text.data();
  size_t count = 0;
  for (; count < out.size() && text.end() - next >= 8; ++count) {
    while (*next == ' ' && text.end() - next > 8) ++next;
    uint32_t word = 0;
    std::memcpy(&word, next, 4);
    // Digits have bit 4 set, and a comma does not.
    const int digits = std::countr_zero((~word & 0x10101010) | 0x80000000) / 8;
    const uint32_t number = static_cast<uint32_t>(uint64_t{word ^ 0x30303030} << (32 - 8 * digits)) >> 8;
    const uint32_t value = (number & 0xFF) * 100 + (number >> 8 & 0xFF) * 10 + (number >> 16);
    const bool are_digits = (((number + 0x767676) | number) & 0x808080) == 0;
    if (digits == 0 || next[digits] != ',' || !are_digits || value > 0xFF) break;
    out[count] = static_cast<std::byte>(value);
    next += digits + 1;
  }
  text = {next, text.end()};
  return count;
}

int64_t skip_plain_items(std::string_view& text) {
  using Characters = signed char __attribute__((vector_size(16)));
  constexpr size_t kRun = 8 * sizeof(Characters);
  int64_t commas = 0;
  for (; text.size() >= kRun; text.remove_prefix(kRun)) {
    Characters found{};
    Characters stops{};
    for (size_t i = 0; i < kRun; i += sizeof(Characters)) {
      Characters next;
      std::memcpy(&next, &text[i], sizeof next);
      found -= next == ',';  // A true comparison is -1.
      stops |= (next >= '[') | (next == '"');
    }
    if (std::bit_cast<__uint128_t>(stops) != 0) break;
    // The product gathers the sum of all eight bytes in the highest.
    for (const uint64_t counts : std::bit_cast<std::array<uint64_t, 2>>(found))
      commas += static_cast<int64_t>(counts * 0x0101010101010101 >> 56);
  }
  for (; !text.empty() && is_plain(text.front()); text.remove_prefix(1)) commas += text.front() == ',' ? 1 : 0;
  return commas;
}

}  // namespace tensorloupe
