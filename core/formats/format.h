#pragma once

#include <memory>
#include <string_view>

#include "core/base/system.h"
#include "core/formats/tensor_file.h"

// What a format provides. tensor_file.cpp lists them.
namespace tensorloupe {

using SharedFile = std::shared_ptr<const InputFile>;

// As much as any reader needs to recognize its format.
std::string first_bytes_of(const InputFile& file);

struct FormatReader {
  bool (*recognizes)(std::string_view first_bytes);
  TensorFile (*read)(const SharedFile& file);
};

struct SaveJob {
  DType dtype_of(const NamedTensor& named) const { return options.dtype.value_or(named.tensor.dtype); }

  const TensorFile& file;
  const SaveOptions& options;
  TensorCache& cache;
  OutputFile& out;
  std::vector<std::string>& notes;
};

using FormatWriter = void (*)(const SaveJob& job);

extern const FormatReader kSafetensorsReader;
extern const FormatReader kNpyReader;
extern const FormatReader kNpzReader;
extern const FormatReader kJsonReader;
extern const FormatReader kMsgpackReader;

void write_safetensors(const SaveJob& job);
void write_npy(const SaveJob& job);
void write_npz(const SaveJob& job);
void write_json(const SaveJob& job);
void write_msgpack(const SaveJob& job);

}  // namespace tensorloupe
