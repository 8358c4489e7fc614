#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "core/formats/torch/pickle.h"

// The blocks of elements that lie outside the pickle, and that its tensors are views of.
namespace tensorloupe::torch {

// What a persistent id says.
struct StorageId {
  int64_t bytes() const { return count * element_bytes; }

  std::string_view key;
  std::string_view type_name;  // "Float" for torch.FloatStorage.
  std::optional<DType> dtype;
  int element_bytes = 1;
  int64_t count = 0;
  int64_t view_offset = 0;  // In elements. Old files have storages that are part of another.
};
// Empty for any other value.
std::optional<StorageId> storage_id(const Value& value);
// "Float" for f32. Empty for the newer types, which have untyped storages.
std::optional<std::string_view> storage_class_of(DType dtype);
// By key. The keys live as long as the pickle.
std::unordered_map<std::string_view, StorageId> storages_in(const Pickle& pickle);

struct StoragePlace {
  ByteSource source;
  int64_t present = 0;  // Bytes that the file has of it.
  std::optional<int64_t> file_offset;
  bool file_is_cut = false;
};

// Where a container keeps the storages of one pickle.
struct StorageHome {
  std::function<StoragePlace(std::string_view key)> find;
  bool big_endian = false;
};

}  // namespace tensorloupe::torch
