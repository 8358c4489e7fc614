#include "core/formats/hdf5/library.h"

#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe::hdf5 {
namespace {

// Both are guarded by the library's lock.
const InputFile* file_to_open = nullptr;
std::exception_ptr read_failure;

struct DriverFile : H5FD_t {
  const InputFile* file;
  haddr_t end_of_addresses;
};

H5FD_t* open_once(const char* /*name*/, unsigned /*flags*/, hid_t /*access*/, haddr_t /*largest*/) {
  return file_to_open == nullptr ? nullptr : new DriverFile{{}, file_to_open, 0};
}

herr_t read_bytes(H5FD_t* opened, H5FD_mem_t /*kind*/, hid_t /*transfer*/, haddr_t offset, size_t size, void* out) {
  try {
    const InputFile& file = *static_cast<DriverFile*>(opened)->file;
    file.read(static_cast<int64_t>(offset), {static_cast<std::byte*>(out), size});
    return 0;
  } catch (...) {
    read_failure = std::current_exception();
    return -1;
  }
}

hid_t register_driver() {
  static const H5FD_class_t driver{
      .version = H5FD_CLASS_VERSION,
      .value = 511,  // The last of those for private use.
      .name = "tensorloupe",
      .maxaddr = kLargestOffset,
      .fc_degree = H5F_CLOSE_WEAK,
      .open = open_once,
      .close = [](H5FD_t* file) -> herr_t {
        delete static_cast<DriverFile*>(file);
        return 0;
      },
      .get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return static_cast<const DriverFile*>(file)->end_of_addresses; },
      .set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) -> herr_t {
        static_cast<DriverFile*>(file)->end_of_addresses = end;
        return 0;
      },
      // With the true size, the library would open nothing of a file that is cut short.
      .get_eof = [](const H5FD_t*, H5FD_mem_t) -> haddr_t { return kLargestOffset; },
      .read = read_bytes,
      .write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, size_t, const void*) -> herr_t { return -1; },
      .fl_map = H5FD_FLMAP_DICHOTOMY};
  checked(H5PLset_loading_state(0));
  return checked(H5FDregister(&driver));
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // Handles may outlive its own tidying up.
  [[maybe_unused]] static const herr_t stays_open = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

void fail_in_library() {
  if (read_failure) std::rethrow_exception(std::exchange(read_failure, nullptr));
  std::string cause;
  const auto take_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  fail("the HDF5 library says: {}", printable(cause));
}

Handle::~Handle() {
  const auto lock = lock_library();
  if (id_ >= 0) H5Idec_ref(id_);
}

Handle open_file(const InputFile& file) {
  static const hid_t driver = register_driver();
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_driver(*access, driver, nullptr));
  // Enough for a band of chunks, each of which is then inflated once.
  checked(H5Pset_cache(*access, 0, 10'007, size_t{64} << 20, 1));
  file_to_open = &file;
  read_failure = nullptr;
  const hid_t id = H5Fopen("file", H5F_ACC_RDONLY, *access);
  file_to_open = nullptr;
  return Handle(id);
}

}  // namespace tensorloupe::hdf5
