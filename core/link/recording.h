#pragma once
// A training program's record of one step, made on the tensors' own device with no wait for it. The Python package
// owns the memory and reads the figures, so these layouts are also those of python/tensorloupe/_bank.py.

#include <span>

#include "core/compute/codecs.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::recording {

enum class Role : uint8_t { weight, buffer, gradient, output };
enum class Type : uint8_t { f32, f16, bf16, f64 };
inline constexpr int kRoles = 4;
inline constexpr int kSamples = 128;
inline constexpr int kSampleRun = 32;
// Tickets and positions are stored as what they lack of this, so that the first is the greatest and none is 0.
inline constexpr uint64_t kLast = uint64_t{1} << 62;

// A tensor whose elements fill its memory.
struct Entry {
  TL_PORTABLE int element_bytes() const { return type == Type::f32 ? 4 : type == Type::f64 ? 8 : 2; }
  TL_PORTABLE double at(int64_t i) const {
    if (type == Type::f32) return reinterpret_cast<const float*>(data)[i];
    if (type == Type::f64) return reinterpret_cast<const double*>(data)[i];
    const uint16_t bits = reinterpret_cast<const uint16_t*>(data)[i];
    return type == Type::f16 ? HalfCodec()(bits) : BrainFloatCodec()(bits);
  }
  // Masks hold −∞ on purpose, and observers start at +∞.
  TL_PORTABLE bool is_bad(double value) const {
    return is_nan(value) || (!is_finite(value) && role != Role::buffer && (role != Role::output || value > 0));
  }
  // Short runs, since each costs the CPU a miss of its cache.
  TL_PORTABLE int64_t sample_position(int sample) const {
    const int64_t position = count / (kSamples / kSampleRun) * (sample / kSampleRun) + sample % kSampleRun;
    return position < count ? position : count - 1;
  }

  const std::byte* data;
  int64_t count;
  uint32_t slot;
  Type type;
  Role role;
  uint16_t is_due;  // Otherwise it is read only in a step in which something else is bad.
  std::byte* copy;  // If set, it gets the values for as long as all is well.
};

struct Figures {
  double squares;
  uint64_t bad;
  uint64_t first_bad;
  double moved;  // The squares of a weight's samples' changes since the last step, and of the samples.
  double sampled;
};

// The figures of each slot follow it.
struct State {
  TL_PORTABLE Figures& figures(uint32_t slot) { return reinterpret_cast<Figures*>(this + 1)[slot]; }

  uint64_t claims[kRoles];  // NOLINT(modernize-avoid-c-arrays): the ticket of each role's first bad tensor ever.
  uint64_t is_suspect;      // This and the figures are cleared for each step.
};

struct Copy {
  const std::byte* from;
  std::byte* to;
  int64_t bytes;
};

struct Call {
  TL_PORTABLE uint64_t claim_of(int64_t number) const { return kLast - first_ticket - number; }

  // The page of a first bad tensor that holds its first bad value, or all of a good one whose turn it is.
  TL_PORTABLE Copy copy_for(const Entry& entry, int64_t number) const {
    const Figures& figures = state->figures(entry.slot);
    const int64_t bytes = entry.count * entry.element_bytes();
    const auto role = static_cast<int>(entry.role);
    if (state->claims[role] == claim_of(number)) {
      const int64_t start =
          static_cast<int64_t>(kLast - figures.first_bad) * entry.element_bytes() / page_bytes * page_bytes;
      return {entry.data + start, pages + role * page_bytes, bytes - start < page_bytes ? bytes - start : page_bytes};
    }
    const bool is_well = (state->claims[0] | state->claims[1] | state->claims[2] | state->claims[3] | figures.bad) == 0;
    return {entry.data, entry.copy, is_well && entry.copy != nullptr ? bytes : 0};
  }

  State* state;
  float* samples;
  std::byte* pages;  // One for each role.
  int64_t page_bytes;
  uint64_t first_ticket;  // The entries have it and the next ones.
  int64_t is_tolerated;   // Bad values are counted, but claim nothing.
};

void record_on_host(const Call& call, std::span<const Entry> entries);
// The stream's GPU must be the current one.
void record_on_gpu(const Call& call, std::span<const Entry> entries, CudaStream stream);

}  // namespace tensorloupe::recording
