#include <gtest/gtest.h>

#include <atomic>
#include <numeric>
#include <random>

#include "core/analysis/pass_runner.h"
#include "core/base/text.h"
#include "core/compute/block_rounding.h"
#include "core/compute/distribution.h"
#include "core/compute/pair_sums.h"
#include "core/compute/picking.h"
#include "core/compute/streaming.h"
#include "core/compute/survey.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class WholeModels : public OnEachBackend {};

Tensor heavy_tailed(Device device, DType dtype, const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  std::student_t_distribution<float> spread(4);
  const Tensor floats = allocate_tensor(Device::cpu, DType::f32, shape);
  for (int64_t i = 0; i < floats.layout.count(); ++i) {
    const int64_t stretch = i / 256 % 16;
    const float value = 0.02F * spread(random);
    floats_in(floats)[i] = stretch == 0                   ? 0
                           : stretch == 1                 ? std::abs(value) + 0.1F
                           : stretch == 2 && i % 256 < 32 ? -0.5F
                                                          : value;
  }
  const Tensor result = allocate_tensor(device, dtype, shape);
  copy_tensor(floats, result);
  return result;
}

TEST_P(WholeModels, RoundingLeavesTheValuesThatGgmlsBlocksHold) {
  const Tensor weight = heavy_tailed(device(), DType::bf16, {64, 1024}, 1);
  for (const DType dtype : {DType::q8_0, DType::q4_0, DType::q4_k, DType::q5_k, DType::q6_k, DType::mxfp4}) {
    const Tensor blocks = allocate_tensor(device(), dtype, weight.layout.shape);
    zero(blocks.storage);
    cast_elements(weight, blocks);
    const Tensor rounded = rounded_as(dtype, weight);
    EXPECT_NEAR(sum_pair(weight, rounded).relative_error() / sum_pair(weight, blocks).relative_error(), 1, 1e-3)
        << dtype_name(dtype);
    EXPECT_LT(sum_pair(blocks, rounded).differing, weight.layout.count() / 50) << dtype_name(dtype);
  }
}

TEST_P(WholeModels, ASurveyIsAPlainLoopsSums) {
  Random random(2);
  for (const Shape& shape : {Shape{3, 70001}, Shape{2100, 301}}) {
    const Tensor matrix = random_tensor(device(), DType::bf16, shape, random, true);
    const std::vector<double> values = values_of(matrix);
    const Survey survey(matrix);
    EXPECT_EQ(survey.statistics.nan, std::ranges::count_if(values, [](double value) { return std::isnan(value); }));
    for (const int axis : {0, 1}) {
      std::vector<LineSums> due(shape[axis]);
      for (int64_t i = 0; i < std::ssize(values); ++i) due[axis == 0 ? i / shape[1] : i % shape[1]].add(values[i]);
      const auto fields = [](const LineSums& sums) {
        return std::tuple(sums.logarithms, sums.nonzero, sums.zeros, sums.peak);
      };
      EXPECT_TRUE(std::ranges::equal(survey.lines.at(axis), due, {}, fields, fields));
    }
  }
}

TEST_P(WholeModels, EverySixteenBitValueGoesToItsOwnBin) {
  std::mt19937 random(4);
  const Tensor patterns = allocate_tensor(Device::cpu, DType::u16, {1 << 16});
  const std::span bits(reinterpret_cast<uint16_t*>(patterns.storage.data()), 1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (int trial = 0; trial < 60; ++trial) {
    const DType dtype = trial % 2 == 0 ? DType::bf16 : DType::f16;
    const Tensor all = on_device(Tensor{patterns.storage, dtype, patterns.layout}, device());
    const auto pick = [&] { return Element{dtype, random() % 0x7C00 | (random() & 0x8000)}.value(); };
    const double first = trial < 10 ? -6 : pick();
    const double second = trial < 10 ? 6 : trial < 30 ? first * (1 + 0.001 * trial) : pick();
    const Binning binning = Binning::even(std::min(first, second), std::max(first, second), trial % 3 == 0 ? 7 : 256);
    std::vector<int64_t> due(binning.bins + 2);
    for (const uint16_t pattern : bits) {
      if (const double value = Element{dtype, pattern}.value(); std::isfinite(value)) ++due[binning.slot(value)];
    }
    Histogram found = compute_histogram(all, binning);
    found.counts.insert(found.counts.begin(), found.below);
    found.counts.push_back(found.above);
    EXPECT_EQ(found.counts, due) << first << " " << second;
  }
}

RUN_ON_EACH_BACKEND(WholeModels);

TEST(Distribution, CountingPatternsGivesWhatReadingWiderValuesGives) {
  const Tensor narrow = heavy_tailed(Device::cpu, DType::f16, {2048, 4096}, 3);
  write_element(narrow, {5, 5}, Element::nearest(DType::f16, kNaN));
  write_element(narrow, {6, 6}, Element::nearest(DType::f16, 60000));
  const Distribution ours(narrow);
  const Distribution wide(floats_of(narrow, Slab::all_of(narrow.layout.shape), Device::cpu));
  EXPECT_EQ(ours.trimmed_range(8000), wide.trimmed_range(8000));
  EXPECT_EQ(ours.statistics().max.value(), 60000);
  EXPECT_EQ(std::pair(ours.statistics().nan, ours.statistics().zeros), std::pair(int64_t{1}, wide.statistics().zeros));
  EXPECT_NEAR(ours.statistics().deviation / wide.statistics().deviation, 1, 1e-12);
  EXPECT_NEAR(ours.statistics().mean, wide.statistics().mean, 1e-12);
}

TEST(Pass, EachItemRunsOnceAndAFailureOrACancellationEndsIt) {
  TensorCache cache(Device::cpu);
  std::vector<LazyTensor> tensors;
  tensors.reserve(200);
  for (int i = 0; i < 200; ++i)
    tensors.push_back({LazyStorage::read(int64_t{1} << 20, {}, ""), DType::u8, Layout::dense({int64_t{1} << 20})});
  const auto tensor_of = [&](size_t item) { return item % 7 == 0 ? nullptr : &tensors[item]; };
  std::vector<int> runs(tensors.size());
  run_pass(cache, tensors.size(), tensor_of, [&](size_t item, PassLoaders&) { ++runs[item]; });
  EXPECT_EQ(runs, std::vector<int>(tensors.size(), 1));

  try {
    run_pass(cache, tensors.size(), tensor_of, [](size_t item, PassLoaders&) {
      if (item >= 50) fail("item {}", item);
    });
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "item 50");
  }

  Progress progress;
  const ProgressScope scope(progress);
  const auto until_cancelled = [&](size_t, PassLoaders&) {
    for (progress.cancelled = true;;) report_progress(0, 1);
  };
  EXPECT_THROW(run_pass(cache, tensors.size(), tensor_of, until_cancelled), Cancelled);
}

}  // namespace
}  // namespace tensorloupe::test
