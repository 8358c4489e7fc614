#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/products.h"

// Products of f16 or bf16 matrices, with sums in f32, from Ampere on.
namespace tensorloupe::cuda {
namespace {

// Each of a block's eight warps makes 64 by 64 of its output.
constexpr int kBlockRows = 128;
constexpr int kBlockColumns = 256;
constexpr int kStageDepth = 32;
constexpr int kStages = 4;
constexpr int kStageBytes = (kBlockRows + kBlockColumns) * kStageDepth * 2;
constexpr int kChunk = 8;  // Elements in 16 bytes.

#if __CUDA_ARCH__ >= 800
// One operand's part of a stage. It lies as in global memory, with its chunks swizzled against bank conflicts.
template <int kLines, bool kRunsInward>
class Stager {
 public:
  __device__ Stager(const Product::Operand& operand, int64_t batch, int64_t first_line, int64_t lines)
      : start_(reinterpret_cast<const uint16_t*>(operand.data)),
        line_(kRunsInward ? threadIdx.x / kRowChunks : threadIdx.x % kRowChunks * kChunk),
        depth_(kRunsInward ? threadIdx.x % kRowChunks * kChunk : threadIdx.x / kRowChunks),
        lines_(static_cast<int>(min(lines - first_line, int64_t{kLines}))) {
    next_ = start_ + batch * operand.batch_stride + (first_line + line_) * operand.line_stride +
            depth_ * operand.inner_stride;
  }

  // What lies outside the matrix becomes zero.
  __device__ void send_for(const Product::Operand& operand, uint32_t stage, int depth_left) {
#pragma unroll
    for (int row = 0; row < (kRunsInward ? kLines : kStageDepth); row += kBlockSize / kRowChunks) {
      const int line = line_ + (kRunsInward ? row : 0);
      const int depth = depth_ + (kRunsInward ? 0 : row);
      const bool is_inside = line < lines_ && depth < depth_left;
      const uint16_t* from =
          is_inside ? next_ + row * (kRunsInward ? operand.line_stride : operand.inner_stride) : start_;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(stage + place(line, depth)), "l"(from),
                   "r"(is_inside ? 16 : 0));
    }
    next_ += kStageDepth * operand.inner_stride;
  }

  // Four 8 by 8 squares. Each quarter of the warp names one, by its corner.
  __device__ static void read(uint32_t stage, int line, int depth, uint32_t (&squares)[4]) {
    const int row = threadIdx.x % 8;
    if constexpr (kRunsInward) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(squares[0]), "=r"(squares[1]), "=r"(squares[2]), "=r"(squares[3])
                   : "r"(stage + place(line + row, depth)));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(squares[0]), "=r"(squares[1]), "=r"(squares[2]), "=r"(squares[3])
                   : "r"(stage + place(line, depth + row)));
    }
  }

 private:
  static constexpr int kRowChunks = (kRunsInward ? kStageDepth : kLines) / kChunk;

  __device__ static uint32_t place(uint32_t line, uint32_t depth) {
    return 16 * (kRunsInward ? line * kRowChunks + (depth / kChunk ^ line / 2 % 4)
                             : depth * kRowChunks + (line / kChunk ^ depth % 8));
  }

  const uint16_t* start_;
  const uint16_t* next_;
  int line_;
  int depth_;
  int lines_;
};

template <bool kIsBrainFloat>
__device__ void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  if constexpr (kIsBrainFloat) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}
#endif

template <bool kIsBrainFloat, bool kLeftRunsInward, bool kRightRunsInward>
__global__ void __launch_bounds__(kBlockSize, 1) narrow_product_kernel(const __grid_constant__ Product product) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(128) uint4 stages[];
  const int64_t across = divide_up(product.columns, kBlockColumns);
  const int64_t down = divide_up(product.rows, kBlockRows);
  const int64_t batch = blockIdx.x / (across * down);
  const int64_t top = blockIdx.x / across % down * kBlockRows;
  const int64_t edge = blockIdx.x % across * kBlockColumns;
  using Left = Stager<kBlockRows, kLeftRunsInward>;
  using Right = Stager<kBlockColumns, kRightRunsInward>;
  Left left(product.left, batch, top, product.rows);
  Right right(product.right, batch, edge, product.columns);
  const int inner = static_cast<int>(product.inner);
  constexpr uint32_t kRightStart = kBlockRows * kStageDepth * 2;
  const auto stage_of = [base = static_cast<uint32_t>(__cvta_generic_to_shared(stages))](uint32_t step) {
    return base + step % kStages * kStageBytes;
  };
  const auto send_for = [&](int step) {
    left.send_for(product.left, stage_of(step), inner - step * kStageDepth);
    right.send_for(product.right, stage_of(step) + kRightStart, inner - step * kStageDepth);
    asm volatile("cp.async.commit_group;");
  };
  const auto await_stage = [] {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
  };
  const int warp_top = threadIdx.x / 128 * 64;
  const int warp_edge = threadIdx.x / 32 % 4 * 64;
  const int quarter = threadIdx.x % 32 / 8;
  uint32_t a[2][4][4];
  uint32_t b[2][4][4];
  const auto read_half = [&](int step, int half) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Left::read(stage_of(step), warp_top + 16 * i + quarter % 2 * 8, 16 * half + quarter / 2 * 8, a[half][i]);
      Right::read(stage_of(step) + kRightStart, warp_edge + 16 * i + quarter / 2 * 8, 16 * half + quarter % 2 * 8,
                  b[half][i]);
    }
  };
  float sums[4][8][4] = {};
  const auto multiply_half = [&](int half) {
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const uint32_t* pair = b[half][i % 8 / 2] + i % 2 * 2;
      multiply_add<kIsBrainFloat>(sums[i / 8][i % 8], a[half][i / 8], pair[0], pair[1]);
    }
  };

  // The registers of one half of a stage fill while the other half is multiplied.
  for (int step = 0; step < kStages - 1; ++step) send_for(step);
  await_stage();
  read_half(0, 0);
  for (int step = 0; step * kStageDepth < inner; ++step) {
    read_half(step, 1);
    send_for(step + kStages - 1);
    multiply_half(0);
    await_stage();
    read_half(step + 1, 0);
    multiply_half(1);
  }
  asm volatile("cp.async.wait_all;");

  float* out = reinterpret_cast<float*>(product.out) + batch * product.out_batch_stride;
  const auto factor = static_cast<float>(product.factor);
  const bool has_pairs = !product.adds && product.out_row_stride % 2 == 0 && reinterpret_cast<uintptr_t>(out) % 8 == 0;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    const int64_t row = top + warp_top + i / 16 * 16 + i % 2 * 8 + threadIdx.x % 32 / 4;
    const int64_t column = edge + warp_edge + i / 2 % 8 * 8 + threadIdx.x % 4 * 2;
    if (row >= product.rows || column >= product.columns) continue;
    const float2 pair{factor * sums[i / 16][i / 2 % 8][i % 2 * 2], factor * sums[i / 16][i / 2 % 8][i % 2 * 2 + 1]};
    float* place = out + row * product.out_row_stride + column;
    if (has_pairs && column + 1 < product.columns) {
      *reinterpret_cast<float2*>(place) = pair;
      continue;
    }
    place[0] = pair.x + (product.adds ? place[0] : 0);
    if (column + 1 < product.columns) place[1] = pair.y + (product.adds ? place[1] : 0);
  }
#endif
}

// Whether it can be read in whole, aligned chunks.
bool has_chunks(const Product::Operand& operand, int64_t lines, int64_t inner) {
  const bool runs_inward = operand.inner_stride == 1;
  return reinterpret_cast<uintptr_t>(operand.data) % 16 == 0 && operand.batch_stride % kChunk == 0 &&
         (runs_inward ? inner % kChunk == 0 && operand.line_stride % kChunk == 0
                      : operand.line_stride == 1 && lines % kChunk == 0 && operand.inner_stride % kChunk == 0);
}

template <bool kIsBrainFloat>
auto narrow_kernel_for(const Product& product) {
  const bool right_runs_inward = product.right.inner_stride == 1;
  if (product.left.inner_stride == 1)
    return right_runs_inward ? narrow_product_kernel<kIsBrainFloat, true, true>
                             : narrow_product_kernel<kIsBrainFloat, true, false>;
  return right_runs_inward ? narrow_product_kernel<kIsBrainFloat, false, true>
                           : narrow_product_kernel<kIsBrainFloat, false, false>;
}

}  // namespace

bool CudaBackend::multiply_narrow(const Product& product) const {
  constexpr const char* kAction = "multiply matrices";
  if (!has_chunks(product.left, product.rows, product.inner) ||
      !has_chunks(product.right, product.columns, product.inner))
    return false;
  const auto kernel =
      product.dtype == DType::bf16 ? narrow_kernel_for<true>(product) : narrow_kernel_for<false>(product);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), kAction);
  if (attributes.ptxVersion < 80) return false;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kStages * kStageBytes), kAction);
  const int64_t blocks =
      product.batches * divide_up(product.rows, kBlockRows) * divide_up(product.columns, kBlockColumns);
  enqueue(kAction, kernel, {blocks, kStages * kStageBytes}, product);
  finish(kAction);
  return true;
}

}  // namespace tensorloupe::cuda
