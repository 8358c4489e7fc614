#pragma once

#include <string>
#include <vector>

#include "core/base/name_index.h"
#include "core/formats/torch/storages.h"

namespace tensorloupe::torch {

// Whether a pickled value stands for a tensor, a bare storage or a NumPy array.
bool is_tensor(const Value& value);

// Such as torch.float32. Fails unless its elements are whole bytes.
DType dtype_named(std::string_view name);

// Makes what PyTorch's rebuilding functions would. Tensors of one storage share it.
class TensorRebuilder {
 public:
  // `file` is the one that the user opened, for messages.
  TensorRebuilder(const Pickle& pickle, const InputFile& file, StorageHome home);

  // Fails with the reason if the tensor is of a kind that we do not read.
  NamedTensor rebuild(const Value& value, const std::string& name);

  // How many storages the pickle names that no rebuilt tensor lies in.
  int64_t unused_storages() const;

 private:
  struct Found {
    LazyStorage::Pointer storage;
    int64_t present;  // Bytes, which may end inside an element.
    bool file_is_cut;
  };

  LazyTensor tensor_of(const Value& value, int depth);
  LazyTensor call(std::string_view function, const Value& arguments, int depth);
  LazyTensor strided(const Value& arguments, std::optional<DType> dtype, int word_bytes = 0);
  LazyTensor typed(const Value& arguments);
  LazyTensor quantized(const Value& arguments, int depth);
  LazyTensor sparse(const Value& arguments, int depth);
  LazyTensor view(const Value& storage, std::optional<DType> dtype, Layout layout, int word_bytes);
  const Found& find(const StorageId& id, int word_bytes);

  const Pickle& pickle_;
  const InputFile& file_;
  StorageHome home_;
  NameIndex key_numbers_;     // Of every storage that the pickle names.
  std::vector<Found> found_;  // By number. Those not yet needed have no storage.
  NamedTensor current_;
};

}  // namespace tensorloupe::torch
