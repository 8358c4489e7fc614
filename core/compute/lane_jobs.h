#pragma once

#include <array>
#include <variant>

#include "core/compute/folds.h"
#include "core/compute/plain_values.h"

// Like ElementJob, but an item is a run of neighbouring lanes: a few on a GPU, and on the CPU enough for its vectors.
namespace tensorloupe {

inline constexpr int kHostLanes = 128;
inline int lanes_on(Device device, int gpu_lanes = 1) { return device == Device::cpu ? kHostLanes : gpu_lanes; }

#ifdef __CUDA_ARCH__
#define TL_EIGHT_AT_ONCE _Pragma("unroll 8")
#else
#define TL_EIGHT_AT_ONCE
#endif

// In the form that keeps a GPU's lanes in registers, or that gives the CPU vector code.
template <int kLanes, class Visit>
TL_PORTABLE void for_each_lane(int count, const Visit& visit) {
#ifdef __CUDA_ARCH__
#pragma unroll
  for (int i = 0; i < kLanes; ++i) {
    if (i < count) visit(i);
  }
#else
  for (int i = 0; i < count; ++i) visit(i);
#endif
}

// What is known of one line from some of its values.
struct alignas(16) Partial {
  double value = 0;   // The sum, the mean or the extreme. Of integers, the bits of an i64.
  double spread = 0;  // The sum of squares about the mean.
  int64_t count = 0;
  int64_t place = 0;
};

struct Folding {
  template <class Number>
  TL_PORTABLE static bool outdoes(bool seeks_least, Number next, Number best) {
    return (seeks_least ? next < best : next > best) | (is_nan(next) & !is_nan(best));
  }

  TL_PORTABLE bool outdoes(const Partial& next, const Partial& best) const {
    return on_integers ? outdoes(fold == Fold::least, reinterpret_bits<int64_t>(next.value),
                                 reinterpret_bits<int64_t>(best.value))
                       : outdoes(fold == Fold::least, next.value, best.value);
  }

  TL_PORTABLE Partial merged(Partial all, const Partial& more) const {
    if (all.count == 0 || more.count == 0) return all.count == 0 ? more : all;
    const int64_t count = all.count + more.count;
    if (fold == Fold::least || fold == Fold::greatest) {
      if (outdoes(more, all) || (more.place < all.place && !outdoes(all, more))) all = more;
    } else if (fold == Fold::variance) {
      const double gap = more.value - all.value;
      const double share = static_cast<double>(more.count) / static_cast<double>(count);
      all.spread += more.spread + gap * gap * share * static_cast<double>(all.count);
      all.value += gap * share;
    } else if (on_integers) {
      all.value =
          reinterpret_bits<double>(reinterpret_bits<uint64_t>(all.value) + reinterpret_bits<uint64_t>(more.value));
    } else {
      all.value += more.value;
    }
    all.count = count;
    return all;
  }

  Fold fold;
  bool on_integers;
};

// The values are [outer, length, inner], and the middle axis is folded. So that neighbouring lanes read neighbouring
// values however few `inner` is, `weave` steps along a line make one row, and each lane takes one column of some rows.
struct FoldRowsJob {
  static constexpr int kGpuLanes = 4;

  int64_t parts() const { return segments * weave; }

  // read(values, offset, count, lanes) fills that many lanes.
  template <int kLanes, class Read>
  TL_PORTABLE void run(int64_t item, const Read& read) const {
    const int64_t width = inner * weave;
    const int64_t runs = divide_up(width, kLanes);
    const int64_t strip = item / runs;
    const int64_t column = (item - strip * runs) * kLanes;
    const int64_t outer = strip / segments;
    const int64_t first_row = (strip - outer * segments) * rows;
    const int64_t start = first_row * width + column;
    const int64_t left = length * inner - start;  // From the first lane's first value.
    const int lanes = static_cast<int>(std::min<int64_t>(kLanes, width - column));

    alignas(64) std::array<double, kLanes> next, first, value, spread;
    alignas(64) std::array<int64_t, kLanes> row_of_best;
    const int64_t whole_rows = std::max<int64_t>(left, 0) / width;
    const auto for_each_value = [&](const auto& take) {
      const auto take_row = [&](int row, auto count) {
        read(values, outer * length * inner + start + row * width, count, next.data());
        for_each_lane<kLanes>(count, [&](int i) { take(i, row); });
      };
      int row = 0;
      // A length that is known lets a GPU send for several rows at once.
      const auto known_rows = static_cast<int>(lanes == kLanes ? std::min(rows, whole_rows) : 0);
      TL_EIGHT_AT_ONCE
      for (; row < known_rows; ++row) take_row(row, std::integral_constant<int, kLanes>());
      for (; row < rows && row * width < left; ++row)
        take_row(row, static_cast<int>(std::min<int64_t>(lanes, left - row * width)));
    };
    const int present = static_cast<int>(std::clamp<int64_t>(left, 0, lanes));
    if (present > 0) read(values, outer * length * inner + start, present, first.data());
    const bool seeks = folding.fold == Fold::least || folding.fold == Fold::greatest;
    for_each_lane<kLanes>(present, [&](int i) {
      value[i] = seeks ? first[i] : 0;
      spread[i] = 0;
      row_of_best[i] = 0;
    });
    const auto seek = [&](auto number, bool seeks_least) {
      for_each_value([&](int i, int64_t row) {
        using Number = decltype(number);
        const bool wins =
            Folding::outdoes(seeks_least, reinterpret_bits<Number>(next[i]), reinterpret_bits<Number>(value[i]));
        value[i] = wins ? next[i] : value[i];
        row_of_best[i] = wins ? row : row_of_best[i];
      });
    };
    if (seeks && folding.on_integers) {
      seek(int64_t{}, folding.fold == Fold::least);
    } else if (seeks) {
      folding.fold == Fold::least ? seek(double{}, true) : seek(double{}, false);
    } else if (folding.on_integers) {
      for_each_value([&](int i, int64_t) {
        value[i] = reinterpret_bits<double>(reinterpret_bits<uint64_t>(value[i]) + reinterpret_bits<uint64_t>(next[i]));
      });
    } else if (folding.fold == Fold::variance) {
      for_each_value([&](int i, int64_t) {
        value[i] += next[i] - first[i];
        spread[i] += (next[i] - first[i]) * (next[i] - first[i]);
      });
    } else if (folding.fold == Fold::norm) {
      for_each_value([&](int i, int64_t) { value[i] += next[i] * next[i]; });
    } else {
      for_each_value([&](int i, int64_t) { value[i] += next[i]; });
    }

    for_each_lane<kLanes>(lanes, [&](int i) {
      Partial partial;
      if (i < present) {
        partial = {value[i], 0, std::min(rows, whole_rows + (i < left - whole_rows * width ? 1 : 0))};
        if (seeks)
          partial.place = first_place + (first_row + row_of_best[i]) * weave +
                          (weave == 1   ? 0
                           : inner == 1 ? column + i
                                        : (column + i) / inner);
      }
      if (i < present && folding.fold == Fold::variance) {
        const double shift = value[i] / static_cast<double>(partial.count);
        partial.value = first[i] + shift;
        partial.spread = spread[i] - shift * value[i];
      }
      partials[strip * width + column + i] = partial;
    });
  }

  Folding folding;
  PlainValues values;
  int64_t length;
  int64_t inner;
  int64_t weave;
  int64_t rows;  // In each segment.
  int64_t segments;
  int64_t first_place;
  Partial* partials;  // [outer, parts, inner]
};

// From [outer, parts, inner] to [outer, fewer, inner].
struct MergePartialsJob {
  static constexpr int64_t kFanIn = 64;

  template <int kLanes, class Read>
  TL_PORTABLE void run(int64_t item, const Read& /*read*/) const {
    const int64_t fewer = divide_up(parts, kFanIn);
    const int64_t line = item % inner;
    const int64_t outer = item / inner / fewer;
    Partial all = adds ? to[item] : Partial();
    for (int64_t part = item / inner % fewer; part < parts; part += fewer)
      all = folding.merged(all, from[(outer * parts + part) * inner + line]);
    to[item] = all;
  }

  Folding folding;
  const Partial* from;
  int64_t parts;
  int64_t inner;
  bool adds;  // To what `to` holds.
  Partial* to;
};

struct FinishFoldJob {
  template <int kLanes, class Read>
  TL_PORTABLE void run(int64_t line, const Read& /*read*/) const {
    const Partial& all = totals[line];
    if (out_type == DType::i64) {
      reinterpret_cast<int64_t*>(out)[line] = request.gives_place ? all.place : reinterpret_bits<int64_t>(all.value);
      return;
    }
    const double value = request.fold == Fold::norm       ? sqrt(all.value)
                         : request.fold == Fold::variance ? (all.spread < 0 ? 0 : all.spread) / request.divisor
                                                          : all.value / request.divisor;
    if (out_type == DType::f64) reinterpret_cast<double*>(out)[line] = value;
    if (out_type == DType::f32) reinterpret_cast<float*>(out)[line] = static_cast<float>(value);
  }

  AxesFold request;
  const Partial* totals;
  DType out_type;
  std::byte* out;
};

// Each lane closes in on one eigenvalue of a tridiagonal matrix, by counting those that are above a guess.
struct BisectionJob {
  template <int kLanes, class Read>
  TL_PORTABLE void run(int64_t item, const Read& /*read*/) const {
    alignas(64) std::array<double, kLanes> low, pivot, above;
    for (int i = 0; i < kLanes; ++i) low[i] = 0;
    double step = bound;
    for (int round = 0; round < 54; ++round) {
      step /= 2;
      for (int i = 0; i < kLanes; ++i) {
        pivot[i] = 1;
        above[i] = 0;
      }
      for (int64_t row = 0; row < size; ++row) {
        const double entry = diagonal[row];
        const double coupling = row == 0 ? 0 : beside[row - 1] * beside[row - 1];
        for (int i = 0; i < kLanes; ++i) {
          const double next = entry - (low[i] + step) - coupling / pivot[i];
          pivot[i] = next == 0 ? 0x1p-500 : next;
          above[i] += next >= 0 ? 1 : 0;
        }
      }
      for (int i = 0; i < kLanes; ++i) low[i] += above[i] > static_cast<double>(item * kLanes + i) ? step : 0;
    }
    for (int i = 0; i < kLanes && item * kLanes + i < size; ++i) eigenvalues[item * kLanes + i] = low[i];
  }

  const double* diagonal;
  const double* beside;
  int64_t size;
  double bound;         // A power of two above them all. Those below 0 come out as 0.
  double* eigenvalues;  // Largest first.
};

struct LaneJob {
  std::variant<FoldRowsJob, MergePartialsJob, FinishFoldJob, BisectionJob> work;
  int64_t items;
  int64_t reads_per_item = 1;
};

}  // namespace tensorloupe
