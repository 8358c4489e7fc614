#pragma once
// The window's side of a parcel.

#include "core/link/protocol.h"

namespace tensorloupe::link {

// Copies each of the update's tensors into memory of its own, on the device that it came on. Empty if a GPU handle does
// not open. With no room on the GPU, they are copied to the host.
std::optional<std::vector<Tensor>> unpack(const Update& update, bool has_gpu);

}  // namespace tensorloupe::link
