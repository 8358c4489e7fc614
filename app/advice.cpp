#include "app/advice.h"

#include <fstream>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/compute/backend.h"

namespace tensorloupe::app {
namespace {

bool mentions(std::string_view text, std::string_view word) { return lower_case(text).find(word) != std::string::npos; }
bool is_set(const char* variable) { return !environment_variable(variable).empty(); }

bool is_wsl() {
  std::string release;
  std::getline(std::ifstream("/proc/sys/kernel/osrelease"), release);
  return is_set("WSL_DISTRO_NAME") || mentions(release, "microsoft");
}

bool is_software(std::string_view renderer) { return mentions(renderer, "llvmpipe") || mentions(renderer, "softpipe"); }

std::string for_cuda(std::string_view obstacle) {
  if (mentions(obstacle, "no cuda support")) return "For the GPU routes, build with -DTENSORLOUPE_CUDA=ON.";
  if (mentions(obstacle, "no kernels"))
    return "Build from source on this machine, in a fresh build folder, which compiles kernels for its GPU.";
  if (mentions(obstacle, "gpu is visible"))
    return "Check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it.";
  if (is_wsl()) return "If this PC has an NVIDIA GPU, install driver 525 or later in Windows, not inside WSL.";
  if (mentions(obstacle, "no nvidia driver")) {
    return "If this machine has an NVIDIA GPU, install driver 525 or later; no CUDA toolkit is needed. A container "
           "needs "
           "--gpus all.";
  }
  return "Check that nvidia-smi works and shows driver 525 or later. After a driver update, restart the machine.";
}

std::string for_interop(std::string_view renderer) {
  if (is_wsl())
    return "WSL has no CUDA-GL interop, so copy is its best route. Only the picture is copied, not the tensor.";
  if (is_software(renderer)) {
    return "Interop needs OpenGL on the NVIDIA GPU, which remote and virtual displays seldom have. Try "
           "__GLX_VENDOR_LIBRARY_NAME=nvidia; a container also needs NVIDIA_DRIVER_CAPABILITIES=all.";
  }
  if (!mentions(renderer, "nvidia")) {
    return "Another GPU draws the window. Try __NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia "
           "tensorloupe, "
           "or plug the monitor into the NVIDIA card.";
  }
  if (is_set("WAYLAND_DISPLAY")) return "Try the window on X11: WAYLAND_DISPLAY= tensorloupe.";
  return "CUDA and OpenGL may be on different GPUs. Set CUDA_VISIBLE_DEVICES to the one that drives the screen.";
}

std::string for_display() {
  if (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"))
    return "The window needs a display that answers, with OpenGL 3.3. Mesa's is enough: libgl1 and libgl1-mesa-dri on "
           "Debian.";
  return fmt("For a window, {}. `show` and `render` draw without one.",
             is_set("SSH_CONNECTION") ? "connect with ssh -X, or use a remote desktop" : "set DISPLAY");
}

}  // namespace

std::vector<std::string> route_advice(const ui::Route& route, const std::optional<std::string>& renderer) {
  std::vector<std::string> advice;
  if (!renderer) advice.push_back(for_display());
  if (!cuda_status().available) advice.push_back(for_cuda(cuda_status().detail));
  if (renderer && route.kind == ui::Route::Kind::copy && route.reason != "as requested")
    advice.push_back(for_interop(*renderer));
  if (renderer && route.kind == ui::Route::Kind::cpu && is_software(*renderer))
    advice.emplace_back(
        "OpenGL runs in software. A local display with a graphics driver pans and zooms more smoothly.");
  return advice;
}

}  // namespace tensorloupe::app
