#include "tensorloupe/error.h"
#include "ui/gl/interop.h"

namespace tensorloupe::ui {

std::unique_ptr<InteropTarget> share_with_cuda(const Texture& /*texture*/) {
  throw Error("this build has no CUDA support");
}

}  // namespace tensorloupe::ui
