#include "core/compute/summarize.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Memory : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Memory);

TEST_P(Memory, CopiesAndDownloadsFollowTheView) {
  Random random(14);
  for (int trial = 0; trial < 120; ++trial) {
    const DType dtype = std::array{DType::u8, DType::bf16, DType::f32, DType::c64}[trial % 4];
    const Shape shape = trial < 4 ? Shape{700, 500} : random.shape(5, 6);
    const Tensor tensor = viewed(random_tensor(device(), dtype, shape, random, true), random.view(shape));
    const std::vector<Element> expected = elements_of(tensor);
    ASSERT_TRUE(elements_of(dense_copy(tensor, static_cast<Order>(trial / 4 % 2))) == expected);

    const int64_t first = random.between(0, std::ssize(expected) - 1);
    const int size = element_size(dtype);
    std::vector<std::byte> bytes((expected.size() - first) * size);
    download(tensor, first, bytes);
    for (size_t i = 0; i < bytes.size() / size; ++i)
      ASSERT_EQ(Element::load(dtype, &bytes[i * size]), expected[first + i]);
    EXPECT_EQ(read_element(tensor, unravel(first, tensor.layout.shape)), expected[first]);
  }
}

// The kernels decode in their own, faster ways.
TEST_P(Memory, KernelsDecodeEverySixteenBitPattern) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::i16, DType::u16}) {
    const Tensor codes =
        generated(device(), dtype, {1 << 16}, [&](int64_t i) { return Element{dtype, static_cast<uint64_t>(i)}; });
    for (const char* text : {"", "[::-1]"}) {
      const Tensor tensor = viewed(codes, parse_view(text, {1 << 16}));
      const std::vector<double> expected = values_of(tensor);
      const std::vector<double> actual =
          download_values(summarize(tensor, 0, Bins::of_size(1, 0, 1), Bins::of_size(1, 0, 1 << 16), Summary::max));
      for (size_t i = 0; i < expected.size(); ++i) ASSERT_TRUE(is_close(actual[i], expected[i], 0)) << i;
    }
  }
}

TEST_P(Memory, RefusesWhatIsOutOfBounds) {
  const Tensor tensor = allocate_tensor(device(), DType::f32, {2, 3});
  EXPECT_THROW(read_element(tensor, {2, 0}), Error);
  EXPECT_THROW(write_element(tensor, {0}, {}), Error);
  EXPECT_THROW(allocate_tensor(device(), DType::f64, {int64_t{1} << 46}), OutOfMemory);
}

}  // namespace
}  // namespace tensorloupe::test
