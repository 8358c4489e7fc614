#pragma once

#include <variant>

#include "core/compute/rounding_jobs.h"
#include "core/compute/unpack_jobs.h"
#include "core/compute/value_reader.h"
#include "core/compute/value_test.h"

// Work whose items are independent. Each job is written once, and both back ends call it for every item.
namespace tensorloupe {

// A dense array of f32 or f64.
struct RealArray {
  explicit RealArray(const Tensor& tensor)
      : data(tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype)),
        is_wide(tensor.dtype == DType::f64) {}

  TL_PORTABLE double get(int64_t i) const {
    return is_wide ? reinterpret_cast<const double*>(data)[i] : reinterpret_cast<const float*>(data)[i];
  }
  TL_PORTABLE void set(int64_t i, double value) const {
    if (is_wide) {
      reinterpret_cast<double*>(data)[i] = value;
    } else {
      reinterpret_cast<float*>(data)[i] = static_cast<float>(value);
    }
  }

  std::byte* data;
  bool is_wide;
};

// A tensor of real elements that stand alone, changed in place.
struct ValueWriter : ValueReader {
  explicit ValueWriter(const Tensor& tensor) : ValueReader(tensor), encoding(info(tensor.dtype).encoding) {}

  TL_PORTABLE void set(int64_t position, double value) const {
    const int64_t offset = walk.offset_at(position);
    const uint64_t bits = encode(encoding, value);
    if (encoding.bits <= 8) reinterpret_cast<uint8_t*>(data)[offset] = static_cast<uint8_t>(bits);
    if (encoding.bits == 16) reinterpret_cast<uint16_t*>(data)[offset] = static_cast<uint16_t>(bits);
    if (encoding.bits == 32) reinterpret_cast<uint32_t*>(data)[offset] = static_cast<uint32_t>(bits);
    if (encoding.bits == 64) reinterpret_cast<uint64_t*>(data)[offset] = bits;
  }

  Encoding encoding;
};

// out[r, c] is the element at row_offsets[r] + column_offsets[c].
struct TakeJob {
  TL_PORTABLE void operator()(int64_t i) const {
    out.set(i, values.at_offset(row_offsets[i / columns] + column_offsets[i % columns]));
  }

  ValueReader values;
  const int64_t* row_offsets;
  const int64_t* column_offsets;
  int64_t columns;
  RealArray out;
};

// out = values, or else values - out with 0 wherever the two are the same.
struct SubtractJob {
  TL_PORTABLE void operator()(int64_t i) const {
    const double value = values[i];
    out.set(i, only_copies ? value : same_value(value, out.get(i)) ? 0 : value - out.get(i));
  }

  ValueReader values;
  RealArray out;
  bool only_copies;
};

// Adds column c, with a sign of its own, into column c % width.
struct FoldJob {
  TL_PORTABLE void operator()(int64_t i) const {
    const int64_t row_offset = first_offset + i / width * row_stride;
    double sum = 0;
    for (int64_t column = i % width; column < columns; column += width) {
      const double value = values.at_offset(row_offset + column * column_stride);
      const uint64_t spread = static_cast<uint64_t>(column) * 0x9E3779B97F4A7C15;
      const uint64_t sign = ((spread ^ (spread >> 29)) * 0xBF58476D1CE4E5B9) & (uint64_t{1} << 63);
      if (is_finite(value)) sum += reinterpret_bits<double>(reinterpret_bits<uint64_t>(value) ^ sign);
    }
    out[i] = sum;
  }

  ValueReader values;
  int64_t first_offset;
  int64_t row_stride;
  int64_t column_stride;
  int64_t columns;
  int64_t width;
  double* out;
};

struct CountJob {
  static constexpr int64_t kSegment = 512;

  TL_PORTABLE void operator()(int64_t segment) const {
    uint16_t count = 0;
    for (int64_t i = segment * kSegment; i < (segment + 1) * kSegment && i < values.walk.count; ++i)
      count += test.passes(values[i]) ? 1 : 0;
    counts[segment] = count;
  }

  ValueReader values;
  ValueTest test;
  uint16_t* counts;
};

// An element whose value stays keeps its bits.
struct MendJob {
  TL_PORTABLE void operator()(int64_t i) const {
    const double before = values[i];
    double after = replaces && !is_finite(before) ? replacement : before * factor;
    after = after < low ? low : after > high ? high : after;
    if (!same_value(before, after)) values.set(i, after);
  }

  ValueWriter values;
  bool replaces;
  double replacement;
  double factor;
  double low;
  double high;
};

// For one column: the chosen rows get the mean of the other rows' finite values.
struct AverageJob {
  TL_PORTABLE void operator()(int64_t column) const {
    double sum = 0;
    int64_t count = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const double value = values[row * columns + column];
      if (is_chosen[row] != 0 || !is_finite(value)) continue;
      sum += value * kRoom;
      ++count;
    }
    const double mean = count == 0 ? 0 : sum / static_cast<double>(count) / kRoom;
    for (int64_t row = 0; row < rows; ++row) {
      if (is_chosen[row] != 0) values.set(row * columns + column, mean);
    }
  }

  static constexpr double kRoom = 0x1p-32;  // So that f64's largest values can be summed.
  ValueWriter values;
  int64_t rows;
  int64_t columns;
  const uint8_t* is_chosen;
};

// Rounds each group along the last axis to levels that span it.
struct GroupRoundingJob {
  // Quantiles of the normal distribution: seven below zero and eight above, scaled to ±1.
  TL_PORTABLE static double nearest_nf4_level(double value) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): kernels cannot call std::array.
    constexpr float kLevels[] = {
        -1,          -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
        0.07958030F, 0.16093020F,  0.24611230F,  0.33791524F,  0.44070983F,  0.56261700F,  0.72295684F,  1};
    float level = kLevels[0];
    for (int i = 1; i < 16; ++i)
      level = static_cast<float>(value) > (kLevels[i - 1] + kLevels[i]) / 2 ? kLevels[i] : level;
    return level;
  }

  TL_PORTABLE double rounded(double value, double least, double greatest) const {
    if (!is_finite(value)) return value;
    const double low = fmin(least, 0.0);
    const double high = fmax(greatest, 0.0);
    const double step = (has_zero_point ? high - low : fmax(high, -low)) / top_level;
    if (step == 0) return 0;
    if (is_nf4) return nearest_nf4_level(value / step) * step;
    if (float_type.kind == Kind::floating) return decode(float_type, encode(float_type, value / step)) * step;
    if (!has_zero_point) return rint(value / step) * step;
    const double zero = rint(-low / step);
    return (fmin(fmax(rint(value / step) + zero, 0.0), top_level) - zero) * step;
  }

  TL_PORTABLE void operator()(int64_t i) const {
    const int64_t place = i / length * groups * group + i % length;
    out.set(place, rounded(values[i], least_of_group[place / group], greatest_of_group[place / group]));
  }

  ValueReader values;
  int64_t length;
  int64_t group;
  int64_t groups;  // In each line, which `out` pads to whole groups.
  const double* least_of_group;
  const double* greatest_of_group;
  Encoding float_type;  // Of the levels, unless they are whole numbers.
  double top_level;
  bool has_zero_point;
  bool is_nf4;
  RealArray out;
};

// How ill one block of quantized values fits its originals: the largest error as a share of their peak, and kDisorder
// more if any two in a run have changed order.
struct BlockMisfitJob {
  static constexpr int kRun = 16;  // The fewest elements that share a scale in any common format.
  static constexpr float kDisorder = 1024;

  // Inlined, so that it gets its caller's instruction set.
  __attribute__((always_inline)) TL_PORTABLE void operator()(int64_t block) const {
    // A sum for each place in a run, and magnitudes by their bits, let the compiler use vectors.
    struct {
      int32_t peak[kRun], error[kRun], disorder[kRun];  // NOLINT(modernize-avoid-c-arrays): as above.
    } lanes{};
    const auto raise = [](int32_t& most, float value) {
      const auto bits = reinterpret_bits<int32_t>(fabsf(value));
      most = bits > most ? bits : most;
    };
    for (int64_t first = block * size; first < (block + 1) * size; first += kRun) {
      const float* x = original + first;
      const float* y = quantized + first;
      for (int j = 0; j < kRun; ++j) {
        raise(lanes.peak[j], x[j]);
        raise(lanes.error[j], y[j] - x[j]);
      }
      for (int i = 0; i < kRun; ++i) {
        for (int j = 0; j < kRun; ++j)
          lanes.disorder[j] |= static_cast<int>(x[i] < x[j]) & static_cast<int>(y[i] > y[j]);
      }
    }
    int32_t peak_bits = 0;
    int32_t error_bits = 0;
    int32_t disorder = 0;
    for (int j = 0; j < kRun; ++j) {
      peak_bits = lanes.peak[j] > peak_bits ? lanes.peak[j] : peak_bits;
      error_bits = lanes.error[j] > error_bits ? lanes.error[j] : error_bits;
      disorder |= lanes.disorder[j];
    }
    const auto peak = reinterpret_bits<float>(peak_bits);
    const auto error = reinterpret_bits<float>(error_bits);
    const float share = error == 0 ? 0 : error < 2 * peak ? error / peak : 2;
    misfits[block] = share + (checks_order && disorder > 0 ? kDisorder : 0);
  }

  const float* original;
  const float* quantized;
  int64_t size;
  bool checks_order;
  float* misfits;
};

struct ElementJob {
  std::variant<TakeJob, SubtractJob, FoldJob, CountJob, MendJob, AverageJob, GroupRoundingJob, BlockMisfitJob, ScaleJob,
               LevelJob, CodeRowsJob, GroupedCodesJob, FitGroupJob, RoundGroupJob>
      work;
  int64_t items;
  int64_t reads_per_item = 1;
};

// `device` holds all the memory that the job names.
void run_job(Device device, const ElementJob& job);
// Decodes a type that ValueReader cannot read. The device stays.
Tensor readable(const Tensor& tensor);
// A copy of host memory.
Storage upload(Device device, std::span<const std::byte> bytes);

}  // namespace tensorloupe
