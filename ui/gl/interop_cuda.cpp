#include <glad/glad.h>
// Must follow glad, or it includes the system's OpenGL header.
#include <cuda_gl_interop.h>

#include "core/compute/cuda/runtime.h"
#include "tensorloupe/error.h"
#include "ui/gl/interop.h"

namespace tensorloupe::ui {
namespace {

// OpenGL must not touch a texture while CUDA has it mapped.
class Mapping {
 public:
  explicit Mapping(cudaGraphicsResource_t resource) : resource_(resource) {
    cuda::check(cudaGraphicsMapResources(1, &resource_, cudaStreamPerThread), "map the texture");
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { cuda::warn(cudaGraphicsUnmapResources(1, &resource_, cudaStreamPerThread), "unmap the texture"); }

  cudaArray_t array() const {
    cudaArray_t result = nullptr;
    cuda::check(cudaGraphicsSubResourceGetMappedArray(&result, resource_, 0, 0), "map the texture");
    return result;
  }

 private:
  cudaGraphicsResource_t resource_;
};

class RegisteredTexture final : public InteropTarget {
 public:
  explicit RegisteredTexture(const Texture& texture) {
    cuda::check(cudaGraphicsGLRegisterImage(&resource_, texture.name(), GL_TEXTURE_2D,
                                            cudaGraphicsRegisterFlagsSurfaceLoadStore),
                "share a texture with OpenGL");
  }
  RegisteredTexture(const RegisteredTexture&) = delete;
  RegisteredTexture& operator=(const RegisteredTexture&) = delete;
  ~RegisteredTexture() override { cuda::warn(cudaGraphicsUnregisterResource(resource_), "release a texture"); }

  void write(const Tensor& cells, const ColorScale& scale) override {
    const Mapping mapping(resource_);
    cuda::shade_into_array(cells, scale, mapping.array());
  }

 private:
  cudaGraphicsResource_t resource_ = nullptr;
};

}  // namespace

std::unique_ptr<InteropTarget> share_with_cuda(const Texture& texture) {
  unsigned count = 0;
  int device = -1;
  cuda::check(cudaGLGetDevices(&count, &device, 1, cudaGLDeviceListAll), "find the GPU behind OpenGL");
  if (count == 0 || device != 0) throw Error("OpenGL and CUDA are on different GPUs");
  return std::make_unique<RegisteredTexture>(texture);
}

}  // namespace tensorloupe::ui
