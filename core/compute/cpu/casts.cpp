#include <atomic>
#include <mutex>
#include <numeric>
#include <vector>

#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd.h"
#include "core/compute/words.h"
#include "core/tensor/casting.h"

namespace tensorloupe::cpu {
namespace {

int stored_bytes(const Encoding& type) { return (type.bits + 7) / 8; }

int64_t cast_one_by_one(const Caster caster, int64_t first, int64_t end) {
  int64_t misfits = 0;
  for (int64_t i = first; i < end; ++i) misfits += caster(i) ? 0 : 1;
  return misfits;
}

// The answer for each value of a type of up to 16 bits.
struct CastTable {
  CastTable(const Encoding& from_type, const Encoding& to_type)
      : from(from_type), to(to_type), results(size_t{1} << from.bits), is_misfit(results.size()) {
    std::vector<uint16_t> halves(results.size());
    std::iota(halves.begin(), halves.end(), 0);
    const std::vector<uint8_t> bytes(halves.begin(), halves.end());
    const Caster caster{from, to, from.bits == 16 ? reinterpret_cast<const uint8_t*>(halves.data()) : bytes.data(),
                        reinterpret_cast<uint8_t*>(results.data())};
    for (size_t i = 0; i < results.size(); ++i) is_misfit[i] = caster(static_cast<int64_t>(i)) ? 0 : 1;
  }

  // Null for too few values to repay making it. A model's tensors have few types, so the latest tables are kept.
  static std::shared_ptr<const CastTable> of(const Encoding& from, const Encoding& to, int64_t count) {
    constexpr size_t kMostKept = 8;
    constexpr int64_t kFewest = 256;
    if (from.bits > 16 || to.bits > 64 || count < kFewest) return nullptr;
    static std::mutex mutex;
    static std::vector<std::shared_ptr<const CastTable>> kept;
    const std::scoped_lock lock(mutex);
    const auto found =
        std::ranges::find_if(kept, [&](const auto& table) { return table->from == from && table->to == to; });
    if (found != kept.end()) return *found;
    if (2 * count < int64_t{1} << from.bits) return nullptr;
    if (kept.size() == kMostKept) kept.erase(kept.begin());
    return kept.emplace_back(std::make_shared<const CastTable>(from, to));
  }

  template <class From, class To>
  int64_t cast(const From* __restrict source, To* __restrict target, int64_t first, int64_t end) const {
    const auto* answers = reinterpret_cast<const To*>(results.data());
    const uint8_t* flags = is_misfit.data();
    const size_t mask = results.size() - 1;
    int64_t misfits = 0;
    for (int64_t i = first; i < end; ++i) {
      const size_t value = source[i] & mask;
      target[i] = answers[value];
      misfits += flags[value];
    }
    return misfits;
  }

  Encoding from;
  Encoding to;
  std::vector<uint64_t> results;  // Packed as the target is.
  std::vector<uint8_t> is_misfit;
};

int64_t cast_by_table(const CastTable& table, const Caster& caster, int64_t first, int64_t end) {
  return with_word_of(stored_bytes(caster.to), [&]<class To>(To) {
    auto* target = reinterpret_cast<To*>(caster.target);
    return caster.from.bits == 16 ? table.cast(reinterpret_cast<const uint16_t*>(caster.source), target, first, end)
                                  : table.cast(caster.source, target, first, end);
  });
}

int64_t narrow_f32(const Caster& caster, DType to, int64_t first, int64_t end) {
  // A value that vectors cannot do holds up no more than this.
  constexpr int64_t kRun = 1024;
  int64_t misfits = 0;
  for (int64_t start = first; start < end; start += kRun) {
    const int64_t stop = std::min(end, start + kRun);
    const int64_t done = simd::narrow(reinterpret_cast<const float*>(caster.source) + start, stop - start, to,
                                      reinterpret_cast<std::byte*>(caster.target) + 2 * start);
    misfits += cast_one_by_one(caster, start + done, stop);
  }
  return misfits;
}

}  // namespace

int64_t CpuBackend::cast_elements(const Caster& caster, int64_t count) const {
  const std::shared_ptr<const CastTable> table = CastTable::of(caster.from, caster.to, count);
  const DType half = caster.to == info(DType::f16).encoding ? DType::f16 : DType::bf16;
  const bool narrows = caster.from == info(DType::f32).encoding && caster.to == info(half).encoding;
  std::atomic<int64_t> misfits = 0;
  parallel_for(count, table || narrows ? kGrain : kGrain / 8, [&](int64_t first, int64_t end) {
    misfits += table     ? cast_by_table(*table, caster, first, end)
               : narrows ? narrow_f32(caster, half, first, end)
                         : cast_one_by_one(caster, first, end);
  });
  return misfits;
}

}  // namespace tensorloupe::cpu
