#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::ui {

// How a picture gets from the tensor to the screen.
struct Route {
  enum class Kind : uint8_t { interop, copy, cpu };

  Device device() const { return kind == Kind::cpu ? Device::cpu : Device::cuda; }
  std::string_view name() const;
  std::string label() const;  // For the status bar.

  Kind kind = Kind::cpu;
  std::string reason;
};

// `request` is "auto" or a route's name. A route that was asked for and is not available is an error.
// `renderer` names the current OpenGL context, and is empty if there is none.
Route choose_route(std::string_view request, const std::string& renderer);

}  // namespace tensorloupe::ui
