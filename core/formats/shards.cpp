#include "core/formats/shards.h"

#include <algorithm>
#include <set>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/format.h"

namespace tensorloupe {
namespace {

TensorFile read_part(const std::filesystem::path& folder, const std::string& name, const FormatReader& reader) {
  return in_context(printable(name), [&] {
    const auto file = std::make_shared<const InputFile>(folder / name);
    if (!reader.recognizes(first_bytes_of(*file))) {
      fail("its {} are not in the format that its name says; the download may have failed, or it is a Git LFS pointer",
           counted(file->size(), "byte"));
    }
    return reader.read(file);
  });
}

// Also notes which file each tensor came from.
TensorFile join_shards(const std::filesystem::path& folder, const std::set<std::string>& names,
                       std::map<std::string, std::string>& homes) {
  TensorFile whole{.format = "safetensors"};
  int64_t done = 0;
  for (const std::string& name : names) {
    report_progress(done++, std::ssize(names));
    TensorFile shard = read_part(folder, name, kSafetensorsReader);
    whole.metadata.merge(shard.metadata);
    for (NamedTensor& named : shard.tensors) {
      const auto [home, is_new] = homes.emplace(named.name, name);
      if (!is_new) {
        fail("tensor {} is in both {} and {}; open one of them", in_quotes(named.name), printable(home->second),
             printable(name));
      }
      whole.tensors.push_back(std::move(named));
    }
  }
  return whole;
}

// Without an index, only names such as model-00001-of-00003 tell that a shard is missing.
void check_complete(const std::set<std::string>& names) {
  constexpr std::string_view kOf = "-of-";
  for (const std::string& name : names) {
    const size_t of = name.rfind(kOf);
    if (of == std::string::npos) continue;
    const std::string tail = name.substr(of);
    const std::optional<int64_t> total = parse_integer(tail.substr(kOf.size(), tail.find('.') - kOf.size()));
    const int64_t present =
        std::ranges::count_if(names, [&](const std::string& other) { return other.ends_with(tail); });
    if (total && present < *total) fail("only {} of the {} shards like {} are here", present, *total, printable(name));
  }
}

}  // namespace

void check_inside_folder(const std::string& shard_name) {
  // By name only: shards in the Hugging Face cache are links that point out of the folder.
  const std::filesystem::path path = std::filesystem::path(shard_name).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..")
    fail("shard {} is outside the model's folder", in_quotes(shard_name));
}

TensorFile read_shard_folder(const std::filesystem::path& folder) {
  std::set<std::string> shards;
  std::vector<std::string> indexes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    if (name.starts_with('.')) continue;
    if (lower_case(name).ends_with(".safetensors")) shards.insert(name);
    if (lower_case(name).ends_with(".safetensors.index.json")) indexes.push_back(name);
  }
  if (error) fail("cannot read the folder: {}", error.message());
  if (indexes.size() > 1) fail("the folder has several indexes ({}); open one of them", printable(join(indexes, ", ")));
  if (indexes.size() == 1) return read_part(folder, indexes.front(), kJsonReader);
  for (const char* manifest : {"tensor-cache.json", "ndarray-cache.json"}) {
    if (shards.empty() && std::filesystem::exists(folder / manifest, error))
      return read_part(folder, manifest, kJsonReader);
  }
  if (shards.empty()) fail("the folder has no .safetensors files and no tensor-cache.json");
  check_complete(shards);
  std::map<std::string, std::string> homes;
  return join_shards(folder, shards, homes);
}

TensorFile read_indexed_shards(const std::filesystem::path& folder,
                               const std::map<std::string, std::string>& weight_map) {
  std::set<std::string> names;
  for (const auto& [tensor, name] : weight_map) names.insert(name);
  for (const std::string& name : names) check_inside_folder(name);
  std::map<std::string, std::string> homes;
  TensorFile whole = join_shards(folder, names, homes);
  for (const auto& [tensor, name] : weight_map) {
    if (!homes.contains(tensor))
      fail("the index puts tensor {} in {}, but no shard has it", in_quotes(tensor), printable(name));
  }
  return whole;
}

}  // namespace tensorloupe
