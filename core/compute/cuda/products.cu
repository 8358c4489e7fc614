#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/products.h"
#include "core/compute/reflections.h"

namespace tensorloupe::cuda {
namespace {

// A block makes a square of the output, a band of each operand at a time.
constexpr int kTileSide = 128;
constexpr int kTileDepth = 8;
constexpr int kTileShare = kTileSide * kTileDepth / kBlockSize;

template <class Real>
struct alignas(16) Quad {
  Real values[4];
};

template <class Real>
struct Band {
  Quad<Real> quads[kTileDepth][kTileSide / 4 + 1];  // Padded against bank conflicts.
};

// A thread's share of each band of one operand, on its way from global to shared memory.
template <class Real>
class BandLoader {
 public:
  __device__ BandLoader(const Product::Operand& operand, int64_t batch, int64_t first_line, int64_t lines) {
    const bool runs_inward = operand.inner_stride == 1;
    constexpr int kSpread = kTileSide / kTileShare;
    line_ = runs_inward ? threadIdx.x / kTileDepth : threadIdx.x % kSpread;
    depth_ = runs_inward ? threadIdx.x % kTileDepth : threadIdx.x / kSpread;
    next_ = reinterpret_cast<const Real*>(operand.data) + batch * operand.batch_stride +
            (first_line + line_) * operand.line_stride + depth_ * operand.inner_stride;
    lines_left_ = static_cast<int>(min(lines - first_line, int64_t{kTileSide})) - line_;
  }

  __device__ void fetch(const Product::Operand& operand, int depth_left) {
#pragma unroll
    for (int i = 0; i < kTileShare; ++i) {
      const int line = i * (kTileSide / kTileShare);
      held_[i] = line < lines_left_ && depth_ < depth_left ? __ldg(next_ + line * operand.line_stride) : 0;
    }
    next_ += kTileDepth * operand.inner_stride;
  }

  __device__ void put(Band<Real>& band) const {
#pragma unroll
    for (int i = 0; i < kTileShare; ++i)
      reinterpret_cast<Real*>(band.quads[depth_])[line_ + i * (kTileSide / kTileShare)] = held_[i];
  }

 private:
  const Real* next_;
  int line_;
  int depth_;
  int lines_left_;
  Real held_[kTileShare];
};

// A thread's 8 by 8 sums. A warp takes 4 by 8 of the 16 by 16 quads, so that each of its reads is one row of banks.
template <class Real>
struct Share {
  __device__ int row(int i) const { return row_quad * 4 + i / 4 * 64 + i % 4; }
  __device__ int column(int j) const { return column_quad * 4 + j / 4 * 64 + j % 4; }

  __device__ void add(const Band<Real>& left, const Band<Real>& right) {
#pragma unroll
    for (int k = 0; k < kTileDepth; ++k) {
      const Quad<Real> a[2] = {left.quads[k][row_quad], left.quads[k][row_quad + 16]};
      const Quad<Real> b[2] = {right.quads[k][column_quad], right.quads[k][column_quad + 16]};
#pragma unroll
      for (int i = 0; i < 64; ++i)
        sums[i / 8][i % 8] = fma(a[i / 32].values[i / 8 % 4], b[i % 8 / 4].values[i % 4], sums[i / 8][i % 8]);
    }
  }

  int row_quad = threadIdx.x / 64 * 4 + threadIdx.x % 32 / 8;
  int column_quad = threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8;
  Real sums[8][8] = {};
};

#if __CUDA_ARCH__ >= 900
// With tensor cores. A warp takes 64 by 32.
template <>
struct Share<double> {
  __device__ int row(int i) const { return threadIdx.x / 128 * 64 + i * 8 + threadIdx.x % 32 / 4; }
  __device__ int column(int j) const { return threadIdx.x / 32 % 4 * 32 + j / 2 * 8 + threadIdx.x % 4 * 2 + j % 2; }

  __device__ void add(const Band<double>& left, const Band<double>& right) {
#pragma unroll
    for (int k = 0; k < kTileDepth; k += 4) {
      const auto* a = reinterpret_cast<const double*>(left.quads[k + threadIdx.x % 4]);
      const auto* b = reinterpret_cast<const double*>(right.quads[k + threadIdx.x % 4]) + threadIdx.x / 32 % 4 * 32 +
                      threadIdx.x % 32 / 4;
#pragma unroll
      for (int tile = 0; tile < 16; ++tile) {
        const int i = tile / 4 * 2;
        const int j = tile % 4 * 2;
        asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
            : "+d"(sums[i][j]), "+d"(sums[i][j + 1]), "+d"(sums[i + 1][j]), "+d"(sums[i + 1][j + 1])
            : "d"(a[row(i)]), "d"(a[row(i + 1)]), "d"(b[j * 4]));
      }
    }
  }

  double sums[8][8] = {};
};
#endif

template <class Real>
__global__ void __launch_bounds__(kBlockSize, 8 / sizeof(Real))
    product_kernel(const __grid_constant__ Product product) {
  __shared__ Band<Real> lefts[2], rights[2];
  const int64_t across = divide_up(product.columns, kTileSide);
  const int64_t down = divide_up(product.rows, kTileSide);
  const int64_t batch = blockIdx.x / (across * down);
  const int64_t top = blockIdx.x / across % down * kTileSide;
  const int64_t edge = blockIdx.x % across * kTileSide;
  BandLoader<Real> left(product.left, batch, top, product.rows);
  BandLoader<Real> right(product.right, batch, edge, product.columns);
  Share<Real> share;
  int depth_left = static_cast<int>(product.inner);
  left.fetch(product.left, depth_left);
  right.fetch(product.right, depth_left);
  for (int side = 0; depth_left > 0; side ^= 1) {
    left.put(lefts[side]);
    right.put(rights[side]);
    __syncthreads();
    depth_left -= kTileDepth;
    left.fetch(product.left, depth_left);
    right.fetch(product.right, depth_left);
    share.add(lefts[side], rights[side]);
  }

  Real* out = reinterpret_cast<Real*>(product.out) + batch * product.out_batch_stride;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int64_t row = top + share.row(i);
    Real before[8];
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int64_t column = edge + share.column(j);
      before[j] = product.adds && row < product.rows && column < product.columns
                      ? out[row * product.out_row_stride + column]
                      : 0;
    }
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      const int64_t column = edge + share.column(j);
      if (row < product.rows && column < product.columns)
        out[row * product.out_row_stride + column] =
            fma(share.sums[i][j], static_cast<Real>(product.factor), before[j]);
    }
  }
}

// Over `team` neighbouring threads. The first has the answer.
__device__ double team_dot(const double* a, const double* b, int64_t count, int team) {
  double sum = 0;
#pragma unroll 8
  for (int64_t i = threadIdx.x % team; i < count; i += team) sum = fma(a[i], b[i], sum);
  reduce_groups(sum, team, [](double& ours, double theirs) { ours += theirs; });
  return sum;
}

constexpr int kDotTeam = 128;

__global__ void reflection_dots_kernel(const Reflection step) {
  // Every other step goes backward, and so begins with the rows that are still in the cache.
  const int64_t place = min(thread_number() / kDotTeam, step.dot_count() - 1);
  const int64_t item = step.column % 2 == 0 ? place : step.dot_count() - 1 - place;
  const double sum =
      team_dot(step.dot_row(item) + step.column + 1, step.x() + step.column + 1, step.length(), kDotTeam);
  if (threadIdx.x % kDotTeam == 0 && thread_number() / kDotTeam == place) step.dots[item] = sum;
}

__global__ void reflection_entries_kernel(const Reflection step) {
  __shared__ double x_a_x;
  const double sum = team_dot(step.dots, step.x() + step.column + 1, step.length(), kBlockSize);
  if (threadIdx.x == 0) x_a_x = sum;
  __syncthreads();
  if (thread_number() < step.length()) step.set_entry(thread_number(), x_a_x);
}

}  // namespace

void CudaBackend::multiply(const Product& product) const {
  launch("multiply matrices", product.dtype == DType::f64 ? product_kernel<double> : product_kernel<float>,
         product.batches * divide_up(product.rows, kTileSide) * divide_up(product.columns, kTileSide), product);
}

void CudaBackend::reflect(const Reflection& first, int steps) const {
  constexpr const char* kAction = "find singular values";
  for (Reflection step = first; step.done < steps; step = step.following()) {
    enqueue(kAction, reflection_dots_kernel, {divide_up(step.dot_count() * kDotTeam, kBlockSize)}, step);
    enqueue(kAction, reflection_entries_kernel, {divide_up(step.length(), kBlockSize)}, step);
  }
  finish(kAction);
}

}  // namespace tensorloupe::cuda
