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
  bool is_easily_fooled = false;  // It goes by a byte or two, which raw data may well begin with.
};

// By content. `dialect` applies if it is a table.
TensorFile read_by_content(const SharedFile& file, const TableDialect& dialect = {});

struct SaveJob {
  DType dtype_of(const NamedTensor& named) const { return options.dtype_of(named); }

  const TensorFile& file;
  const SaveOptions& options;
  TensorCache& cache;
  OutputFile& out;
  std::vector<std::string>& notes;
};

// For a format without names. Auxiliary tensors are left out, with a note, if that leaves one.
const NamedTensor& only_tensor(const SaveJob& job, std::string_view extension, std::string_view alternative);

using FormatWriter = void (*)(const SaveJob& job);

extern const FormatReader kSafetensorsReader;
extern const FormatReader kNpyReader;
extern const FormatReader kZipReader;
extern const FormatReader kGgufReader;
extern const FormatReader kHdf5Reader;
extern const FormatReader kLegacyTorchReader;
extern const FormatReader kPickleReader;
extern const FormatReader kOnnxReader;
extern const FormatReader kPrintoutReader;
extern const FormatReader kJsonReader;
extern const FormatReader kMsgpackReader;
extern const FormatReader kCompressedReader;
extern const FormatReader kTvmArrayReader;
extern const FormatReader kTvmParamsReader;
TensorFile read_onnx_tensor(const SharedFile& file);
TensorFile read_raw(const SharedFile& file, const Reading& reading);

void write_safetensors(const SaveJob& job);
void write_torch(const SaveJob& job);
void write_npy(const SaveJob& job);
void write_npz(const SaveJob& job);
void write_json(const SaveJob& job);
void write_msgpack(const SaveJob& job);
void write_ingp(const SaveJob& job);
void write_tvm_array(const SaveJob& job);
void write_tvm_params(const SaveJob& job);
void write_raw(const SaveJob& job);
void write_gguf(const SaveJob& job);
void write_csv(const SaveJob& job);
void write_tsv(const SaveJob& job);

}  // namespace tensorloupe
