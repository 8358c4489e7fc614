#pragma once

#include <array>

#include "core/compute/cuda/kernels.cuh"

// Reading neighbouring elements together: 16 bytes of a plain type, or 16 elements of a block type.
namespace tensorloupe::cuda {

template <class Element, int kCount = 16 / sizeof(Element)>
struct alignas(16) Vector {
  Element elements[kCount];
};

// Made in two steps, so that several can be on their way from memory before the first is decoded.
template <class Codec>
struct Packet {
  using Stored = typename Codec::Stored;
  static constexpr int kSize = 16 / sizeof(Stored);
  static constexpr int kInFlight = 4;
  using Values = std::array<typename Codec::Value, kSize>;

  // How many elements before `offset` a packet begins.
  TL_PORTABLE static int lead(const Stored* data, int64_t offset) {
    return static_cast<int>(reinterpret_cast<uintptr_t>(data + offset) % 16 / sizeof(Stored));
  }

  __device__ static Packet at(const Stored* data, int64_t offset) {
    return {__ldg(reinterpret_cast<const uint4*>(data + offset))};
  }

  __device__ Values decode(const Codec& codec) const {
    const auto stored = __builtin_bit_cast(Vector<Stored>, raw);
    Values values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) values[i] = codec(stored.elements[i]);
    return values;
  }

  uint4 raw;
};

template <>
struct Packet<BlockCodec> {
  static constexpr int kSize = 16;
  static constexpr int kInFlight = 1;
  using Values = std::array<float, kSize>;

  TL_PORTABLE static int lead(const uint8_t* /*data*/, int64_t offset) { return static_cast<int>(offset % kSize); }
  __device__ static Packet at(const uint8_t* data, int64_t offset) { return {data, offset}; }

  // With the type known to the compiler, the elements share their scales and their loads.
  __device__ Values decode(const BlockCodec& codec) const {
    switch (codec.dtype) {
      case DType::q4_0:
        return decode_as<DType::q4_0, 2>(codec);
      case DType::q5_0:
        return decode_as<DType::q5_0, 2>(codec);
      case DType::q8_0:
        return decode_as<DType::q8_0, 2>(codec);
      case DType::q2_k:
        return decode_as<DType::q2_k, 4>(codec);
      case DType::q3_k:
        return decode_as<DType::q3_k, 2>(codec);
      case DType::q4_k:
        return decode_q4_k(codec);
      case DType::q5_k:
        return decode_as<DType::q5_k, 16>(codec);
      case DType::q6_k:
        return decode_as<DType::q6_k, 2>(codec);
      case DType::iq4_xs:
        return decode_as<DType::iq4_xs, 8>(codec);
      default:
        return decode_as<DType::mxfp4, 1>(codec);
    }
  }

  // Whether decode() knows the type, and its blocks are as aligned as it takes them to be.
  TL_PORTABLE static bool suits(const BlockCodec& codec, const uint8_t* data) {
    const DType type = codec.dtype;
    const bool is_known = type == DType::q4_0 || type == DType::q5_0 || type == DType::q8_0 || type == DType::q2_k ||
                          type == DType::q3_k || type == DType::q4_k || type == DType::q5_k || type == DType::q6_k ||
                          type == DType::iq4_xs || type == DType::mxfp4;
    return is_known && reinterpret_cast<uintptr_t>(data) % 16 == 0;
  }

  const uint8_t* data;
  int64_t offset;

 private:
  // The commonest type of all. Left to the compiler, its codes would come a byte at a time.
  __device__ Values decode_q4_k(const BlockCodec& codec) const {
    const uint8_t* block = data + (offset >> codec.shift) * codec.bytes;
    const unsigned first = static_cast<unsigned>(offset) % 256;
    const auto words = __builtin_bit_cast(
        Vector<uint32_t>, __ldg(reinterpret_cast<const uint4*>(block + 16 + first / 64 * 32 + first % 32)));
    const BlockElement group = BlockFields{block}.with_group_fields(first, 0);
    Values values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const uint32_t codes = (words.elements[i / 4] >> (first / 32 % 2 * 4)) & 0x0F0F0F0F;
      // The code as the lowest byte of 2^23. The product has 21 bits at most, so fusing it changes nothing.
      const float level = __uint_as_float(__byte_perm(codes, 0x4B000000, 0x7540 + i % 4)) - 0x1p23F;
      values[i] = fmaf(group.scale, level, group.shift);
    }
    return values;
  }

  template <DType kType, int kAlignment>
  __device__ Values decode_as(const BlockCodec& codec) const {
    const auto* block =
        static_cast<const uint8_t*>(__builtin_assume_aligned(data + (offset >> codec.shift) * codec.bytes, kAlignment));
    const unsigned sixteenth = (static_cast<unsigned>(offset) & ((1U << codec.shift) - 1)) / kSize % 16;
    Values values;
#pragma unroll
    for (unsigned i = 0; i < kSize; ++i) values[i] = block_element(kType, block, sixteenth * kSize | i).value();
    return values;
  }
};

template <class Codec>
TL_PORTABLE bool has_packets(const Codec& codec, const typename Codec::Stored* data) {
  if constexpr (std::is_same_v<Codec, BlockCodec>) {
    return Packet<BlockCodec>::suits(codec, data);
  } else {
    return true;
  }
}

// This thread's share of the walk: visit_packet(values) where it is contiguous, and visit_one(value) for the rest.
template <class Codec, class VisitPacket, class VisitOne>
__device__ void for_each_packet(const Codec& codec, const typename Codec::Stored* data, const Walk& walk,
                                VisitPacket visit_packet, VisitOne visit_one) {
  using P = Packet<Codec>;
  int64_t head = 0;
  int64_t packets = 0;
  if (walk.is_contiguous() && has_packets(codec, data)) {
    head = min(int64_t{(P::kSize - P::lead(data, walk.offset)) % P::kSize}, walk.count);
    packets = (walk.count - head) / P::kSize;
    const auto fetch = [&](int64_t packet) { return P::at(data, walk.offset + head + packet * P::kSize); };
    int64_t next = thread_number();
    for (; next + (P::kInFlight - 1) * thread_count() < packets; next += P::kInFlight * thread_count()) {
      P fetched[P::kInFlight];
#pragma unroll
      for (int i = 0; i < P::kInFlight; ++i) fetched[i] = fetch(next + i * thread_count());
#pragma unroll
      for (const P& packet : fetched) visit_packet(packet.decode(codec));
    }
    if constexpr (P::kInFlight > 1) {
      for (; next < packets; next += thread_count()) visit_packet(fetch(next).decode(codec));
    }
  }
  const int64_t packed = packets * P::kSize;
  for (int64_t i = thread_number(); i < walk.count - packed; i += thread_count())
    visit_one(value_at(codec, data, walk.offset_at(i < head ? i : i + packed)));
}

// Unlike fmaxf, it gives NaN if either is.
__device__ inline float max_or_nan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  float larger = 0;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
#else
  return b > a || isnan(b) ? b : a;
#endif
}

template <class Codec>
inline constexpr bool kIsHalfWidth = std::is_same_v<Codec, HalfCodec> || std::is_same_v<Codec, BrainFloatCodec>;
// The types that weights come in, which are worth kernels of their own.
template <class Codec>
inline constexpr bool kIsWeightCodec = std::is_same_v<Codec, PlainCodec<float, float>> || kIsHalfWidth<Codec>;

}  // namespace tensorloupe::cuda
