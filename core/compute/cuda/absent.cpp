// Stands in for the CUDA back end in a build without it.
#include "core/base/text.h"
#include "core/compute/backend.h"

namespace tensorloupe {

const CudaStatus& cuda_status() {
  static const CudaStatus status{false, "this build has no CUDA support"};
  return status;
}

const Backend& cuda_backend() { fail("CUDA is not available: {}", cuda_status().detail); }

}  // namespace tensorloupe
