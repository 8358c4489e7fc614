#include "core/compute/streaming.h"

#include <atomic>
#include <cstring>
#include <thread>

#include "core/compute/distribution.h"
#include "core/compute/line_sums.h"
#include "core/compute/pair_sums.h"
#include "core/compute/picking.h"
#include "core/compute/quantized.h"
#include "core/picture/plane.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

// The same tensor twice: in the host's memory, which other tests hold against naive models, and streamed.
struct Twins {
  Tensor whole;
  Tensor streamed;
  int64_t slab_bytes;
  std::shared_ptr<std::atomic<int64_t>> largest_read;
};

class Streaming : public OnEachBackend {
 protected:
  static Twins twins_of(const Tensor& whole, int64_t slab_bytes) {
    const auto largest = std::make_shared<std::atomic<int64_t>>(0);
    const auto read = [storage = whole.storage, largest](int64_t offset, std::span<std::byte> out) {
      if (offset < 0 || offset + std::ssize(out) > storage.bytes) throw Error("a read left the storage");
      std::memcpy(out.data(), storage.data() + offset, out.size());
      if (std::ssize(out) > *largest) *largest = std::ssize(out);
    };
    return {whole,
            {streamed_storage(whole.storage.bytes, device(), slab_bytes, read), whole.dtype, whole.layout},
            slab_bytes,
            largest};
  }

  static Twins any_twins(Random& random, int trial) {
    Shape shape = random.shape(4, 9);
    if (shape.empty() || trial % 3 == 0) shape = {random.between(1, 60), 64 * random.between(1, 3)};
    Tensor whole =
        random_tensor(Device::cpu, trial % 6 == 0 ? DType::f32 : any_type(random), shape, random, trial % 2 != 0);
    if (trial % 6 == 0) {
      const Tensor blocks = allocate_tensor(Device::cpu, DType::q8_0, shape);
      cast_elements(whole, blocks);
      whole = blocks;
    }
    return twins_of(viewed(whole, random.view(shape)),
                    std::max<int64_t>(whole.storage.bytes / random.between(2, 12), 64));
  }
};
RUN_ON_EACH_BACKEND(Streaming);

void expect_close(double ours, double expected, double scale) {
  if (std::isfinite(expected)) {
    EXPECT_NEAR(ours, expected, 1e-12 * scale);
  } else {
    EXPECT_TRUE(ours == expected || (std::isnan(ours) && std::isnan(expected))) << ours;
  }
}

TEST_P(Streaming, ScansGiveWhatTheWholeTensorGives) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const auto [whole, streamed, slab_bytes, largest_read] = any_twins(random, trial);
    const Statistics expected = compute_statistics(whole);
    const Statistics ours = compute_statistics(streamed);
    ASSERT_EQ(std::tuple(ours.count, ours.nan, ours.infinite, ours.zeros),
              std::tuple(expected.count, expected.nan, expected.infinite, expected.zeros));
    if (expected.finite() == 0) continue;
    EXPECT_EQ(std::pair(ours.min, ours.max), std::pair(expected.min, expected.max));
    expect_close(ours.mean, expected.mean, std::abs(expected.mean) + expected.deviation);
    expect_close(ours.deviation, expected.deviation, expected.deviation);
    const Binning binning = Binning::even(expected.min.value(), expected.max.value(), 50);
    EXPECT_EQ(compute_histogram(streamed, binning).counts, compute_histogram(whole, binning).counts);
    const Search search{Search::For::value, expected.max, random.between(0, expected.count - 1)};
    EXPECT_EQ(find_element(streamed, search), find_element(whole, search));
    const ValueTest test{ValueTest::For::finite_from, 2};
    EXPECT_EQ(find_matches(streamed, test, 7).first_positions, find_matches(whole, test, 7).first_positions);
    const auto axis = static_cast<int>(random.between(0, whole.layout.rank() - 1));
    const auto key = [](const LineSums& sums) {
      return std::tuple(sums.logarithms, sums.nonzero, sums.zeros, sums.peak);
    };
    EXPECT_TRUE(std::ranges::equal(sum_lines(streamed, axis), sum_lines(whole, axis), {}, key, key));
    EXPECT_LE(*largest_read, slab_bytes + 16 * 16);
  }
}

TEST_P(Streaming, PicturesGiveWhatTheWholeTensorGives) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    SCOPED_TRACE(trial);
    const auto [whole, streamed, slab_bytes, largest_read] = any_twins(random, trial);
    AxisChoice axes = AxisChoice::usual(whole.layout.shape);
    axes.tiled = trial % 4 != 0;
    const Plane plane(whole.layout.shape, axes);
    const auto bins = [&](int64_t extent) {
      return random.between(0, 1) == 0
                 ? Bins::spread(random.between(1, extent), extent)
                 : Bins::of_size(random.between(1, extent), random.between(0, extent - 1), extent);
    };
    const Bins rows = bins(plane.rows());
    const Bins columns = bins(plane.columns());
    const auto summary = static_cast<Summary>(trial % 5);
    const std::vector<double> expected = download_values(plane.summarize(whole, rows, columns, summary));
    const std::vector<double> peaks = download_values(plane.summarize(whole, rows, columns, Summary::extreme));
    const std::vector<double> ours = download_values(plane.summarize(streamed, rows, columns, summary));
    const bool is_summed = summary == Summary::mean || summary == Summary::rms;
    for (size_t i = 0; i < expected.size(); ++i)
      expect_close(ours.at(i), expected[i], is_summed ? std::abs(peaks[i]) : 0);
    EXPECT_LE(*largest_read, slab_bytes + 16 * 16);
  }
}

TEST_P(Streaming, ComparingAndCopyingGiveWhatTheWholeTensorGives) {
  Random random(3);
  for (int trial = 0; trial < 100; ++trial) {
    SCOPED_TRACE(trial);
    const Twins a = any_twins(random, trial);
    const Shape& shape = a.whole.layout.shape;
    const Tensor other = dense_copy(random_tensor(Device::cpu, DType::f32, shape, random, true),
                                    trial % 2 == 0 ? Order::row_major : Order::column_major);
    const Twins b = twins_of(other, a.slab_bytes);
    const PairSums expected = sum_pair(a.whole, b.whole, {0.5, 1});
    const PairSums ours =
        sum_pair(trial % 5 == 0 ? a.whole : a.streamed, trial % 5 == 1 ? b.whole : b.streamed, {0.5, 1});
    const auto key = [](const PairSums& s) {
      return std::tuple(s.finite, s.differing, s.beyond_tolerance, s.worst, s.first_nonfinite, s.largest_error);
    };
    EXPECT_EQ(key(ours), key(expected));
    expect_close(ours.relative_error(), expected.relative_error(), expected.relative_error());

    const Tensor plain = is_block_type(a.whole.dtype) ? decoded(a.whole) : a.whole;
    const Tensor copy = allocate_tensor(device(), plain.dtype, shape);
    cast_elements(a.streamed, copy);
    EXPECT_EQ(elements_of(copy), elements_of(plain));
    const Index index = unravel(random.between(0, a.whole.layout.count() - 1), shape);
    EXPECT_EQ(read_element(a.streamed, index), read_element(a.whole, index));
    EXPECT_EQ(read_element(in_memory(a.streamed), index), read_element(a.whole, index));
  }
}

TEST_P(Streaming, AHugeMeanDoesNotDrownTheSpreadBetweenSlabs) {
  const Tensor whole = generated(Device::cpu, DType::i64, {1000},
                                 [](int64_t i) { return Element{DType::i64, (uint64_t{1} << 62) + i}; });
  EXPECT_NEAR(compute_statistics(twins_of(whole, 256).streamed).deviation, std::sqrt((1e6 - 1) / 12), 1e-9);
}

TEST_P(Streaming, APictureFillsInWithCellsThatAreFinal) {
  Random random(4);
  const Tensor whole = random_tensor(Device::cpu, DType::f32, {600, 64}, random, false);
  const auto read_slowly = [&](int64_t offset, std::span<std::byte> out) {
    std::this_thread::sleep_for(std::chrono::milliseconds(offset % (100 * 256) == 0 ? 110 : 0));
    std::memcpy(out.data(), whole.storage.data() + offset, out.size());
  };
  const Tensor streamed{streamed_storage(whole.storage.bytes, device(), 256, read_slowly), whole.dtype, whole.layout};
  const Bins rows = Bins::of_size(3, 0, 600);
  const Bins columns = Bins::of_size(8, 0, 64);
  const std::vector<double> expected = download_values(summarize(whole, 1, rows, columns, Summary::max));
  std::vector<int64_t> progress;
  summarize(streamed, 1, rows, columns, Summary::max, [&](const PartialSummary& partial) {
    progress.push_back(partial.whole_rows);
    EXPECT_TRUE(std::equal(expected.begin(), expected.begin() + partial.whole_rows * 8,
                           download_values(partial.cells).begin()));
  });
  ASSERT_GE(progress.size(), 3);
  EXPECT_TRUE(std::ranges::is_sorted(progress) && progress[1] > 0 && progress[1] < 200);
}

}  // namespace
}  // namespace tensorloupe::test
