#include "core/memory/block_bits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "core/compute/cpu/ggml.h"
#include "tensorloupe/pcg32.h"

namespace tensorloupe {
namespace {

// A code stands for eight elements at most, in the types with a lookup grid.
constexpr size_t kMostPerCode = 8;
// In one block, a level or scale of zero hides what some bits do.
constexpr int kTrials = 24;

std::vector<std::byte> random_block(const BlockType& type, Pcg32& generator, std::span<float> values) {
  std::vector<std::byte> block(type.bytes);
  do {
    for (std::byte& byte : block) byte = static_cast<std::byte>(generator.next_uint() >> 24);
    cpu::dequantize(type.dtype, block.data(), values);
  } while (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }));
  return block;
}

}  // namespace

BlockBits::BlockBits(DType dtype) : affected_(static_cast<size_t>(block_type(dtype).bytes) * 8) {
  const BlockType& type = block_type(dtype);
  Pcg32 generator(1);
  std::vector<float> before(type.elements);
  std::vector<float> after(type.elements);
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<std::byte> block = random_block(type, generator, before);
    for (size_t bit = 0; bit < affected_.size(); ++bit) {
      block[bit / 8] ^= std::byte{1} << bit % 8;
      cpu::dequantize(dtype, block.data(), after);
      block[bit / 8] ^= std::byte{1} << bit % 8;
      for (int element = 0; element < type.elements; ++element) {
        if (before[element] != after[element]) affected_[bit].set(element);
      }
    }
  }
  for (const auto& elements : affected_) {
    const size_t count = elements.count();
    uses_.push_back(count == 0                                       ? Use::unused
                    : count <= kMostPerCode                          ? Use::code
                    : 2 * count > static_cast<size_t>(type.elements) ? Use::block_scale
                                                                     : Use::group_scale);
  }
}

const BlockBits& BlockBits::of(DType dtype) {
  static std::mutex mutex;
  static std::map<DType, BlockBits> known;
  const std::scoped_lock lock(mutex);
  const auto found = known.find(dtype);
  return found != known.end() ? found->second : known.emplace(dtype, BlockBits(dtype)).first->second;
}

std::vector<int> BlockBits::bytes_of(int element) const {
  std::vector<int> bytes;
  for (int bit = 0; bit < std::ssize(affected_); ++bit) {
    if (affects(bit, element) && (bytes.empty() || bytes.back() != bit / 8)) bytes.push_back(bit / 8);
  }
  return bytes;
}

}  // namespace tensorloupe
