// Tells the formats that are zip archives apart.
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/numpy/npz.h"
#include "core/formats/torch/archive.h"

namespace tensorloupe {
namespace {

bool recognizes(std::string_view start) { return start.starts_with("PK\3\4") || start.starts_with("PK\5\6"); }

bool holds_keras_weights(const ZipMember& member) { return member.name.ends_with(".weights.h5"); }

// A large model's weights are in several members.
TensorFile read_keras(const SharedFile& file, const ZipListing& zip) {
  TensorFile model{"keras"};
  for (const ZipMember& member : zip.members) {
    if (!holds_keras_weights(member)) continue;
    TensorFile part =
        in_context(printable(member.name), [&] { return kHdf5Reader.read(member_as_file(file, member)); });
    std::ranges::move(part.tensors, std::back_inserter(model.tensors));
    model.skipped_tensors += part.skipped_tensors;
    const bool is_sharded = std::ranges::count_if(zip.members, holds_keras_weights) > 1;
    for (const auto& [kind, text] : part.caveats) {
      if (kind != Caveat::Kind::unsaved || !is_sharded) add_caveat(model, kind, text);
    }
  }
  return model;
}

TensorFile read(const SharedFile& file) {
  const ZipListing zip = list_zip(file, torch::storage_size_hints(file));
  const bool is_torch = torch::is_archive(zip);
  const bool has_arrays = std::ranges::any_of(zip.members, [](const ZipMember& m) { return m.name.ends_with(".npy"); });
  const std::string cut =
      fmt("the zip archive ends after {}, before its directory; the download or save may be unfinished",
          counted(file->size(), "byte"));
  const bool is_keras = std::ranges::any_of(zip.members, holds_keras_weights);
  if (!is_torch && !has_arrays && !is_keras) {
    for (const ZipMember& member : zip.members) refuse_foreign_member(member.name);
    if (zip.is_cut) throw Error(cut);
  }
  TensorFile result = is_torch   ? torch::read_archive(file, zip)
                      : is_keras ? read_keras(file, zip)
                                 : read_npz(file, zip);
  if (zip.is_cut) note_incomplete(result, *file, cut);
  return result;
}

}  // namespace

const FormatReader kZipReader{recognizes, read};

}  // namespace tensorloupe
