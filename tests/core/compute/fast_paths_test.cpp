#include "core/compute/distribution.h"
#include "core/compute/initializers.h"
#include "core/compute/pair_sums.h"
#include "core/compute/quantized.h"
#include "core/compute/summarize.h"
#include "core/formats/json/byte_lists.h"
#include "core/tensor/casting.h"
#include "tests/support/backends.h"

// Tensors that are large and regular enough for the vector code, held against plain loops.
namespace tensorloupe::test {
namespace {

constexpr std::array kWeightTypes{DType::f32, DType::f16, DType::bf16};

class FastPaths : public OnEachBackend {};
RUN_ON_EACH_BACKEND(FastPaths);

double naive_cell(std::span<const double> values, int64_t width, Reach rows, Reach columns, Summary summary) {
  double low = kInfinity;
  double high = -kInfinity;
  double sum = 0;
  for (int64_t row = rows.first; row < rows.end; ++row) {
    for (const double value : values.subspan(row * width + columns.first, columns.length())) {
      if (std::isnan(value)) return kNaN;
      low = std::min(low, value);
      high = std::max(high, value);
      sum += value;
    }
  }
  if (high == kInfinity || low == -kInfinity) return high == kInfinity ? high : low;
  return summary == Summary::mean ? sum / static_cast<double>(rows.length() * columns.length())
         : -low > high            ? low
                                  : high;
}

TEST_P(FastPaths, HeatmapsAndStatisticsOfWideMatricesFromAnyOffset) {
  constexpr std::array kBlocks{DType::q4_0, DType::q5_0, DType::q8_0,   DType::q2_k,  DType::q3_k, DType::q4_k,
                               DType::q5_k, DType::q6_k, DType::iq4_xs, DType::mxfp4, DType::q4_1};
  Random random(1);
  for (int trial = 0; trial < 88; ++trial) {
    SCOPED_TRACE(trial);
    const bool has_blocks = trial % 4 == 3;
    const Shape shape{random.between(4, 24), 256 * random.between(3, 20)};
    Tensor whole = random_tensor(device(), kWeightTypes.at(trial % 3), shape, random, !has_blocks && trial % 2 == 0);
    if (has_blocks) {
      const Tensor blocks = allocate_tensor(device(), kBlocks.at(trial / 4 % kBlocks.size()), shape);
      cast_elements(whole, blocks);
      whole = blocks;
    }
    const int64_t first = random.between(0, 1) * random.between(0, 20);
    const Tensor tensor =
        viewed(whole, View(shape).slice(1, first, shape[1] - first - random.between(0, 1) * random.between(0, 20)));
    const std::vector<double> values = values_of(has_blocks ? decoded(tensor) : tensor);
    const int64_t width = tensor.layout.shape[1];
    const Bins rows = Bins::of_size(random.between(2, 11), 0, shape[0]);
    const Bins columns =
        trial % 5 == 0 ? Bins::spread(random.between(width / 40, width), width)
                       : Bins::of_size(random.between(1, 40), random.between(0, 1) * random.between(0, 30), width);
    const Summary summary = trial % 7 < 2 ? Summary::mean : Summary::extreme;
    const std::vector<double> cells = download_values(summarize(tensor, 1, rows, columns, summary));
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
      const int64_t y = i / columns.cells;
      const int64_t x = i % columns.cells;
      const double expected =
          naive_cell(values, width, {rows.edge(y), rows.edge(y + 1)}, {columns.edge(x), columns.edge(x + 1)}, summary);
      ASSERT_TRUE(cells[i] == expected || (std::isnan(cells[i]) && std::isnan(expected)) ||
                  (summary == Summary::mean && std::abs(cells[i] - expected) < 1e-12))
          << y << ", " << x;
    }
    const Statistics statistics = compute_statistics(tensor.with_layout(sliced(tensor.layout, 0, 0, 1)));
    std::vector<double> finite(values.begin(), values.begin() + width);
    std::erase_if(finite, [](double value) { return !std::isfinite(value); });
    EXPECT_EQ(statistics.finite(), std::ssize(finite));
    EXPECT_EQ(statistics.zeros, std::ranges::count(finite, 0));
    EXPECT_EQ(std::pair(statistics.min.value(), statistics.max.value()),
              std::pair(std::ranges::min(finite), std::ranges::max(finite)));
    EXPECT_NEAR(statistics.mean,
                std::accumulate(finite.begin(), finite.end(), 0.0) / static_cast<double>(finite.size()), 1e-12);
  }
}

TEST_P(FastPaths, FillsHaveTheBitsOfTheScalarRule) {
  for (const DType dtype : kWeightTypes) {
    for (const Init kind : {Init::uniform, Init::xavier, Init::normal}) {
      // Down to f16's subnormals, and up past its largest.
      for (const double scale : {1.0, 1e-5, 1e5, 1e-40}) {
        const Tensor tensor = allocate_tensor(device(), dtype, {129, 264});
        Pcg32 generator(9);
        const FillRule rule = plan_fill({kind, scale}, dtype, tensor.layout.shape, generator);
        fill(tensor, rule);
        Pcg32 serial = rule.start;
        for (const Element element : elements_of(tensor)) {
          ASSERT_EQ(element.bits, rule.random_bits(serial))
              << info(dtype).name << " " << info(kind).name << " " << scale;
          for (int draw = 0; draw < rule.draws_per_element(); ++draw) serial.next_uint();
        }
      }
    }
  }
}

TEST_P(FastPaths, LongCastsAgreeWithCastingOneElement) {
  Random random(8);
  for (const auto& [from, to] : {std::pair(DType::bf16, DType::f16),
                                 {DType::f16, DType::f64},
                                 {DType::i4, DType::u8},
                                 {DType::f8_e5m2, DType::i16},
                                 {DType::f32, DType::f16},
                                 {DType::f32, DType::bf16}}) {
    const Encoding& type = info(from).encoding;
    // Any bits in the first part, and in the rest values that fit, down to those that become subnormal.
    const Tensor source = generated(device(), from, {100'003}, [&](int64_t i) {
      return i < 30'000
                 ? Element{from, random.bits() & low_mask(type.bits)}
                 : Element::nearest(from, std::ldexp(random.normal(), static_cast<int>(random.between(-28, 10))));
    });
    const Tensor target = allocate_tensor(device(), to, source.layout.shape);
    const int64_t misfits = cast_elements(source, target);
    std::vector<Element> expected;
    int64_t expected_misfits = 0;
    for (const Element element : elements_of(source)) {
      expected.push_back(cast(element, to));
      expected_misfits += comes_near(info(to).encoding, expected.back().bits, element.value()) ? 0 : 1;
    }
    EXPECT_TRUE(elements_of(target) == expected) << dtype_name(from) << " to " << dtype_name(to);
    EXPECT_EQ(misfits, expected_misfits);
  }
}

TEST_P(FastPaths, ShadesAreThoseOfTheScalarRule) {
  Random random(9);
  const Tensor cells = random_tensor(device(), DType::f64, {100, 301}, random, true);
  for (const ColorScale& scale : {ColorScale{-2, 5, true, 0.4, 0.1, 0.2}, ColorScale{-1, 4, false, 0, 0.1, 0},
                                  ColorScale{3, 3}, ColorScale{-4, 4, true, 0, 0, 0, 0.01}}) {
    std::vector<Shade> expected;
    for (const double value : values_of(cells)) expected.push_back(scale.shade(value));
    EXPECT_TRUE(download_shades(cells, scale) == expected);
  }
}

TEST_P(FastPaths, TransposedCopiesOfEverySizeOfElement) {
  Random random(2);
  for (int trial = 0; trial < 20; ++trial) {
    const DType dtype = std::array{DType::u8, DType::bf16, DType::f32, DType::f64, DType::c128}.at(trial % 5);
    const int64_t unit = trial % 2 == 0 ? 16 : 1;
    const Shape shape{unit * random.between(17 / unit, 560 / unit), unit * random.between(17 / unit, 560 / unit)};
    const Tensor whole = generated(device(), dtype, shape, [&](int64_t) {
      return Element{dtype, random.bits() & low_mask(info(dtype).encoding.bits)};
    });
    const Tensor turned = viewed(whole, parse_view(trial % 3 == 0 ? "[1:, 1:].T" : ".T", shape));
    ASSERT_EQ(elements_of(dense_copy(turned)), elements_of(turned)) << trial;
  }
}

TEST_P(FastPaths, ComparisonsKeepTheFirstOfEqualErrors) {
  Random random(3);
  for (int trial = 0; trial < 18; ++trial) {
    const auto small_numbers = [&](DType dtype) {
      return generated(device(), dtype, {300, 408}, [&](int64_t i) {
        return Element::nearest(dtype, trial == 4 && i == 77 ? kNaN : static_cast<double>(random.between(-40, 40)) / 8);
      });
    };
    const Tensor a = small_numbers(kWeightTypes.at(trial % 3));
    const Tensor b = small_numbers(kWeightTypes.at(trial / 3 % 3));
    const Tolerance tolerance = trial % 2 == 0 ? Tolerance{} : Tolerance{0.25, 0.5};
    const std::vector<double> xs = values_of(a);
    const std::vector<double> ys = values_of(b);
    PairSums expected;
    for (int64_t i = 0; i < std::ssize(xs); ++i) expected.add(xs[i], ys[i], tolerance, [&] { return i; });
    // The sums of such numbers are exact in any order.
    const auto all = [](const PairSums& s) {
      return std::tuple(s.finite, s.differing, s.beyond_tolerance, s.flushed, s.worst, s.largest_error, s.peak, s.sum_a,
                        s.sum_d, s.aa, s.bb, s.ad, s.dd);
    };
    EXPECT_EQ(all(sum_pair(a, b, tolerance)), all(expected)) << trial;
  }
}

TEST_P(FastPaths, TrimmedRangesHoldTheTrueQuantilesOfAnyShapeOfDistribution) {
  Random random(4);
  for (int shape = 0; shape < 5; ++shape) {
    std::vector<double> values(50'000);
    for (double& value : values) {
      const double x = random.normal();
      value = static_cast<float>(
          std::array{x, std::erf(x), std::exp(x), x > 0 ? 0 : x * x * x, std::abs(x) > 3.5 ? x : 0}.at(shape));
    }
    const Tensor tensor = tensor_of(device(), DType::f32, values);
    const Interval range = Distribution(tensor).trimmed_range(50);
    std::ranges::sort(values);
    const double low = values[50];
    const double high = values[values.size() - 51];
    EXPECT_TRUE(range.low <= low && range.low >= low - (high - low) / 100) << shape;
    EXPECT_TRUE(range.high >= high && range.high <= high + (high - low) / 100) << shape;
  }
}

TEST_P(FastPaths, MoreThanTwoToTheThirtyTwoElementsInMemory) {
  if (backend_for(device()).memory_bytes() < (int64_t{14} << 30)) GTEST_SKIP() << "it takes 9 GB";
  const Tensor tensor = allocate_tensor(device(), DType::bf16, {66'000, 66'000});
  zero(tensor.storage);
  const Index far{65'990, 33'500};
  write_element(tensor, far, Element::nearest(DType::bf16, -7));
  const Statistics statistics = compute_statistics(tensor);
  EXPECT_EQ(std::pair(statistics.zeros, statistics.min.value()), std::pair(tensor.layout.count() - 1, -7.0));
  const Bins bins = Bins::of_size(100, 0, 66'000);
  std::vector<double> expected(size_t{660} * 660);
  expected[659 * 660 + 335] = -7;
  EXPECT_EQ(download_values(summarize(tensor, 1, bins, bins, Summary::extreme)), expected);
  Pcg32 generator(1);
  const FillRule rule = plan_fill(Init::uniform, DType::bf16, tensor.layout.shape, generator);
  fill(tensor, rule);
  Pcg32 serial = rule.start;
  serial.advance(static_cast<uint64_t>(tensor.layout.offset_of(far)));
  EXPECT_EQ(read_element(tensor, far).bits, rule.random_bits(serial));
}

TEST(ByteLists, TheQuickReaderTakesOnlyWhatAPlainOneWould) {
  Random random(5);
  constexpr std::string_view kCharacters = "0123456789012225,,,,,,  -.:/x]\x80\xB0";
  int64_t taken_in_all = 0;
  for (int trial = 0; trial < 100'000; ++trial) {
    std::string text(24, ' ');
    for (char& c : text) c = kCharacters[random.between(0, std::ssize(kCharacters) - 1)];
    std::array<std::byte, 8> bytes{};
    std::string_view rest = text;
    const size_t taken = take_plain_bytes(rest, bytes);
    std::string_view plain = text;
    for (size_t i = 0; i < taken; ++i, ++taken_in_all) {
      const std::string_view item = plain.substr(0, plain.find(','));
      ASSERT_EQ(item.find_first_not_of("0123456789", item.find_first_not_of(' ')), std::string_view::npos) << text;
      ASSERT_EQ(std::stoi(std::string(item)), std::to_integer<int>(bytes.at(i))) << text;
      plain.remove_prefix(item.size() + 1);
    }
    ASSERT_EQ(rest.substr(rest.find_first_not_of(' ')), plain.substr(plain.find_first_not_of(' '))) << text;
  }
  EXPECT_GT(taken_in_all, 10'000);
}

}  // namespace
}  // namespace tensorloupe::test
