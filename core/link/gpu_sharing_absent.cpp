// For a build without CUDA.

#include "core/base/text.h"
#include "core/link/gpu_sharing.h"
#include "core/link/recording.h"

namespace tensorloupe::link {
namespace {

[[noreturn]] void refuse() { fail("this build has no CUDA support; move the tensor to the CPU"); }

}  // namespace

std::unique_ptr<GpuBuffer> GpuBuffer::make(int /*gpu*/, int64_t /*bytes*/) { refuse(); }
void on_gpu(int /*gpu*/, const std::function<void()>& /*work*/) { refuse(); }
std::string gpu_uuid(int /*gpu*/) { refuse(); }
bool is_being_captured(int /*gpu*/, CudaStream /*stream*/) { refuse(); }
void download_in_order(int /*gpu*/, std::byte* /*to*/, const std::byte* /*from*/, int64_t /*bytes*/,
                       CudaStream /*stream*/) {
  refuse();
}
void ignore_graph_captures() { refuse(); }
std::shared_ptr<const std::byte> open_gpu_handle(const std::string& /*handle*/, int64_t /*bytes*/) { return nullptr; }

}  // namespace tensorloupe::link

void tensorloupe::recording::record_on_gpu(const Call& /*call*/, std::span<const Entry> /*entries*/,
                                           CudaStream /*stream*/) {
  link::refuse();
}
