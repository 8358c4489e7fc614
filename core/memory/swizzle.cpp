#include "core/memory/swizzle.h"

#include <algorithm>
#include <bit>

#include "core/base/progress.h"
#include "core/base/text.h"

namespace tensorloupe {

Swizzle Swizzle::of(int64_t bits, int64_t base, int64_t shift) {
  constexpr int64_t kMost = 20;
  if (std::min(bits, base) < 0 || std::max({bits, base, shift}) > kMost || shift < -kMost)
    fail("a swizzle's B and M are from 0 to {0}, and its S from −{0} to {0}", kMost);
  if (std::abs(shift) < bits) fail("a swizzle of {} bits must shift them by {} or more, not {}", bits, bits, shift);
  return {static_cast<int>(bits), static_cast<int>(base), static_cast<int>(shift)};
}

Swizzle Swizzle::parse(std::string_view text) {
  constexpr std::string_view kExpected = "a swizzle; write it like 3,3,3";
  const size_t opening = text.find('<');
  const std::vector<int64_t> numbers = parse_sizes(opening != std::string_view::npos && text.ends_with('>')
                                                       ? text.substr(opening + 1, text.size() - opening - 2)
                                                       : text,
                                                   kExpected);
  if (numbers.size() != 3) fail("{} is not {}", in_quotes(text), kExpected);
  return of(numbers[0], numbers[1], numbers[2]);
}

int64_t Swizzle::operator()(int64_t offset) const {
  const int64_t mask = ((int64_t{1} << bits) - 1) << base;
  return offset ^ (shift >= 0 ? (offset >> shift) & mask : (offset & mask) << -shift);
}

std::string Swizzle::text() const { return fmt("Swizzle<{},{},{}>", bits, base, shift); }

AccessCost LoadSet::cost_of(const Load& load, const Move& move) const {
  std::vector<AccessCost::Thread> threads;
  threads.reserve(load.size());
  for (const Lane& each : load)
    threads.push_back(load_at(each.lane, dtype, each.slot < 0 ? each.slot : move(each.slot), vector));
  return access_cost(std::move(threads), bytes_per_load(dtype, vector));
}

bool LoadSet::is_free_of_conflicts(const Move& move) const {
  report_progress(0, 1);
  return std::ranges::none_of(loads, [&](const Load& load) {
    const AccessCost cost = cost_of(load, move);
    return cost.has_conflict() || cost.count(AccessCost::Fault::misaligned) > 0;
  });
}

std::optional<Swizzle> find_swizzle(std::span<const LoadSet> sets, std::optional<int64_t> slots) {
  const auto frees = [&](const Swizzle& swizzle) {
    return std::ranges::all_of(sets, [&](const LoadSet& set) { return set.is_free_of_conflicts(swizzle); });
  };
  if (frees({})) return Swizzle();
  const auto log2 = [](int64_t number) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(number))) - 1; };
  const int line = log2(kLineBytes * 8 / info(sets.front().dtype).encoding.bits);
  const int whole = log2(std::ranges::max(sets, {}, &LoadSet::vector).vector);
  for (int bits = 1; bits <= 5; ++bits) {
    for (int base = whole; base + bits <= line; ++base) {
      for (int shift = bits; shift <= 20 && slots.value_or(0) % (1 << (base + bits)) == 0; ++shift) {
        if (frees({bits, base, shift})) return Swizzle{bits, base, shift};
      }
    }
  }
  return std::nullopt;
}

}  // namespace tensorloupe
