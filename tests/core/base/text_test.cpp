#include "core/base/text.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace tensorloupe {
namespace {

TEST(Text, NaturalOrderComparesDigitsAsNumbers) {
  const std::vector<std::string> sorted{"h", "h.02", "h.2", "h.2.w", "h.10", "h.99999999999999999999", "h.a", "é"};
  std::vector<std::string> shuffled(sorted.rbegin(), sorted.rend());
  std::ranges::sort(shuffled, natural_less);
  EXPECT_EQ(shuffled, sorted);
}

TEST(Text, PrintableSpellsOutControlCharacters) {
  EXPECT_EQ(printable("a\033[2J\n\xc2\x9b"), R"(a\x1b[2J\x0a\x9b)");
  EXPECT_EQ(printable("modèle 重み"), "modèle 重み");
  EXPECT_EQ(printable("\x9b\xff"), "\uFFFD\uFFFD");
}

TEST(Text, FilterNeedsEveryWord) {
  EXPECT_TRUE(matches_filter("h.3.MLP.weight", " mlp  h.3"));
  EXPECT_TRUE(matches_filter("layer1.0.conv1", "*layer*conv1"));
  EXPECT_FALSE(matches_filter("h.3.mlp.weight", "MLP"));
  EXPECT_FALSE(matches_filter("h.3.mlp.weight", "mlp bias"));
}

TEST(Text, Numbers) {
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
  EXPECT_EQ(with_commas(-123), "-123");
  EXPECT_EQ(short_count(124'439'808), "124 M");
  EXPECT_EQ(short_bytes(1023), "0.999 KiB");
  EXPECT_EQ(short_real(1.5e-7), "1.5e-7");
}

}  // namespace
}  // namespace tensorloupe
