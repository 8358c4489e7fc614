#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/numpy/compound.h"
#include "core/formats/numpy/header.h"

namespace tensorloupe {
namespace {

TensorFile read(const SharedFile& file) {
  const NpyHeader header = read_npy_header(file_range(file, 0)(), file->size());
  if (header.is_compound()) {
    TensorFile parts{"npy-records"};
    add_compound_array(file, header, "", parts);
    if (parts.tensors.empty()) fail("none of its fields holds numbers");
    return parts;
  }
  const std::string name = file->path().stem().string();
  TensorFile result{"npy", {{name, elements_at(file, header.data_offset, header.stored, name)}}};
  note_guessed_type(result, header.stored.dtype, header.note);
  note_ignored_bytes(result, *file, header.spare_bytes, "after the array");
  return result;
}

}  // namespace

const FormatReader kNpyReader{[](std::string_view start) { return start.starts_with(kNpyMagic); }, read};

void write_npy(const SaveJob& job) {
  const NamedTensor& named = only_tensor(job, ".npy", ".npz");
  job.out.write(npy_header(named, job.dtype_of(named)));
  write_packed(job, named, named.tensor.layout.nearest_order());
}

}  // namespace tensorloupe
