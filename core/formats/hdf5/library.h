#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "core/formats/format.h"

// The HDF5 library, reading through our own files and nothing else: no plug-ins, and no other file that one may name.
namespace tensorloupe::hdf5 {

// For every call. The library is not made for several threads.
std::unique_lock<std::recursive_mutex> lock_library();

// With the library's own words for the cause.
[[noreturn]] void fail_in_library();
template <class Result>
Result checked(Result result) {
  if (result < 0) fail_in_library();
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(checked(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&&) = delete;
  ~Handle();

  hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

// It must outlive the handle.
Handle open_file(const InputFile& file);

}  // namespace tensorloupe::hdf5
