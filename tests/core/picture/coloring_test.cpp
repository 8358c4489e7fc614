#include "core/picture/coloring.h"

#include <set>

#include "core/picture/ticks.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

Coloring coloring_of(const std::vector<double>& values, const DisplaySettings& settings) {
  return choose_coloring(settings,
                         Spread::of_elements(tensor_of(Device::cpu, DType::f64, values), settings.range.tail()), {}, 0);
}

std::vector<double> noise(double offset, double scale) {
  Random random(18);
  std::vector<double> values(4000);
  for (double& value : values) value = offset + scale * random.normal();
  return values;
}

size_t shades_used(const std::vector<double>& values, const Coloring& coloring) {
  std::set<Shade> shades;
  for (const double value : values) shades.insert(coloring.scale.shade(value));
  return shades.size();
}

TEST(Coloring, EveryRangeSurvivesEveryMagnitude) {
  for (const auto& [offset, scale] : {std::pair(0.0, 1.0), {0.0, 4e307}, {0.0, 1e-310}, {1e9, 1e-4}, {-1e200, 1e190}}) {
    std::vector<double> values = noise(offset, scale);
    values.insert(values.end(), {kNaN, kInfinity, -kInfinity});
    for (const char* range : {"auto", "minmax", "percentile:98", "sigma:2"}) {
      const Coloring coloring = coloring_of(values, {.range = RangeRule::parse(range)});
      EXPECT_GT(shades_used(values, coloring), 400) << range << " at " << scale;
      EXPECT_GE(value_ticks(coloring.scale, 8).size(), 2) << range << " at " << scale;
    }
  }
}

TEST(Coloring, AnOutlierNeitherFlattensTheRestNorHides) {
  std::vector<double> values = noise(0, 1);
  values.push_back(1e300);
  const Coloring coloring = coloring_of(values, {});
  EXPECT_GT(shades_used(values, coloring), 400);
  EXPECT_EQ(coloring.scale.shade(1e300), kGradientShades - 1);
  EXPECT_LT(coloring.scale.shade(4), kGradientShades - 60);
}

TEST(Coloring, SignedValuesDivergeAboutZero) {
  const Coloring coloring = coloring_of(noise(1, 1), {});
  EXPECT_TRUE(coloring.colormap->diverging);
  EXPECT_EQ(coloring.scale.shade(0), kGradientShades / 2);
  EXPECT_EQ(coloring.scale.shade(0.5) + coloring.scale.shade(-0.5), kGradientShades - 1);
  EXPECT_FALSE(coloring_of(noise(10, 1), {}).colormap->diverging);
}

TEST(Coloring, ConstantsGetARangeThatTellsTheirSign) {
  const auto shade_of = [](double value) { return coloring_of(std::vector(50, value), {}).scale.shade(value); };
  EXPECT_EQ(shade_of(0), kGradientShades / 2);
  EXPECT_EQ(shade_of(1e308), kGradientShades - 1);
  EXPECT_EQ(shade_of(-3), 0);
  EXPECT_EQ(shade_of(kNaN), kNanShade);
}

TEST(Coloring, SymlogGivesDecadesEqualRoom) {
  const ColorScale scale{.low = -1e6, .high = 1e6, .log_knee = 0.01};
  EXPECT_NEAR(scale.shade(1e2) - scale.shade(1e1), scale.shade(1e5) - scale.shade(1e4), 1);
  EXPECT_NEAR(value_along_bar(scale, scale.fraction(-42, scale.low, scale.high)), -42, 1e-9);
}

TEST(Coloring, AMaskHasNoFractionsOnItsBar) {
  const Coloring coloring =
      choose_coloring({}, Spread::of_elements(tensor_of(Device::cpu, DType::boolean, {0, 1}), 0), {}, 0);
  const std::vector<Tick> ticks = value_ticks(coloring.scale, 10, coloring.whole_numbers);
  ASSERT_EQ(ticks.size(), 2);
  EXPECT_EQ(ticks[0].label + ticks[1].label, "01");
}

TEST(Colormap, NonFiniteColoursAreFarFromEveryGradient) {
  for (const Colormap& map : all_colormaps()) {
    for (int shade = 0; shade < kGradientShades; ++shade) {
      for (const Rgb odd : {kNanColor, kPositiveInfinityColor, kNegativeInfinityColor}) {
        const Rgb color = map.palette[shade];
        ASSERT_GT(std::hypot(color.red - odd.red, color.green - odd.green, color.blue - odd.blue), 60) << map.name;
      }
    }
  }
}

}  // namespace
}  // namespace tensorloupe::test
