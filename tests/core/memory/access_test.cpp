#include "core/compute/read_pattern.h"
#include "core/memory/block_bits.h"
#include "core/memory/signal.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

std::array<int, 4> bits_by_use(DType dtype) {
  std::array<int, 4> counts{};
  for (int bit = 0; bit < 8 * block_type(dtype).bytes; ++bit)
    ++counts.at(static_cast<size_t>(BlockBits::of(dtype).use(bit)));
  return counts;
}

TEST(BlockBits, AgreeWithTheLayoutsThatGgmlDocuments) {
  // Unused, codes, groups' scales, the block's scales.
  EXPECT_EQ(bits_by_use(DType::q4_0), (std::array{0, 128, 0, 16}));
  EXPECT_EQ(bits_by_use(DType::q5_1), (std::array{0, 160, 0, 32}));
  EXPECT_EQ(bits_by_use(DType::q4_k), (std::array{0, 1024, 96, 32}));
  EXPECT_EQ(bits_by_use(DType::q6_k), (std::array{0, 1536, 128, 16}));
  EXPECT_EQ(bits_by_use(DType::iq2_xxs), (std::array{0, 480, 32, 16}));
  EXPECT_EQ(bits_by_use(DType::mxfp4), (std::array{0, 128, 0, 8}));
  EXPECT_EQ(BlockBits::of(DType::q4_0).bytes_of(19), (std::vector{0, 1, 5}));
  EXPECT_TRUE(BlockBits::of(DType::q4_0).affects(8 * 5 + 4, 19));
  EXPECT_FALSE(BlockBits::of(DType::q4_0).affects(8 * 5 + 3, 19));
}

TEST(BlockBits, EveryElementOfEveryTypeHasACodeAndAScale) {
  for (const BlockType& type : kBlockTypes) {
    const BlockBits& bits = BlockBits::of(type.dtype);
    for (int element = 0; element < type.elements; ++element) {
      std::array<int, 4> counts{};
      for (int bit = 0; bit < 8 * type.bytes; ++bit)
        counts.at(static_cast<size_t>(bits.use(bit))) += bits.affects(bit, element) ? 1 : 0;
      ASSERT_GT(counts[1], 0) << type.name << " " << element;
      ASSERT_GT(counts[2] + counts[3], 0) << type.name << " " << element;
    }
  }
}

TEST(Signal, GrowsByTheFactorThatTheoryGives) {
  const auto factor = [](Initializer initializer, Activation activation) {
    const std::vector<double> sizes = signal_sizes({initializer, activation});
    return std::pow(sizes.back() / sizes.front(), 1.0 / Stack::kDepth);
  };
  EXPECT_NEAR(factor(Init::normal, Activation::none), std::sqrt(128), 0.3);
  EXPECT_NEAR(factor(Init::uniform, Activation::none), std::sqrt(128 / 3.0), 0.2);
  EXPECT_NEAR(factor(Init::xavier, Activation::none), 1, 0.03);
  EXPECT_NEAR(factor(Init::xavier, Activation::relu), std::sqrt(0.5), 0.05);
  EXPECT_NEAR(factor(Init::kaiming, Activation::relu), 1, 0.06);
  EXPECT_DOUBLE_EQ(factor({Init::diagonal, 2}, Activation::none), 2);
}

class TimedReading : public OnEachBackend {};
RUN_ON_EACH_BACKEND(TimedReading);

TEST_P(TimedReading, ReadsThePatternsWordsAndNoOthers) {
  Random random(4);
  const Backend& backend = backend_for(device());
  for (const int word : {1, 2, 4, 8, 16}) {
    ReadPattern pattern{.word_bytes = word, .period = 384};
    for (int32_t& offset : pattern.offsets)
      offset = random.between(0, 3) == 0 ? ReadPattern::kIdle
                                         : static_cast<int32_t>(random.between(0, 384 / word - 1) * word);
    // Ones only where the pattern should look, so a read anywhere else goes uncounted.
    constexpr int64_t kRepeats = 100'003;
    const Tensor host = allocate_tensor(Device::cpu, DType::u8, {kRepeats * pattern.period});
    zero(host.storage);
    for (int64_t repeat = 0; repeat < kRepeats; ++repeat) {
      for (const int32_t offset : pattern.offsets) {
        if (offset != ReadPattern::kIdle)
          std::fill_n(host.storage.data() + repeat * pattern.period + offset, word, std::byte{1});
      }
    }
    const TimedReads timed = backend.time_reads(copied_to(host, device()).storage, pattern);
    EXPECT_EQ(timed.reads, kRepeats * pattern.threads());
    EXPECT_GT(timed.seconds, 0);
    const std::optional<TimedReads> shared = backend.time_shared_reads(pattern, 8000);
    EXPECT_EQ(shared.value_or(TimedReads()).reads, device() == Device::cuda ? 8000 * pattern.threads() : 0);
  }
}

}  // namespace
}  // namespace tensorloupe::test
