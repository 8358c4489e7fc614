#include "core/formats/foreign.h"

#include <array>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kTensorFlowAdvice =
    "Read it with tf.train.load_checkpoint, and save the arrays with numpy.savez";
constexpr std::string_view kOldGgmlAdvice = "Convert it with llama.cpp's convert_llama_ggml_to_gguf.py";

struct Foreign {
  std::string_view mark;  // Bytes of the file, or the end of a name.
  std::string_view what;
  std::string_view advice;
  size_t offset = 0;
};

constexpr auto kByContent = std::to_array<Foreign>({
    {"MATLAB 5", "a MATLAB file", "Read it with scipy.io.loadmat, and save the arrays with numpy.savez"},
    {"%%MatrixMarket", "a Matrix Market file", "Read it with scipy.io.mmread, and save it with numpy.save"},
    {"TFL3", "a TensorFlow Lite model", "Convert it to ONNX with tf2onnx", 4},
    {"PAR1\x15", "a Parquet file", "Save it as CSV with pandas"},
    {"lmgg", "a ggml model from before GGUF", kOldGgmlAdvice},
    {"fmgg", "a ggml model from before GGUF", kOldGgmlAdvice},
    {"tjgg", "a ggml model from before GGUF", kOldGgmlAdvice},
    {{"ustar\0", 6}, "a tar archive", "Unpack it; or if PyTorch 0.1 saved it, load it and save it again", 257},
    {{"ustar  \0", 8}, "a tar archive", "Unpack it; or if PyTorch 0.1 saved it, load it and save it again", 257},
});

constexpr auto kByName = std::to_array<Foreign>({
    {"/saved_model.pb", "a TensorFlow SavedModel", kTensorFlowAdvice},
    {".data-00000-of-00001", "a TensorFlow checkpoint", kTensorFlowAdvice},
    {".ckpt.index", "a TensorFlow checkpoint", kTensorFlowAdvice},
});

constexpr auto kByMember = std::to_array<Foreign>({
    {"/archive_format", "a torch.export archive",
     "In Python: torch.save(torch.export.load(path).state_dict, 'model.pt')"},
    {"/xl/workbook.xml", "an Excel workbook",
     "Save the sheet as CSV, or copy its cells and paste them into the window"},
});

[[noreturn]] void refuse(const Foreign& format) {
  fail("this is {}, which Tensorloupe does not read. {}", format.what, format.advice);
}

void refuse_by_name(std::span<const Foreign> formats, std::string_view name) {
  for (const Foreign& format : formats) {
    if (fmt("/{}", name).ends_with(format.mark)) refuse(format);
  }
}

}  // namespace

void refuse_placeholder(std::string_view first_bytes) {
  if (first_bytes.empty()) fail("the file is empty (0 bytes); the download or save may have failed");
  if (first_bytes.starts_with("\uFEFF")) first_bytes.remove_prefix(3);
  const std::string text = lower_case(trimmed(first_bytes).substr(0, 64));
  if (text.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer, not the data; run `git lfs pull`");
  if (text.starts_with("/annex/objects/")) fail("this is a git-annex pointer, not the data; run `git annex get`");
  for (const char* tag : {"<!doctype", "<html", "<head", "<body", "<!--", "<?xml"}) {
    if (text.starts_with(tag)) fail("this is an HTML or XML web page, not tensors; the download probably failed");
  }
}

void refuse_foreign_file(const std::filesystem::path& path, std::string_view first_bytes) {
  refuse_placeholder(first_bytes);
  refuse_by_name(kByName, path.filename().string());
  for (const Foreign& format : kByContent) {
    if (first_bytes.substr(std::min(format.offset, first_bytes.size())).starts_with(format.mark)) refuse(format);
  }
}

void refuse_foreign_member(std::string_view name) {
  refuse_by_name(kByName, name);
  refuse_by_name(kByMember, name);
}

}  // namespace tensorloupe
