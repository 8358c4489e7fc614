#include "core/formats/shards.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/foreign.h"
#include "core/formats/limits.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

// An index that names itself must not be followed for ever.
TensorFile read_weights(const SharedFile& file) {
  const std::string start = first_bytes_of(*file);
  refuse_foreign_file(file->path(), start);
  for (const FormatReader* reader : {&kZipReader, &kLegacyTorchReader, &kSafetensorsReader}) {
    if (reader->recognizes(start)) return reader->read(file);
  }
  fail("its {} are neither safetensors nor PyTorch's; the download may have failed", counted(file->size(), "byte"));
}

TensorFile join_shards(const fs::path& folder, const Names& names) {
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

// model-00002-of-00003.bin stands for all three, there or not.
Names with_siblings(Names names) {
  constexpr std::string_view kOf = "-of-";
  constexpr int64_t kMostShards = 99'999;
  Names patterns;
  for (const std::string& name : Names(names)) {
    const size_t of = name.rfind(kOf);
    if (of == std::string::npos || of == 0) continue;
    const size_t digits = name.find_last_not_of("0123456789", of - 1) + 1;
    const std::string head = name.substr(0, digits);
    const std::string tail = name.substr(of);
    const std::optional<int64_t> total = parse_integer(tail.substr(kOf.size(), tail.find('.') - kOf.size()));
    if (digits == of || !total || *total > kMostShards || !patterns.insert(head + tail).second) continue;
    const auto numbered = [&](int64_t number) { return fmt("{}{:0{}}{}", head, number, of - digits, tail); };
    const int64_t first = names.contains(numbered(0)) ? 0 : 1;
    for (int64_t number = first; number < first + *total; ++number) names.insert(numbered(number));
  }
  return names;
}

Names names_in(const fs::path& folder) {
  Names names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    names.insert(entry->path().filename().string());
  if (error) fail("cannot read the folder: {}", error.message());
  return names;
}

Names matching(const Names& names, std::initializer_list<const char*> patterns) {
  Names found;
  for (const std::string& name : names) {
    const auto matches = [&](const char* pattern) { return matches_glob(lower_case(name), pattern); };
    if (!fs::path(name).filename().string().starts_with('.') && std::ranges::any_of(patterns, matches))
      found.insert(name);
  }
  return found;
}

TensorFile read_the_only(const fs::path& folder, const Names& names, std::string_view what) {
  const bool is_one_split = names.size() > 1 && std::ranges::includes(with_siblings({*names.begin()}), names);
  if (names.size() > 1 && !is_one_split) {
    const std::vector<std::string> some(names.begin(),
                                        std::next(names.begin(), std::min<int64_t>(std::ssize(names), 8)));
    fail("the folder has several {} ({}{}); open one of them", what, printable(join(some, ", ")),
         some.size() < names.size() ? ", …" : "");
  }
  const fs::path path = folder / *names.begin();
  TensorFile file =
      in_context(printable(*names.begin()), [&] { return read_by_content(std::make_shared<const InputFile>(path)); });
  file.parts.push_back(path);
  return file;
}

}  // namespace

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
  for (NamedTensor& named : shard.tensors) named.part = whole.parts.size() - 1;
  std::ranges::move(shard.tensors, std::back_inserter(whole.tensors));
  check_tensor_count(std::ssize(whole.tensors));
}

TensorFile read_model_folder(const fs::path& folder) {
  Names names = names_in(folder);
  if (const Names found = matching(names, {"*.safetensors.index.json"}); !found.empty()) {
    // The cache of a model that was loaded from its .bin files may hold just the other index.
    if (!matching(names, {"*.safetensors"}).empty() || matching(names, {"*model*.bin"}).empty())
      return read_the_only(folder, found, "indexes");
  }
  if (const Names found = matching(names, {"*.safetensors"}); !found.empty())
    return join_shards(folder, with_siblings(found));
  if (const Names found = matching(names, {"*.bin.index.json"}); !found.empty())
    return read_the_only(folder, found, "indexes");
  for (const char* manifest : {"tensor-cache.json", "ndarray-cache.json"}) {
    if (names.contains(manifest)) return read_the_only(folder, {manifest}, "manifests");
  }
  if (const Names found = matching(names, {"*model*-of-*.bin"}); !found.empty())
    return join_shards(folder, with_siblings(found));
  if (const Names found = matching(names, {"*model*.bin"}); !found.empty())
    return read_the_only(folder, found, "models");

  const std::initializer_list<const char*> weight_files{"*.gguf", "*.onnx",        "*.pt",       "*.pth",
                                                        "*.ckpt", "*.safetensors", "*model*.bin"};
  if (const Names found = matching(names, weight_files); !found.empty()) return read_the_only(folder, found, "models");
  Names below;
  for (const std::string& name : names) {
    refuse_foreign_member(name);
    std::error_code ignored;
    if (name.starts_with('.') || !fs::is_directory(folder / name, ignored)) continue;
    for (fs::directory_iterator entry(folder / name, ignored), end; !ignored && entry != end; entry.increment(ignored))
      below.insert(name + "/" + entry->path().filename().string());
  }
  if (const Names found = matching(below, weight_files); !found.empty()) return read_the_only(folder, found, "models");
  fail("the folder has no safetensors, PyTorch, GGUF or ONNX files, and no tensor-cache.json");
}

TensorFile read_indexed_shards(const fs::path& folder, const std::map<std::string, std::string>& weight_map) {
  Names names;
  for (const auto& [tensor, name] : weight_map) names.insert(name);
  if (names.empty()) fail("the index names no tensors");
  for (const std::string& name : names) check_inside_folder(name);
  TensorFile whole = join_shards(folder, names);
  if (!whole.incomplete.empty() || whole.skipped_tensors > 0) return whole;
  std::unordered_set<std::string_view> present(whole.tensors.size());
  for (const NamedTensor& named : whole.tensors) present.insert(named.name);
  for (const auto& [tensor, name] : weight_map) {
    if (present.contains(tensor)) continue;
    whole.incomplete = fmt("the index puts tensor {} in {}, but no shard has it", in_quotes(tensor), printable(name));
    whole.notes.push_back(whole.incomplete);
    whole.misses_a_shard = true;
    break;
  }
  return whole;
}

}  // namespace tensorloupe
