#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <memory>

#include "tensorloupe/matrix.h"

// The public headers as a CUDA programmer uses them.
namespace tensorloupe::test {
namespace {

class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (best_device() != Device::cuda) GTEST_SKIP() << "no GPU";
    cudaStream_t created = nullptr;
    ASSERT_EQ(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking), cudaSuccess);
    stream_.reset(created);
  }
  void TearDown() override {
    if (stream_) EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }
  cudaStream_t stream() const { return stream_.get(); }

 private:
  std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream_{nullptr, cudaStreamDestroy};
};

template <Order kOrder>
__global__ void number_cells(MatrixView<__half, kOrder> matrix) {
  if (threadIdx.y < matrix.rows && threadIdx.x < matrix.columns)
    matrix(threadIdx.y, threadIdx.x) = __uint2half_rn(10 * threadIdx.y + threadIdx.x);
}

__global__ void widen(PitchedWrap<const uchar3, 3> from, TensorWrap<float4, kDynamic, 48, 16> to) {
  const int3 at = make_int3(threadIdx.x, threadIdx.y, threadIdx.z);
  to[at] = make_float4(from[at].x, from[at].y, from[at].z, at.z);
}

__global__ void mark(TensorWrap<int, 4> line, PitchedWrap<int, 2> plane, StridedWrap<int, 4> cells,
                     ArrayView<int, 4> array) {
  line[make_int1(1)] = 1;
  plane[make_int2(0, 1)] = 2;
  cells[make_int4(0, 1, 0, 0)] = 3;
  array(1, 0, 0, 1) = static_cast<int>(array.size());
}

__global__ void dawdle_then_set(MatrixView<int> matrix, int value) {
  for (const long long start = clock64(); clock64() - start < 200'000'000;) {
  }
  matrix(0, 0) = value;
}

TEST_F(Kernels, SeeMatricesInEitherOrder) {
  const RowMajorMatrix<__half> matrix(Device::cuda, 3, 4, Order::row_major, 9);
  matrix.memset(0);
  number_cells<<<1, dim3(8, 8)>>>(matrix.slice(0, 2, 1, 3).transposed().view());
  number_cells<<<1, dim3(8, 8)>>>(Matrix<__half>(matrix.slice_rows(2, 1)).view());
  std::vector<float> values;
  for (const __half value : matrix.to_vector()) values.push_back(__half2float(value));
  EXPECT_EQ(values, (std::vector<float>{0, 0, 10, 20, 0, 1, 11, 21, 0, 1, 2, 3}));
}

TEST_F(Kernels, ReadAndWriteVectorElements) {
  const Tensor images = make_tensor(Device::cuda, DType::u8, {2, 2, 4, 3});
  initialize(images, Init::arange);
  Array<float4, 3> wide(Device::cuda, {3, 2, 2}, make_float4(0, 0, 0, 0));
  widen<<<1, dim3(3, 2, 2)>>>(
      wrap_nhw<uchar3>(view_of(images, "[:, :, 1:]")),
      make_wrap<TensorWrap<float4, kDynamic, 48, 16>>(view_of(wide.tensor(), ".permute(2, 1, 0, 3)")));
  const float4 last = wide.get({1, 0, 1});
  EXPECT_EQ((std::vector{last.x, last.y, last.z, last.w}), (std::vector<float>{30, 31, 32, 1}));
}

TEST_F(Kernels, IndexWithXFastest) {
  Array<int, 4> array(Device::cuda, {2, 3, 1, 2}, 0);
  mark<<<1, 1>>>(TensorWrap<int, 4>(array.data()), wrap_image(array.data(), 2, 16), array.wrap(), array.view());
  EXPECT_EQ(array.to_vector(), (std::vector{0, 1, 3, 0, 2, 0, 0, 12, 0, 0, 0, 0}));
}

TEST_F(Kernels, ArenaWorkIsQueuedAndReadingWaitsForIt) {
  const Arena arena(Device::cuda, stream());
  const int* freed = nullptr;
  {
    const Matrix<int> scratch(arena, 2, 2, Order::row_major, 3);
    freed = scratch.data();
    scratch.memset_async(0, stream());  // CUDA loads its memset kernel on first use, which may wait.
    dawdle_then_set<<<1, 1, 0, stream()>>>(scratch.view(), 1);
  }
  const Matrix<int> matrix(arena, 2, 2, Order::row_major, 3);
  matrix.memset_async(0xFF, stream());
  dawdle_then_set<<<1, 1, 0, stream()>>>(matrix.view(), 5);
  EXPECT_EQ(cudaStreamQuery(stream()), cudaErrorNotReady);
  EXPECT_EQ(matrix.data(), freed);
  EXPECT_EQ(matrix.to_vector(), (std::vector{5, -1, -1, -1}));
}

// In a suite of its own, since compute-sanitizer reports the bad launch.
using BadLaunch = Kernels;
TEST_F(BadLaunch, StaysTheCallersError) {
  const Matrix<int> matrix(Device::cuda, 1, 1);
  dawdle_then_set<<<1, 4096>>>(matrix.view(), 1);
  matrix.fill(2);
  EXPECT_EQ(matrix.to_vector(), std::vector{2});
  EXPECT_NE(cudaGetLastError(), cudaSuccess);
}

TEST_F(Kernels, TheDefaultPoolIsLeftAlone) {
  const Matrix<float> matrix(Arena(Device::cuda), 4, 4);
  cudaMemPool_t pool = nullptr;
  uint64_t threshold = 1;
  ASSERT_EQ(cudaDeviceGetDefaultMemPool(&pool, 0), cudaSuccess);
  ASSERT_EQ(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold), cudaSuccess);
  EXPECT_EQ(threshold, 0);
}

}  // namespace
}  // namespace tensorloupe::test
