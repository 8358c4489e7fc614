// libFuzzer's target for each of our parsers. Run it through scripts/fuzz.sh.
#include <array>
#include <cstdio>

#include "core/analysis/file_scope.h"
#include "core/base/names.h"
#include "core/compute/statistics.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/format.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/text/table.h"
#include "core/inspect/formula_entry.h"
#include "core/memory/cute/study.h"
#include "core/memory/kernel/study.h"
#include "core/store/rebuilds.h"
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

// The operands are small, so that every step of a formula with a small result is quick.
TensorFile read_formula(const SharedFile& file) {
  TensorFile operands;
  for (const DType dtype :
       {DType::f32, DType::bf16, DType::f64, DType::i8, DType::i64, DType::u64, DType::boolean, DType::c64}) {
    const LazyTensor values = tensor_of_elements({Element::nearest(dtype, 1), Element::nearest(dtype, 0),
                                                  Element::nearest(dtype, 3), Element::nearest(dtype, -2)},
                                                 {2, 2});
    operands.tensors.push_back({fmt("t.{}", dtype_name(dtype)), values});
  }
  FileScope scope;
  scope.add("a", operands);
  scope.set_home("a");
  scope.set_subject("a", operands.tensors.front());
  const std::string text = first_bytes_of(*file);
  complete_entry(text, text.size() / 2, scope);
  try {
    const Derived derived = derive(text, scope);
    // Spelling out must keep the meaning.
    if (derived.formula.size() < kLongestFormula &&
        derive(derived.formula, scope).tensor.layout != derived.tensor.layout)
      std::abort();
    return {.tensors = {{"result", derived.tensor}}};
  } catch (const FormulaError& error) {
    error.excerpt();
    throw;
  }
}

TensorFile read_kernel(const SharedFile& file) {
  const std::string text = first_bytes_of(*file);
  const Backing tensor{DType::f32, Addressing(Layout::dense({32, 32}))};
  const TypedAccess typed{.source = text, .block = {16, 3}, .site = std::ssize(text) % 3, .warp = 1};
  try {
    const KernelStudy study = study_kernel(typed, text.size() % 2 == 0 ? tensor : Backing(), OpenNames::guessed, true);
    study.verdict(study.space);
    for (const std::optional<KernelStudy::Fix>& fix : {study.padded, study.swizzled}) {
      if (fix && !fix->after->extremes.conflict_at.empty()) std::abort();
    }
  } catch (const FormulaError& error) {
    error.excerpt();
  }
  return {};
}

TensorFile read_cute(const SharedFile& file) {
  const std::string text = first_bytes_of(*file);
  const CuteLayout layout = CuteLayout::parse(text);
  if (layout.text().size() < kLongestFormula && CuteLayout::parse(layout.text()).text() != layout.text()) std::abort();
  if (layout.size() > 1024) return {};
  const CuteStudy study({.text = text, .tile = text.size() % 3 == 0 ? Shape{16, 16} : Shape()});
  study.verdict();
  study.describe(study.rows() - 1, study.columns() - 1);
  return {};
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
    {"distributed", read_distributed_checkpoint},
    {"gguf", read_with<kGgufReader>},
    {"onnx", read_with<kOnnxReader>},
    {"json", read_with<kJsonReader, kPrintoutReader>},
    {"msgpack", read_with<kMsgpackReader, kCompressedReader>},
    {"tvm", read_with<kTvmArrayReader, kTvmParamsReader>},
    {"table", [](const SharedFile& file) { return read_table(file, {}); }},
    {"view", read_view},
    {"formula", read_formula},
    {"kernel", read_kernel},
    {"cute", read_cute},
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
