// Adds a ripple to fresh weights with a kernel of its own, and saves them for Tensorloupe to open.
#include <tensorloupe/files.h>
#include <tensorloupe/matrix.h>

#include <cmath>
#include <cstdio>

namespace tl = tensorloupe;

// The row pitch is given at run time; the step along a row is fixed, and costs nothing.
using Plane = tl::TensorWrap<float, tl::kDynamic, sizeof(float)>;

__host__ __device__ void add_ripple(Plane plane, int2 at, int2 size) {
  const float x = static_cast<float>(at.x) - static_cast<float>(size.x) / 2;
  const float y = static_cast<float>(at.y) - static_cast<float>(size.y) / 2;
  plane[at] += 0.5F * cosf(sqrtf(x * x + y * y) / 3);
}

__global__ void ripple_kernel(Plane plane, int2 size) {
  const int2 at = make_int2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y);
  if (at.x < size.x && at.y < size.y) add_ripple(plane, at, size);
}

void run(const char* path) {
  const tl::Device device = tl::best_device();
  const tl::RowMajorMatrix<float> weights(device, 128, 192);
  tl::Pcg32 generator(1337);
  weights.initialize(tl::Init::xavier, generator);

  const int2 size = make_int2(160, 96);
  const auto plane = tl::make_wrap<Plane>(weights.slice(16, size.y, 16, size.x).tensor());
  if (device == tl::Device::cuda) {
    ripple_kernel<<<dim3((size.x + 15) / 16, (size.y + 15) / 16), dim3(16, 16)>>>(plane, size);
    if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess)
      throw tl::Error(cudaGetErrorString(status));
  } else {
    for (int y = 0; y < size.y; ++y) {
      for (int x = 0; x < size.x; ++x) add_ripple(plane, make_int2(x, y), size);
    }
  }
  tl::save_tensors(path, {{"weights", weights.tensor()}});
  std::printf("made %s on the %s\n", path, device == tl::Device::cuda ? "GPU" : "CPU");
}

int main(int argc, char** argv) {
  try {
    run(argc > 1 ? argv[1] : "ripple.json");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ripple: %s\n", error.what());
    return 1;
  }
}
