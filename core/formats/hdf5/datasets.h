#pragma once

#include <list>

#include "core/formats/hdf5/library.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe::hdf5 {

// An open file, which its tensors keep alive.
class Datasets : public std::enable_shared_from_this<Datasets> {
 public:
  // With the library locked, as for the next two.
  explicit Datasets(SharedFile file) : file_(std::move(file)), handle_(open_file(*file_)) {}

  hid_t root() const { return *handle_; }
  // Fails with the reason if it is of a kind that we do not read.
  LazyTensor tensor_of(const std::string& name);

 private:
  hid_t opened(const std::string& name);
  void read(const std::string& name, const StoredElements& stored, int64_t offset, std::span<std::byte> out);

  SharedFile file_;
  Handle handle_;
  std::list<std::pair<std::string, Handle>> latest_;  // With their caches of chunks.
};

}  // namespace tensorloupe::hdf5
