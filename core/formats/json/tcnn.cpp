#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/json/dialects.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace {

constexpr const char* kBlobKey = "params_binary";

bool is_bare_buffer(const JsonTree& tree) { return tree.root.is_binary(); }

DType parameter_type(const Json& root, int64_t bytes) {
  if (root.contains("params_type")) {
    const std::string& name = string_field(root, "params_type");
    if (name != "float" && name != "__half")
      fail("\"params_type\" must be \"float\" or \"__half\", not {}", in_quotes(name));
    return name == "float" ? DType::f32 : DType::f16;
  }
  // Files from before September 2022 do not say.
  const int64_t count = count_field(root, "n_params");
  if (count != bytes / 2 && count != bytes / 4)
    fail("{} are neither {} halves nor as many floats", counted(bytes, "byte"), with_commas(count));
  return count == bytes / 2 ? DType::f16 : DType::f32;
}

bool lines_up_with(const JsonTree& source, const LazyTensor& parameters, DType dtype) {
  const LazyTensor old = read_tcnn(source).tensors.front().tensor;
  return old.dtype == dtype && old.layout.count() == parameters.layout.count() &&
         parameters.layout.is_dense(Order::row_major);
}

// All the tensors, one after another, each in row-major order.
void write_blob(const SaveJob& job, TreeWriter& writer, DType dtype, int64_t count) {
  auto next = job.file.tensors.begin();
  std::optional<ElementStream> stream;
  int64_t done = 0;
  writer.blob(packed_bytes(dtype, count), [&] {
    report_progress(done, count);
    const ProgressScope counted_here(done, 0, count);
    std::span<const std::byte> chunk;
    while ((!stream || (chunk = stream->next()).empty()) && next != job.file.tensors.end()) {
      stream.emplace(job, *next++, Order::row_major);
    }
    done += std::ssize(chunk) / element_size(dtype);
    return chunk;
  });
}

}  // namespace

bool is_tcnn(const JsonTree& tree) { return is_bare_buffer(tree) || tree.root.contains(kBlobKey); }

TensorFile read_tcnn(const JsonTree& tree) {
  TensorFile result{"tcnn"};
  const bool bare = is_bare_buffer(tree);
  const Blob blob =
      bare ? tree.blob_at(tree.root) : in_context(kBlobKey, [&] { return tree.blob_at(tree.root[kBlobKey]); });
  const DType dtype = bare ? DType::u8 : parameter_type(tree.root, blob.bytes);
  const int64_t count = blob.bytes / element_size(dtype);
  if (blob.bytes % element_size(dtype) != 0)
    fail("{} are not a whole number of {} values", counted(blob.bytes, "byte"), info(dtype).name);
  if (tree.root.contains("n_params") && count_field(tree.root, "n_params") != count) {
    fail("\"n_params\" is {}, but the blob holds {} {} values", with_commas(count_field(tree.root, "n_params")),
         with_commas(count), info(dtype).name);
  }
  if (bare) result.notes.emplace_back("a bare buffer does not say what it holds; read as u8");
  const std::string name = bare ? tree.file->path().stem().string() : "params";
  result.tensors.push_back(
      {name, lazy_elements({dtype, {count}}, blob.source, tensor_context(*tree.file, name), blob.file_offset)});
  return result;
}

void write_tcnn(const SaveJob& job, TreeWriter& writer) {
  if (job.options.encoding == JsonEncoding::values) fail("tiny-cuda-nn files hold bytes, not values");
  if (job.file.tensors.empty()) fail("there are no tensors to save");
  const JsonTree* source = job.file.tree && is_tcnn(*job.file.tree) ? job.file.tree.get() : nullptr;
  const DType dtype = job.dtype_of(job.file.tensors.front());
  const bool bare = source != nullptr && is_bare_buffer(*source) && dtype == DType::u8;
  int64_t count = 0;
  for (const NamedTensor& named : job.file.tensors) {
    if (!bare && (job.dtype_of(named) != dtype || (dtype != DType::f16 && dtype != DType::f32))) {
      fail("tiny-cuda-nn needs all values as f32 or all as f16, but {} is {}; choose a type", in_quotes(named.name),
           info(job.dtype_of(named)).name);
    }
    count += named.tensor.layout.count();
  }
  if (bare) {
    write_blob(job, writer, dtype, count);
    return;
  }
  const Json* kept = source != nullptr && !is_bare_buffer(*source) ? &source->root : nullptr;
  std::vector<std::string_view> dropped;
  if (kept != nullptr && kept->contains("optimizer") &&
      !lines_up_with(*source, job.file.tensors.front().tensor, dtype)) {
    dropped.emplace_back("optimizer");
    job.notes.emplace_back(
        "left out the optimizer state, which no longer matches the parameters' type, number or order");
  }
  writer.merged_object({writer.member("n_params", count),
                        {kBlobKey, [&] { write_blob(job, writer, dtype, count); }},
                        writer.member("params_type", dtype == DType::f32 ? "float" : "__half")},
                       kept, source, dropped);
}

}  // namespace tensorloupe
