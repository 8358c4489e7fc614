// libFuzzer's target for each of our parsers. Run it through scripts/fuzz.sh.
#include <array>
#include <cstdio>

#include "core/base/names.h"
#include "core/compute/statistics.h"
#include "core/formats/format.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/text/table.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

// Without its first test, a reader would never be called on the input.
template <const FormatReader&... kReaders>
TensorFile read_with(const SharedFile& file) {
  for (const FormatReader* reader : {&kReaders...}) {
    if (reader->recognizes(first_bytes_of(*file))) return reader->read(file);
  }
  return {};
}

TensorFile read_view(const SharedFile& file) {
  const Layout layout = Layout::dense({2, 3, 4});
  const LazyTensor zeros = made_on_host(DType::u8, layout.shape, {}, [](auto, const Tensor& output) {
    std::fill_n(output.storage.data(), output.storage.bytes, std::byte{0});
  });
  return {.tensors = {{"view", apply_view(zeros, parse_view(first_bytes_of(*file), layout.shape))}}};
}

struct Target {
  std::string_view name;
  TensorFile (*read)(const SharedFile&);
};

constexpr auto kTargets = std::to_array<Target>({
    {"safetensors", read_with<kSafetensorsReader>},
    {"npy", read_with<kNpyReader>},
    {"zip", read_with<kZipReader>},
    {"pickle", read_with<kLegacyTorchReader, kPickleReader>},
    {"gguf", read_with<kGgufReader>},
    {"onnx", read_with<kOnnxReader>},
    {"json", read_with<kJsonReader, kPrintoutReader>},
    {"msgpack", read_with<kMsgpackReader, kCompressedReader>},
    {"tvm", read_with<kTvmArrayReader, kTvmParamsReader>},
    {"table", [](const SharedFile& file) { return read_table(file, {}); }},
    {"view", read_view},
});

// Small ones only: a sparse tensor may rightly take far more than its file.
void read_values(const TensorFile& file) {
  constexpr int64_t kLargest = 1 << 16;
  TensorCache cache(Device::cpu, 0);
  int read = 0;
  for (const NamedTensor& named : file.tensors) {
    const LazyTensor& tensor = named.tensor;
    const Reach bytes = tensor.byte_reach();
    if (bytes.length() > 0 && tensor.storage->damage() == nullptr &&
        (bytes.first < 0 || bytes.end > tensor.storage->bytes())) {
      std::fputs("a tensor reaches outside its storage\n", stderr);
      std::abort();
    }
    if (tensor.layout.count() > kLargest || tensor.storage->bytes() > kLargest || ++read > 64) continue;
    try {
      compute_statistics(cache.open(tensor, TensorCache::Use::whole));
    } catch (const Error&) {
      continue;
    }
  }
}

}  // namespace
}  // namespace tensorloupe

// Any exception but an Error, which users get as a message, counts as a crash.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tensorloupe;
  static const Target target = row_named(kTargets, environment_variable("TENSORLOUPE_FUZZ_TARGET"), "target");
  TemporaryFile input;
  input.append(std::as_bytes(std::span(data, size)));
  // Nothing can lie in this folder, so the names of shards lead nowhere.
  const auto file = std::make_shared<const InputFile>("/dev/null/input", input);
  try {
    TensorFile result = target.read(file);
    result.source = file->path();
    apply_decodings(result, Decode::beside_parts);
    read_values(result);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
