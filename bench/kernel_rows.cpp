#include <algorithm>
#include <cmath>
#include <random>

#include "bench/rows.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/distribution.h"
#include "core/compute/initializers.h"
#include "core/compute/memory.h"
#include "core/compute/pair_sums.h"
#include "core/compute/read_pattern.h"
#include "core/compute/summarize.h"
#include "core/tensor/view.h"

namespace tensorloupe::bench {
namespace {

constexpr int kSamples = 200;

class KernelRows {
 public:
  KernelRows(Device device, int64_t side) : device_(device), side_(side), runs_(device == Device::cuda ? 31 : 5) {}

  void run_plain(DType dtype) {
    name_ = info(dtype).name;
    const Tensor a = random(dtype, side_, 1);
    const Tensor b = random(dtype, side_, 2);
    const Tensor spare = allocate_tensor(device_, dtype, a.layout.shape);
    const std::vector<float> values = on_host(a);
    time_limits(a, spare);
    time_heatmap("heatmap", a, "", false);
    time_heatmap("heatmap transposed", a, ".T", false);
    time_heatmap("heatmap offset", a, "[1:, 1:]", false);
    time_heatmap("heatmap fractional", a, "", true);
    time_scans(a, values);
    time_fill(spare);
    time("transposed copy", [&] { copy_elements(a.with_layout(a.layout.transposed()), spare); });
    for (int i = 0; i < kSamples; ++i) {
      const Index at{below(side_), below(side_)};
      require(read_element(spare, at).value() == values[at[1] * side_ + at[0]], "transposed copy");
    }
    time_compare(a, b, values);
  }

  void run_quantized(DType dtype) {
    name_ = info(dtype).name;
    // Quantizing all of it would take minutes, so some rows are repeated. They are still too many for any cache.
    constexpr int64_t kRows = 128;
    const Tensor some = allocate_tensor(device_, dtype, {kRows, side_});
    cast_elements(random(DType::f32, kRows, 3), some);
    const Tensor all = allocate_tensor(device_, dtype, {side_, side_});
    for (int64_t at = 0; at < all.storage.bytes; at += some.storage.bytes)
      backend_for(device_).copy_bytes(all.storage.data() + at, some.storage.data(), some.storage.bytes);
    time_heatmap("heatmap", all, "", false);
  }

  Milliseconds times;

 private:
  Tensor random(DType dtype, int64_t rows, uint64_t seed) const {
    Tensor tensor = allocate_tensor(device_, dtype, {rows, side_});
    Pcg32 generator(seed);
    fill(tensor, plan_fill(Init::normal, dtype, tensor.layout.shape, generator));
    return tensor;
  }

  std::vector<float> on_host(const Tensor& tensor) const {
    const Tensor wide = allocate_tensor(device_, DType::f32, tensor.layout.shape);
    cast_elements(tensor, wide);
    std::vector<float> values(tensor.layout.count());
    download(wide, 0, std::as_writable_bytes(std::span(values)));
    return values;
  }

  int64_t below(int64_t end) { return std::uniform_int_distribution<int64_t>(0, end - 1)(dice_); }
  void time(std::string_view row, const std::function<void()>& work) {
    times[fmt("{} {}", row, name_)] = median_milliseconds(runs_, work);
  }

  // A read is timed by the device's own clock, so our rows pay for their launches and the limit does not.
  void time_limits(const Tensor& a, const Tensor& spare) {
    const Backend& backend = backend_for(device_);
    ReadPattern pattern{.word_bytes = 16, .period = 16 * kWarpThreads};
    for (int thread = 0; thread < kWarpThreads; ++thread) pattern.offsets.at(thread) = 16 * thread;
    std::vector<double> reads(runs_);
    for (double& read : reads) read = 1000 * backend.time_reads(a.storage, pattern).seconds;
    std::ranges::sort(reads);
    times["read " + name_] = reads[runs_ / 2];
    time("copy", [&] { backend.copy_bytes(spare.storage.data(), a.storage.data(), a.storage.bytes); });
  }

  void time_heatmap(std::string_view row, const Tensor& whole, std::string_view view, bool is_fractional) {
    const Tensor tensor = whole.with_layout(parse_view(view, whole.layout.shape).resolve(whole.layout).front());
    const int64_t extent = tensor.layout.shape.front();
    const Bins bins = is_fractional ? Bins::spread(extent * 1000 / 16384, extent) : Bins::of_size(16, 0, extent);
    Tensor cells;
    time(row, [&] { cells = summarize(tensor, 1, bins, bins, Summary::extreme); });
    for (int i = 0; i < kSamples; ++i) {
      // The last cells too, where the ends of lines are.
      const Index cell{i % 4 == 0 ? bins.cells - 1 : below(bins.cells),
                       i % 5 == 0 ? bins.cells - 1 : below(bins.cells)};
      std::vector<int64_t> offsets;
      for (int64_t y = bins.edge(cell[0]); y < bins.edge(cell[0] + 1); ++y) {
        for (int64_t x = bins.edge(cell[1]); x < bins.edge(cell[1] + 1); ++x)
          offsets.push_back(tensor.layout.offset_of({y, x}));
      }
      double peak = 0;
      for (const Element element : read_elements(tensor, offsets)) peak = std::max(peak, std::abs(element.value()));
      require(std::abs(read_element(cells, cell).value()) == peak, row);
    }
  }

  void time_scans(const Tensor& a, std::span<const float> values) {
    Statistics statistics;
    time("statistics", [&] { statistics = compute_statistics(a); });
    const Binning binning = Binning::even(statistics.min.value(), statistics.max.value(), 256);
    Histogram histogram;
    time("histogram", [&] { histogram = compute_histogram(a, binning); });
    double sum = 0;
    double squares = 0;
    std::vector<int64_t> counts(binning.bins);
    for (const double value : values) {
      sum += value;
      squares += value * value;
      ++counts.at(
          std::min<size_t>(static_cast<size_t>((value - binning.low) * (256 / (binning.high - binning.low))), 255));
    }
    const auto count = static_cast<double>(values.size());
    const auto [least, greatest] = std::ranges::minmax(values);
    require(statistics.min.value() == least && statistics.max.value() == greatest &&
                statistics.zeros == std::ranges::count(values, 0.0F) &&
                std::abs(statistics.mean - sum / count) < 1e-10 &&
                std::abs(statistics.deviation - std::sqrt(squares / count - sum * sum / count / count)) < 1e-8,
            "statistics");
    require(histogram.counts == counts, "histogram");
  }

  void time_fill(const Tensor& tensor) {
    Pcg32 generator(4);
    const FillRule rule = plan_fill(Initializer::uniform(0, 1), tensor.dtype, tensor.layout.shape, generator);
    time("re-initialize", [&] { fill(tensor, rule); });
    for (int i = 0; i < kSamples; ++i) {
      const Index at{below(side_), below(side_)};
      Pcg32 serial(4);
      serial.advance(static_cast<uint64_t>(at[0] * side_ + at[1]));
      require(read_element(tensor, at) == Element::nearest(tensor.dtype, std::ldexp(serial.next_uint() >> 9, -23)),
              "re-initialize");
    }
  }

  void time_compare(const Tensor& a, const Tensor& b, std::span<const float> values) {
    PairSums sums;
    time("compare", [&] { sums = sum_pair(a, b); });
    const std::vector<float> others = on_host(b);
    double squares = 0;
    double largest = 0;
    int64_t worst = 0;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double error = std::abs(double{others[i]} - values[i]);
      squares += error * error;
      if (error > largest) std::tie(largest, worst) = std::pair(error, i);
    }
    require(std::abs(sums.dd / squares - 1) < 1e-8 && sums.largest_error == largest && sums.worst == worst, "compare");
  }

  Device device_;
  int64_t side_;
  int runs_;
  std::string name_;
  std::mt19937_64 dice_{5};
};

}  // namespace

Milliseconds time_kernels(Device device, int64_t side) {
  if (side < 256 || side % 256 != 0) fail("the side must be a multiple of 256");
  KernelRows rows(device, side);
  for (const DType dtype : {DType::f32, DType::bf16}) rows.run_plain(dtype);
  for (const DType dtype : {DType::q4_k, DType::q8_0}) rows.run_quantized(dtype);
  return rows.times;
}

}  // namespace tensorloupe::bench
