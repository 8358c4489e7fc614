#include "core/tensor/element.h"

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

TEST(Element, TextRoundTripsEveryBitPattern) {
  Random random(1);
  for (const DTypeInfo& type : all_dtypes()) {
    const int bits = type.encoding.bits;
    for (uint64_t i = 0; i < uint64_t{1} << std::min(bits, 16); ++i) {
      const Element element{type.dtype, bits <= 16 ? i : random.bits() & low_mask(bits)};
      ASSERT_EQ(parse_element(type.dtype, to_text(element)), element) << type.name << " " << to_text(element);
    }
  }
}

TEST(Element, TextIsShort) {
  EXPECT_EQ(to_text(Element::nearest(DType::f32, 0.1)), "0.1");
  EXPECT_EQ(to_text(Element::nearest(DType::bf16, -0.03125)), "-0.0312");
  EXPECT_EQ(to_text(Element::nearest(DType::f8_e4m3, 448)), "448");
  EXPECT_EQ(to_text(Element::nearest(DType::f16, -0.0)), "-0");
  EXPECT_EQ(to_text({DType::u64, ~uint64_t{0}}), "18446744073709551615");
  EXPECT_EQ(to_text({DType::f32, 0xFFC00000}), "-nan");
  EXPECT_EQ(to_text({DType::f32, 0x7FC00001}), "nan:0x7fc00001");
  EXPECT_EQ(to_text(parse_element(DType::c64, "1e-30-2e+30j")), "1e-30-2e+30j");
}

TEST(Element, TheF32ThatDoubleRoundingSpoilsRoundTrips) {
  for (const uint64_t bits : {0x15AE43FD, 0x15AE43FE}) {
    EXPECT_EQ(static_cast<float>(std::stod(to_text({DType::f32, bits}))), float_from_bits(bits));
  }
}

TEST(Element, RefusesWhatTheTypeCannotHold) {
  for (const auto& [dtype, text] : {std::pair(DType::u8, "256"),
                                    {DType::u8, "-1"},
                                    {DType::i8, "-129"},
                                    {DType::i32, "1.5"},
                                    {DType::i64, "9223372036854775808"},
                                    {DType::f16, "1e6"},
                                    {DType::f32, "1x"},
                                    {DType::f32, ""},
                                    {DType::f8_e4m3, "inf"},
                                    {DType::f4_e2m1, "nan"},
                                    {DType::f4_e2m1, "100"},
                                    {DType::f16, "0x10000"},
                                    {DType::f32, "nan:0x0"},
                                    {DType::boolean, "2"}}) {
    EXPECT_THROW(parse_element(dtype, text), Error) << text;
  }
}

TEST(Element, IntegersRoundAndSaturate) {
  const auto text = [](DType dtype, double value) { return to_text(Element::nearest(dtype, value)); };
  EXPECT_EQ(text(DType::i8, 2.5), "2");
  EXPECT_EQ(text(DType::i8, -3.5), "-4");
  EXPECT_EQ(text(DType::i8, -1e9), "-128");
  EXPECT_EQ(text(DType::u8, -1), "0");
  EXPECT_EQ(text(DType::i32, kNaN), "0");
  EXPECT_EQ(text(DType::i64, kInfinity), "9223372036854775807");
  EXPECT_EQ(text(DType::u64, 0x1p64), "18446744073709551615");
  EXPECT_EQ(to_text(cast(parse_element(DType::i64, "9007199254740993"), DType::u64)), "9007199254740993");
}

TEST(Element, LargeIntegersRoundOnlyOnce) {
  const uint64_t just_above_a_tie = (uint64_t{1} << 60) + (uint64_t{1} << 36) + 1;
  EXPECT_EQ(cast({DType::u64, just_above_a_tie}, DType::f32).value(), 0x1p60 + 0x1p37);
}

}  // namespace
}  // namespace tensorloupe::test
