#include "core/formats/format_table.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/formats/gguf/gguf.h"

namespace tensorloupe {
namespace {

bool has_extension(const Format& format, std::string_view extension) {
  return !extension.empty() && fmt("{} ", format.extensions).find(fmt("{} ", extension)) != std::string::npos;
}

}  // namespace

std::span<const Format> all_formats() {
  using enum Format::Ability;
  using enum Format::Sign;
  constexpr uint16_t kTree = kOurDialect | kTcnnDialect | kHoldsMetadata | kMayBeText;
  constexpr uint16_t kText = kTable | kHoldsOneArray | kMayBeText;
  constexpr HeldAs kUsual = with_whole_byte_integers;
  // clang-format off
  static const auto formats = std::to_array<Format>({
    {"tensorloupe", kTree, &kJsonReader, weak, ".json", write_json, value_type},
    {"safetensors", kPatchable | kHoldsMetadata | kHoldsModels, &kSafetensorsReader, likely, ".safetensors", write_safetensors},
    {"npy", kPatchable | kHoldsOneArray | kNumpyTypes, &kNpyReader, magic_number, ".npy", write_npy},
    {"npz", kPatchable | kMayBeZip | kNumpyTypes, &kZipReader, magic_number, ".npz", write_npz},
    {"gguf", kPatchable | kHoldsMetadata | kHoldsModels, &kGgufReader, magic_number, ".gguf", write_gguf, gguf::held_as},
    {"csv", kText, &kPrintoutReader, weak, ".csv", write_csv, value_type},
    {"tsv", kText, nullptr, weak, ".tsv", write_tsv, value_type},
    {"tensorloupe", kTree, &kMsgpackReader, weak, ".msgpack", write_msgpack, value_type},
    {"instant-ngp", kTcnnDialect | kHoldsMetadata, &kCompressedReader, weak, ".ingp", write_ingp},
    {"tvm-params", 0, &kTvmParamsReader, magic_number, ".params", write_tvm_params},
    {"tvm", kHoldsOneArray, &kTvmArrayReader, magic_number, ".tvm", write_tvm_array},
    {"raw", kHoldsOneArray | kBareBytes, nullptr, weak, ".raw", write_raw, value_type},
    {"pytorch", kPatchable | kMayBeZip | kPickled | kHoldsModels, &kLegacyTorchReader, magic_number, ".pt .pth .bin .ckpt", write_torch, with_whole_byte_types, ".safetensors"},
    {"pytorch-distributed", kPickled | kHoldsModels, nullptr, weak, ".distcp", nullptr, kUsual, ".safetensors", "distributed checkpoints"},
    {"hdf5", kPatchable | kHoldsModels, &kHdf5Reader, magic_number, ".h5 .hdf5", nullptr, kUsual, ".safetensors", "HDF5 files"},
    {"keras", kHoldsModels, nullptr, weak, ".keras", nullptr, kUsual, ".safetensors", "Keras models"},
    {"flax", kPatchable | kHoldsModels, nullptr, weak, "", nullptr, kUsual, ".safetensors", "Flax checkpoints"},
    {.name = "npy-records", .saved_as = ".npz"},
    {"pickle", kPickled, &kPickleReader, likely, ".pkl", nullptr, kUsual, ".json", "pickles"},
    {"onnx", kPatchable | kHoldsModels | kNamesItsScales, &kOnnxReader, weak, ".onnx", nullptr, kUsual, ".safetensors", "ONNX files"},
    {.name = "tcnn", .abilities = kTcnnDialect},
    {.name = "json", .saved_as = ".json"},
    {.name = "text", .abilities = kText},
    {.name = "mlc", .saved_as = ".params"},
    {.name = "result", .abilities = kKeepsChanging},
    {.name = "live", .abilities = kKeepsChanging, .saved_as = ".safetensors"},
  });
  // clang-format on
  return formats;
}

const Format& format_of(const TensorFile& file) {
  static const Format none;
  const std::span<const Format> formats = all_formats();
  const auto row = std::ranges::find(formats, file.format, &Format::name);
  return row == formats.end() ? none : *row;
}

std::string_view first_extension(const Format& format) {
  return format.extensions.substr(0, format.extensions.find(' '));
}

const Format* format_to_write(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  for (const Format& format : all_formats()) {
    if (format.write != nullptr && has_extension(format, extension)) return &format;
  }
  return nullptr;
}

std::vector<std::string> writable_extensions() {
  std::vector<std::string> extensions;
  for (const Format& format : all_formats()) {
    if (format.write != nullptr) extensions.emplace_back(first_extension(format));
  }
  return extensions;
}

bool is_tensor_extension(std::string_view extension) {
  return std::ranges::any_of(all_formats(), [&](const Format& format) { return has_extension(format, extension); });
}

}  // namespace tensorloupe
