#include <algorithm>

#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/products.h"
#include "core/compute/reflections.h"

#include "core/compute/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/cpu/simd_products.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h, which includes this file again for each instruction set.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorloupe::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A tile of the output fills the registers. A band of the left stays in the first cache while it meets a block of the
// right, which stays in the second.
template <class Real>
struct Tiles {
  using Tag = hn::CappedTag<Real, 64 / sizeof(Real)>;
  static constexpr int kLanes = hn::MaxLanes(Tag());
  static constexpr int kVectors = HWY_REGISTERS >= 32 ? 3 : 2;
  static constexpr int kRows = HWY_REGISTERS >= 32 ? 8 : 6;
  static constexpr int kColumns = kVectors * kLanes;
  static constexpr int64_t kDepth = 2048 / sizeof(Real);
  static constexpr int64_t kBlockColumns = 384;
  static constexpr int64_t kBlockRows = 384;

  // As [band, depth, kWidth], padded with zeros.
  template <int kWidth>
  static void pack(const Product::Operand& operand, const Real* data, int64_t lines, int64_t depth, Real* packed) {
    parallel_for(divide_up(lines, kWidth), divide_up(kGrain / 2, depth * kWidth),
                 [&](int64_t first, int64_t end) HWY_ATTR {
                   constexpr int64_t kSteps = 16;
                   for (int64_t start = 0; start < depth; start += operand.line_stride == 1 ? kSteps : depth) {
                     const int64_t stop = operand.line_stride == 1 ? std::min(depth, start + kSteps) : depth;
                     for (int64_t band = first; band < end; ++band) {
                       const int64_t count = std::min<int64_t>(kWidth, lines - band * kWidth);
                       for (int64_t k = start; k < stop; ++k) {
                         const Real* from = data + band * kWidth * operand.line_stride + k * operand.inner_stride;
                         Real* to = packed + (band * depth + k) * kWidth;
                         if (count == kWidth && operand.line_stride == 1) {
                           hwy::CopyBytes<kWidth * sizeof(Real)>(from, to);
                           continue;
                         }
                         for (int64_t i = 0; i < count; ++i) to[i] = from[i * operand.line_stride];
                         if (count < kWidth) std::fill(to + count, to + kWidth, 0);
                       }
                     }
                   }
                 });
  }

  static void multiply_tile(const Real* left, const Real* right, int64_t depth, Real factor, bool adds, Real* out,
                            int64_t pitch, int64_t rows, int64_t columns) {
    const Tag tag;
    hn::Vec<Tag> sums[kRows][kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array drops a vector's attributes.
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = hn::Zero(tag);
      if (i / kVectors < rows) __builtin_prefetch(out + i / kVectors * pitch + i % kVectors * kLanes, 1, 2);
    }
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; ++k, left += kRows, right += kColumns) {
#pragma GCC unroll 24
      for (int i = 0; i < kRows * kVectors; ++i) {
        if (i < kVectors) hwy::Prefetch(right + 8 * kColumns + i * kLanes);
        auto& sum = sums[i / kVectors][i % kVectors];
        sum = hn::MulAdd(hn::Set(tag, left[i / kVectors]), hn::LoadU(tag, right + i % kVectors * kLanes), sum);
      }
    }
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int64_t count = columns - i % kVectors * kLanes;
      if (i / kVectors >= rows || count <= 0) continue;
      Real* place = out + i / kVectors * pitch + i % kVectors * kLanes;
      const auto before = adds ? hn::LoadN(tag, place, count) : hn::Zero(tag);
      hn::StoreN(hn::MulAdd(sums[i / kVectors][i % kVectors], hn::Set(tag, factor), before), tag, place, count);
    }
  }

  static void multiply_matrices(const Product& product, int64_t batch, Real* left, Real* right) {
    Real* out = reinterpret_cast<Real*>(product.out) + batch * product.out_batch_stride;
    const int64_t blocks_down = divide_up(product.rows, kBlockRows);
    for (int64_t done = 0; done < product.inner; done += kDepth) {
      const int64_t depth = std::min(kDepth, product.inner - done);
      const auto start = [&](const Product::Operand& operand) {
        return reinterpret_cast<const Real*>(operand.data) + batch * operand.batch_stride + done * operand.inner_stride;
      };
      pack<kRows>(product.left, start(product.left), product.rows, depth, left);
      pack<kColumns>(product.right, start(product.right), product.columns, depth, right);
      parallel_for(blocks_down * divide_up(product.columns, kBlockColumns), 1, [&](int64_t block, int64_t) HWY_ATTR {
        const int64_t top = block % blocks_down * kBlockRows;
        const int64_t edge = block / blocks_down * kBlockColumns;
        for (int64_t row = top; row < std::min(product.rows, top + kBlockRows); row += kRows) {
          for (int64_t column = edge; column < std::min(product.columns, edge + kBlockColumns); column += kColumns) {
            multiply_tile(left + row * depth, right + column * depth, depth, static_cast<Real>(product.factor),
                          product.adds || done > 0, out + row * product.out_row_stride + column, product.out_row_stride,
                          product.rows - row, product.columns - column);
          }
        }
      });
    }
  }

  static void multiply(const Product& product) {
    const int64_t depth = std::min(kDepth, product.inner);
    const int64_t left = divide_up(product.rows, kRows) * kRows * depth;
    const int64_t right = divide_up(product.columns, kColumns) * kColumns * depth;
    // Many matrices take a core each, and a few share them all.
    const int64_t grain =
        product.batches < 4 * int64_t{core_count()} ? product.batches : divide_up(kGrain, left + right);
    parallel_for(product.batches, grain, [&](int64_t first, int64_t end) HWY_ATTR {
      const Storage room = cpu_backend().allocate((left + right) * static_cast<int64_t>(sizeof(Real)));
      auto* packed = reinterpret_cast<Real*>(room.data());
      for (int64_t batch = first; batch < end; ++batch) multiply_matrices(product, batch, packed + right, packed);
    });
  }
};

void multiply_reals(const Product& product) {
  product.dtype == DType::f64 ? Tiles<double>::multiply(product) : Tiles<float>::multiply(product);
}

double dot(const double* a, const double* b, int64_t count) {
  const hn::ScalableTag<double> tag;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  int64_t i = 0;
  for (; i + 2 * step <= count; i += 2 * step) {
    even = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), even);
    odd = hn::MulAdd(hn::LoadU(tag, a + i + step), hn::LoadU(tag, b + i + step), odd);
  }
  for (; i < count; i += step)
    even = hn::MulAdd(hn::LoadN(tag, a + i, count - i), hn::LoadN(tag, b + i, count - i), even);
  return hn::ReduceSum(tag, hn::Add(even, odd));
}

void reflect_once(const Reflection& step) {
  const int64_t next = step.column + 1;
  parallel_for(step.dot_count(), divide_up(kGrain / 8, step.length()), [&](int64_t first, int64_t end) HWY_ATTR {
    for (int64_t item = first; item < end; ++item)
      step.dots[item] = dot(step.dot_row(item) + next, step.x() + next, step.length());
  });
  const double x_a_x = dot(step.dots, step.x() + next, step.length());
  parallel_for(step.length(), 256, [&](int64_t first, int64_t end) HWY_ATTR {
    for (int64_t item = first; item < end; ++item) step.set_entry(item, x_a_x);
  });
}

}  // namespace tensorloupe::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloupe::cpu {

HWY_EXPORT(multiply_reals);
HWY_EXPORT(reflect_once);

void CpuBackend::multiply(const Product& product) const { HWY_DYNAMIC_DISPATCH(multiply_reals)(product); }

void CpuBackend::reflect(const Reflection& first, int steps) const {
  for (Reflection step = first; step.done < steps; step = step.following()) HWY_DYNAMIC_DISPATCH(reflect_once)(step);
}

}  // namespace tensorloupe::cpu
#endif
