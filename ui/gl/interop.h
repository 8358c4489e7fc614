#pragma once

#include <memory>

#include "core/compute/color_scale.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"
#include "ui/gl/texture.h"

namespace tensorloupe::ui {

// Lets CUDA kernels write a texture of shades. It must not outlive the texture.
class InteropTarget {
 public:
  virtual ~InteropTarget() = default;
  // `cells` must be on the GPU and fit the texture.
  virtual void write(const Tensor& cells, const ColorScale& scale) = 0;
};

// Fails unless the current OpenGL context is on CUDA's GPU.
std::unique_ptr<InteropTarget> share_with_cuda(const Texture& texture);

}  // namespace tensorloupe::ui
