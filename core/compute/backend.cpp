#include "core/compute/backend.h"

#include "core/base/text.h"

namespace tensorloupe {

const Backend& backend_for(Device device) { return device == Device::cuda ? cuda_backend() : cpu_backend(); }

void wait_for_stream(const Storage& storage) {
  if (storage.stream) backend_for(storage.device).wait_for(*storage.stream);
}

Device best_device() { return choose_device("auto"); }

Device choose_device(std::string_view request) {
  if (request == "cpu") return Device::cpu;
  if (request != "auto" && request != "cuda")
    fail("unknown device {}; choose from auto, cuda, cpu", in_quotes(request));
  if (cuda_status().available) return Device::cuda;
  if (request == "cuda") fail("CUDA is not available: {}", cuda_status().detail);
  return Device::cpu;
}

}  // namespace tensorloupe
