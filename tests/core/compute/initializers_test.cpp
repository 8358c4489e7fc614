#include "core/compute/initializers.h"

#include <numbers>

#include "core/compute/statistics.h"
#include "tests/support/backends.h"

// tests/app/test_initializers.py compares the values with a NumPy model of tiny-cuda-nn.
namespace tensorloupe::test {
namespace {

class Initializers : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Initializers);

void fill_seeded(const Tensor& tensor, const Initializer& initializer) {
  Pcg32 generator(99);
  fill(tensor, plan_fill(initializer, tensor.dtype, tensor.layout.shape, generator));
}

TEST(Pcg32, MatchesTheReferenceSequence) {
  Pcg32 generator(42, 54);
  Pcg32 far = generator;
  for (const uint32_t expected : {0xA15C02B7, 0x7B47F409U, 0xBA1D3330, 0x83D2F293})
    EXPECT_EQ(generator.next_uint(), expected);
  far.advance(1'000'000);
  EXPECT_EQ(far.next_uint(), 0x11918599);
}

TEST(Normal, FollowsBoxMullerInF64) {
  Random random(12);
  for (int trial = 0; trial < 100'000; ++trial) {
    const auto first = static_cast<uint32_t>(random.bits() >> (32 + trial % 32));
    const auto second = static_cast<uint32_t>(random.bits());
    const double radius = std::sqrt(-2 * std::log((static_cast<float>(first) + 0.5F) * 0x1p-32));
    const double angle = ((second >> 9) * 0x1p-23 - 0.5 + 0x1p-24) * std::numbers::pi;
    ASSERT_NEAR(standard_normal(first, second), radius * std::sin(angle), 3e-6);
  }
}

TEST_P(Initializers, KaimingHasTheRightDeviation) {
  const Tensor tensor = allocate_tensor(device(), DType::f32, {512, 50, 4, 4});
  fill_seeded(tensor, initializer_named("kaiming"));
  const Statistics statistics = compute_statistics(tensor);
  EXPECT_NEAR(statistics.deviation, std::sqrt(2.0 / 800), 2e-4);
  EXPECT_NEAR(statistics.mean, 0, 3e-4);
}

// The expected values come from the CPU, so on a GPU this also shows that the back ends agree to the bit.
TEST_P(Initializers, AViewGetsADenseTensorsValuesAndNothingElseChanges) {
  Random random(13);
  for (const DTypeInfo& type : all_dtypes()) {
    for (const InitializerInfo& kind : all_initializers()) {
      const Shape shape =
          type.dtype == DType::f32 ? Shape{700, 801} : Shape{random.between(1, 30), random.between(1, 30)};
      const Initializer initializer{kind.kind, 7.5};
      const Tensor whole = random_tensor(device(), type.dtype, shape, random, false);
      std::vector<Element> expected = elements_of(whole);
      const Tensor part = viewed(whole, random.view(shape));
      const Tensor dense = allocate_tensor(Device::cpu, type.dtype, part.layout.shape, part.layout.nearest_order());
      fill_seeded(dense, initializer);
      int64_t position = 0;
      for (const Element element : elements_of(dense))
        expected[part.layout.offset_of(unravel(position++, part.layout.shape))] = element;
      fill_seeded(part, initializer);
      ASSERT_TRUE(elements_of(whole) == expected) << type.name << " " << kind.name;
    }
  }
}

TEST_P(Initializers, TheGeneratorRunsOnPastTheDraws) {
  for (const auto& [name, draws] : {std::pair("xavier", 35), {"normal", 70}, {"constant", 0}}) {
    Pcg32 generator(5);
    Pcg32 serial(5);
    fill(allocate_tensor(device(), DType::f16, {5, 7}),
         plan_fill(initializer_named(name), DType::f16, {5, 7}, generator));
    for (int i = 0; i < draws; ++i) serial.next_uint();
    EXPECT_EQ(generator.next_uint(), serial.next_uint()) << name;
  }
}

}  // namespace
}  // namespace tensorloupe::test
