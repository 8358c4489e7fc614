// Tells the formats that are zip archives apart.
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/numpy/npz.h"
#include "core/formats/torch/archive.h"

namespace tensorloupe {
namespace {

bool recognizes(std::string_view start) { return start.starts_with("PK\3\4") || start.starts_with("PK\5\6"); }

TensorFile read(const SharedFile& file) {
  const ZipListing zip = list_zip(file, torch::storage_size_hints(file));
  const bool is_torch = torch::is_archive(zip);
  const bool has_arrays = std::ranges::any_of(zip.members, [](const ZipMember& m) { return m.name.ends_with(".npy"); });
  const std::string cut =
      fmt("the zip archive ends after {}, before its directory; the download or save may be unfinished",
          counted(file->size(), "byte"));
  if (!is_torch && !has_arrays) {
    for (const ZipMember& member : zip.members) refuse_foreign_member(member.name);
    if (zip.is_cut) throw Error(cut);
  }
  TensorFile result = is_torch ? torch::read_archive(file, zip) : read_npz(file, zip);
  if (zip.is_cut) note_incomplete(result, *file, cut);
  return result;
}

}  // namespace

const FormatReader kZipReader{recognizes, read};

}  // namespace tensorloupe
