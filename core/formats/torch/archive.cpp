#include "core/formats/torch/archive.h"

#include <unordered_set>

#include "core/base/name_index.h"
#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/contents.h"

namespace tensorloupe::torch {
namespace {

// Everything lies in one folder, of any name.
std::string_view inner_name(std::string_view name) { return name.substr(name.find('/') + 1); }

bool is_main_pickle(const ZipMember& member) { return inner_name(member.name) == "data.pkl"; }

std::unique_ptr<Pickle> read_pickle(const SharedFile& file, const ZipMember& member) {
  return in_context(printable(member.name), [&] {
    if (member.is_cut()) fail("the file ends inside this list of its tensors; the download or save may be unfinished");
    const SharedFile plain = member_as_file(file, member);
    Cursor cursor(plain, 0);
    return std::make_unique<Pickle>(plain, cursor);
  });
}

}  // namespace

bool is_archive(const ZipListing& zip) { return std::ranges::any_of(zip.members, is_main_pickle); }

TensorFile read_archive(const SharedFile& file, const ZipListing& zip) {
  NameIndex names(zip.members.size());
  for (const ZipMember& member : zip.members) names.add(inner_name(member.name));
  const auto find = [&](std::string_view name) {
    const std::optional<size_t> index = names.find(name);
    return index ? &zip.members[*index] : nullptr;
  };

  std::string order(3, ' ');
  if (const ZipMember* member = find("byteorder"); member != nullptr && !member->is_cut() && member->bytes == 3)
    member_source(file, *member, Checksum::ignored)()(std::as_writable_bytes(std::span(order)));

  TensorFile result{"pytorch"};
  std::unordered_set<const ZipMember*> summed;
  // A traced or frozen TorchScript module keeps tensors as constants too.
  for (const auto& [folder, prefix] : {std::pair<std::string, std::string>("data", ""), {"constants", "CONSTANTS"}}) {
    const ZipMember* listing = find(folder + ".pkl");
    if (listing == nullptr || (listing->is_cut() && !prefix.empty())) continue;
    const auto place = [&](std::string_view key) -> StoragePlace {
      const ZipMember* member = find((folder + '/').append(key));
      if (member == nullptr || (member->is_cut() && !member->is_stored()))
        return {file_range(file, 0), 0, {}, zip.is_cut};
      if (!member->is_stored()) return {member_source(file, *member, Checksum::checked), member->bytes};
      const ByteSource source = member_source(file, *member, Checksum::ignored);
      const std::optional<int64_t> offset = file->offset_on_disk(member->offset);
      // PyTorch can be told to write none.
      if (offset && member->crc != 0 && !member->is_cut() && summed.insert(member).second)
        result.checksums.push_back({source, {*offset, *offset + member->bytes}, member->crc});
      return {source, member->present, offset, zip.is_cut};
    };
    const std::shared_ptr<const Pickle> pickle = read_pickle(file, *listing);
    add_contents(*pickle, pickle->root(), *file, {place, order == "big"}, prefix, result);
    result.pickle = prefix.empty() ? pickle : nullptr;
  }
  if (find("constants.pkl") != nullptr) {
    // Every TorchScript module has these, and there may be no constants.
    std::erase_if(result.metadata, [](const auto& entry) {
      return entry.first.ends_with("_is_full_backward_hook") || entry.first.ends_with(".training") ||
             entry.first == "CONSTANTS";
    });
  }
  return result;
}

ZipSizeHint storage_size_hints(const SharedFile& file) {
  struct Known {
    std::unique_ptr<Pickle> pickle;
    std::unordered_map<std::string_view, StorageId> storages;
  };
  return [file, known = std::make_shared<Known>()](std::span<const ZipMember> earlier,
                                                   const std::string& name) -> std::optional<int64_t> {
    constexpr std::string_view kFolder = "data/";
    if (!inner_name(name).starts_with(kFolder) || earlier.empty() || !is_main_pickle(earlier.front()))
      return std::nullopt;
    if (!known->pickle) {
      known->pickle = read_pickle(file, earlier.front());
      known->storages = storages_in(*known->pickle);
    }
    const auto found = known->storages.find(inner_name(name).substr(kFolder.size()));
    return found == known->storages.end() ? std::nullopt : std::optional(found->second.bytes());
  };
}

}  // namespace tensorloupe::torch
