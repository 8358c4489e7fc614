#include "ui/gl/route.h"

#include <optional>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "ui/gl/interop.h"

namespace tensorloupe::ui {
namespace {

// Only trying tells whether interop works.
std::optional<std::string> interop_obstacle(const std::string& renderer) {
  if (renderer.empty()) return "there is no OpenGL context";
  try {
    const Texture texture(Texture::Format::shade, {1, 1});
    const Tensor cell = allocate_tensor(Device::cuda, DType::f64, {1, 1});
    write_element(cell, {0, 0}, {DType::f64, 0});
    share_with_cuda(texture)->write(cell, {});
    return std::nullopt;
  } catch (const Error& error) {
    return fmt("OpenGL runs on {}, and {}", renderer, error.what());
  }
}

}  // namespace

std::string_view Route::name() const { return kind == Kind::interop ? "interop" : kind == Kind::copy ? "copy" : "cpu"; }

std::string Route::label() const {
  if (kind == Kind::cpu) return "CPU · " + reason;
  return fmt("CUDA + {} · {}", kind == Kind::interop ? "GL interop" : "host copy", cuda_status().detail);
}

Route choose_route(std::string_view request, const std::string& renderer) {
  using enum Route::Kind;
  if (request == "cpu") return {cpu, "as requested"};
  const CudaStatus& cuda = cuda_status();
  if (!cuda.available) {
    if (request != "auto") fail("the {} route is not available: {}", request, cuda.detail);
    return {cpu, cuda.detail};
  }
  if (request == "copy") return {copy, "as requested"};
  const std::optional<std::string> obstacle = interop_obstacle(renderer);
  if (!obstacle) return {interop, "CUDA and OpenGL share the GPU, so kernels write the texture directly"};
  if (request == "interop") fail("the interop route is not available: {}", *obstacle);
  return {copy, *obstacle};
}

}  // namespace tensorloupe::ui
