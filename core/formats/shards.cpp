#include "core/formats/shards.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/foreign.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

// An index that names itself must not be followed for ever.
TensorFile read_weights(const SharedFile& file) {
  const std::string start = first_bytes_of(*file);
  refuse_foreign_file(file->path(), start);
  for (const FormatReader* reader : {&kZipReader, &kLegacyTorchReader, &kSafetensorsReader}) {
    if (reader->recognizes(start)) return reader->read(file);
  }
  fail("its {} are neither safetensors nor PyTorch's; the download may have failed", counted(file->size(), "byte"));
}

}  // namespace

TensorFile join_shards(const fs::path& folder, const FileNames& names) {
  TensorFile whole;
  std::vector<std::pair<size_t, const std::string*>> ends;
  for (const std::string& name : names) {
    report_progress(std::ssize(ends), std::ssize(names));
    add_shard(whole, folder / name, read_weights);
    ends.emplace_back(whole.tensors.size(), &name);
  }
  if (whole.format.empty() && whole.misses_a_shard) throw Error(whole.incomplete);
  std::unordered_map<std::string_view, const std::string*> homes(whole.tensors.size());
  size_t index = 0;
  for (const auto& [end, name] : ends) {
    for (; index < end; ++index) {
      const auto [home, is_new] = homes.emplace(whole.tensors[index].name, name);
      if (is_new) continue;
      fail("tensor {} is in both {} and {}; open one of them", in_quotes(home->first), printable(*home->second),
           printable(*name));
    }
  }
  return whole;
}

FileNames siblings_of(const std::string& name, const FileNames& present) {
  constexpr std::string_view kOf = "-of-";
  constexpr int64_t kMostShards = 99'999;
  FileNames names{name};
  const size_t of = name.rfind(kOf);
  if (of == std::string::npos || of == 0) return names;
  const size_t digits = name.find_last_not_of("0123456789", of - 1) + 1;
  const std::string head = name.substr(0, digits);
  const std::string tail = name.substr(of);
  const std::optional<int64_t> total = parse_integer(tail.substr(kOf.size(), tail.find('.') - kOf.size()));
  if (digits == of || !total || *total > kMostShards) return names;
  const auto numbered = [&](int64_t number) { return fmt("{}{:0{}}{}", head, number, of - digits, tail); };
  const int64_t first = name == numbered(0) || present.contains(numbered(0)) ? 0 : 1;
  for (int64_t number = first; number < first + *total; ++number) names.insert(numbered(number));
  return names;
}

void check_inside_folder(const std::string& shard_name) {
  // By name only: shards in the Hugging Face cache are links that point out of the folder.
  const fs::path path = fs::path(shard_name).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == ".." || shard_name.find('\0') != std::string::npos)
    fail("{} is outside the model's folder", in_quotes(shard_name));
}

void add_shard(TensorFile& whole, const fs::path& path, const std::function<TensorFile(const SharedFile&)>& read) {
  const std::string name = printable(path.filename().string());
  whole.parts.push_back(path);
  TensorFile shard;
  try {
    std::error_code ignored;
    if (!fs::exists(path, ignored)) fail("the shard is missing; the download may be unfinished");
    shard = read(std::make_shared<const InputFile>(path));
  } catch (const Error& error) {
    whole.notes.push_back(fmt("{}: {}", name, error.what()));
    if (!whole.misses_a_shard) whole.incomplete = whole.notes.back();
    whole.misses_a_shard = true;
    return;
  }
  if (whole.format.empty()) whole.format = shard.format;
  whole.metadata.merge(shard.metadata);
  whole.long_lists.merge(shard.long_lists);
  whole.skipped_tensors += shard.skipped_tensors;
  if (whole.incomplete.empty() && !shard.incomplete.empty()) whole.incomplete = fmt("{}: {}", name, shard.incomplete);
  for (const std::string& note : shard.notes) whole.notes.push_back(fmt("{}: {}", name, note));
  for (const auto& [kind, text] : shard.caveats) whole.caveats.push_back({kind, fmt("{}: {}", name, text)});
  for (const StoredChecksum& checksum : shard.checksums)
    whole.checksums.emplace_back(checksum).part = whole.parts.size() - 1;
  for (NamedTensor& named : shard.tensors) named.part = whole.parts.size() - 1;
  std::ranges::move(shard.tensors, std::back_inserter(whole.tensors));
  check_tensor_count(std::ssize(whole.tensors));
}

}  // namespace tensorloupe
