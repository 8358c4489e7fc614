#include "core/formats/model_folder.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/names.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/dump_folder.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/model_config.h"
#include "core/formats/shards.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;
using Patterns = std::initializer_list<const char*>;
using WeightMap = std::map<std::string, std::string>;

const Patterns kModelFiles{"*.gguf", "*.onnx", "*.pt", "*.pth", "*.ckpt", "*.safetensors", "*model*.bin"};
const Patterns kOtherModelFiles{"*.h5", "*.keras", "*model*.msgpack"};

FileNames names_in(const fs::path& folder) {
  FileNames names;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end; !error && entry != end;
       entry.increment(error))
    names.insert(entry->path().filename().string());
  if (error) fail("cannot read the folder: {}", error.message());
  return names;
}

FileNames matching(const FileNames& names, Patterns patterns) {
  FileNames found;
  for (const std::string& name : names) {
    const auto matches = [&](const char* pattern) { return matches_glob(lower_case(name), pattern); };
    if (!fs::path(name).filename().string().starts_with('.') && std::ranges::any_of(patterns, matches))
      found.insert(name);
  }
  return found;
}

std::string some_of(const FileNames& names) {
  const std::vector<std::string> some(names.begin(), std::next(names.begin(), std::min<int64_t>(std::ssize(names), 8)));
  return printable(join(some, ", ")) +
         (some.size() < names.size() ? fmt(" and {} more", names.size() - some.size()) : "");
}

// The sets of files that are numbered as shards, each with its missing members.
std::set<FileNames> numbered_sets(const FileNames& names) {
  std::set<FileNames> sets;
  FileNames placed;
  for (const std::string& name : names) {
    if (placed.contains(name)) continue;
    FileNames set = siblings_of(name, names);
    placed.insert(set.begin(), set.end());
    if (set.size() > 1) sets.insert(std::move(set));
  }
  return sets;
}

FileNames shards_named_by(const fs::path& index) {
  FileNames shards;
  const Json contents = read_settings_beside(index, index.filename().c_str());
  for (const Json& shard : nested(contents, {"weight_map"})) {
    if (shard.is_string()) shards.insert(shard.get<std::string>());
  }
  return shards;
}

TensorFile read_the_only(const fs::path& folder, const FileNames& names, std::string_view what) {
  if (names.size() > 1 && !std::ranges::includes(siblings_of(*names.begin(), names), names))
    fail("the folder has several {} ({}); open one of them", what, some_of(names));
  const fs::path path = folder / *names.begin();
  TensorFile file = in_context(printable(*names.begin()), [&] {
    return with_other_ranks(read_by_content(std::make_shared<const InputFile>(path)), path);
  });
  if (std::ranges::count(file.parts, path) == 0) file.parts.push_back(path);
  return file;
}

// One model under two sets of names shows in its shapes.
void refuse_copies(const TensorFile& joined) {
  constexpr size_t kFewestTensors = 3;
  std::map<std::string, std::multiset<int64_t>> sizes;
  for (const NamedTensor& named : joined.tensors) {
    std::string series = joined.parts[named.part].filename().string();
    std::erase_if(series, [](char c) { return c >= '0' && c <= '9'; });
    sizes[series].insert(named.tensor.layout.count());
  }
  for (auto one = sizes.begin(); one != sizes.end(); ++one) {
    const auto other = std::find_if(sizes.begin(), one, [&](const auto& each) { return each.second == one->second; });
    if (other != one && one->second.size() >= kFewestTensors)
      fail("{} and {} look like copies of one model; open one of them", printable(other->first), printable(one->first));
  }
}

TensorFile read_without_index(const fs::path& folder, const FileNames& found) {
  const std::set<FileNames> sets = numbered_sets(found);
  if (sets.size() == 1) {
    TensorFile joined = join_shards(folder, *sets.begin());
    if (has_settings_beside(folder, "config.json") && joined.incomplete.empty())
      add_caveat(joined, Caveat::Kind::broken_index,
                 "the shards have no index, without which transformers does not load them");
    return joined;
  }
  if (found.size() == 1 || !sets.empty()) return read_the_only(folder, found, "models");
  // Mistral's own copy of the model beside it.
  FileNames others = found;
  std::erase_if(others, [](const std::string& name) { return name.starts_with("consolidated"); });
  TensorFile joined = join_shards(folder, others.empty() ? found : others);
  refuse_copies(joined);
  if (joined.parts.size() > 1)
    joined.notes.push_back(fmt("no index is here, so {} are joined", counted(std::ssize(joined.parts), "file")));
  return joined;
}

// A distributed checkpoint, or the files of one model's ranks.
std::optional<TensorFile> read_ranks(const fs::path& folder, const FileNames& names) {
  if (names.contains(kCheckpointListing))
    return read_distributed_checkpoint(std::make_shared<const InputFile>(folder / kCheckpointListing));
  if (!matching(names, {"*.distcp"}).empty())
    fail("the distributed checkpoint lacks its hidden file {}, which a copy with * leaves behind", kCheckpointListing);
  std::map<std::string, std::string> series;
  for (const std::string& name : matching(names, {"*.pt", "*.pth", "*.bin"})) {
    if (const auto ranked = RankName::of(name); ranked && !mentions(name, {"optim", "extra_state"}))
      series.emplace(ranked->rest, name);
  }
  if (series.size() != 1) return std::nullopt;
  TensorFile file = read_the_only(folder, {series.begin()->second}, "models");
  return file.parts.size() > 1 ? std::optional(std::move(file)) : std::nullopt;
}

// `stale` gets the indexes that were passed over since no file of their kind is here.
TensorFile read_chosen(const fs::path& folder, const FileNames& names, FileNames& stale) {
  const auto is_of_use = [&](const std::string& index) {
    const bool has_weights =
        !matching(names, {mentions(index, {".safetensors"}) ? "*.safetensors" : "*model*.bin"}).empty();
    if (!has_weights && !matching(names, kModelFiles).empty()) stale.insert(index);
    return !stale.contains(index);
  };
  for (const std::string name : {"model.safetensors", "pytorch_model.bin", "diffusion_pytorch_model.safetensors",
                                 "diffusion_pytorch_model.bin", "adapter_model.safetensors", "adapter_model.bin"}) {
    if (names.contains(name)) return read_the_only(folder, {name}, "models");
    if (const std::string index = name + ".index.json"; names.contains(index) && is_of_use(index))
      return read_the_only(folder, {index}, "indexes");
  }
  for (const auto& [indexes, weights] :
       {std::pair("*.safetensors.index.json", "*.safetensors"), {"*.bin.index.json", "*model*-of-*.bin"}}) {
    FileNames found = matching(names, {indexes});
    std::erase_if(found, std::not_fn(is_of_use));
    if (!found.empty()) return read_the_only(folder, found, "indexes");
    if (found = matching(names, {weights}); !found.empty()) return read_without_index(folder, found);
  }
  for (const char* manifest : {"tensor-cache.json", "ndarray-cache.json"}) {
    if (names.contains(manifest)) return read_the_only(folder, {manifest}, "manifests");
  }
  if (std::optional<TensorFile> distributed = read_ranks(folder, names)) return std::move(*distributed);
  for (const Patterns& patterns : {Patterns{"*model*.bin"}, kModelFiles, kOtherModelFiles}) {
    if (const FileNames found = matching(names, patterns); !found.empty())
      return read_the_only(folder, found, "models");
  }
  FileNames below;
  for (const std::string& name : names) {
    refuse_foreign_member(name);
    std::error_code ignored;
    if (name.starts_with('.') || !fs::is_directory(folder / name, ignored)) continue;
    if (auto ranks = is_folder_of_ranks(name) ? read_ranks(folder / name, names_in(folder / name)) : std::nullopt)
      return std::move(*ranks);
    for (fs::directory_iterator entry(folder / name, ignored), end; !ignored && entry != end; entry.increment(ignored))
      below.insert(name + "/" + entry->path().filename().string());
  }
  if (const FileNames found = matching(below, kModelFiles); !found.empty())
    return read_the_only(folder, found, "models");
  fail("the folder has no safetensors, PyTorch, GGUF, ONNX, Keras or Flax files, and no tensor-cache.json");
}

void note_passed_over(const FileNames& names, TensorFile& file) {
  FileNames others = matching(names, kModelFiles);
  others.merge(matching(names, kOtherModelFiles));
  bool has_index = false;
  for (const fs::path& part : file.parts) {
    others.erase(part.filename().string());
    has_index = has_index || extension_of(part) == ".json";
  }
  // What a trainer saves beside the weights.
  std::erase_if(others, [](const std::string& name) {
    return mentions(name, {"optim", "sched", "rng_state", "scaler", "extra_state"});
  });
  const std::string shard = file.parts.front().filename().string();
  const size_t of = shard.rfind("-of-");
  FileNames strays;
  if (has_index && of != std::string::npos) {
    std::ranges::copy_if(others, std::inserter(strays, strays.end()), [&](const std::string& name) {
      return name.ends_with(shard.substr(of)) && name.starts_with(shard.substr(0, shard.find('-') + 1));
    });
  }
  std::erase_if(others, [&](const std::string& name) { return strays.contains(name); });
  if (!strays.empty()) {
    add_caveat(file, Caveat::Kind::loose_index,
               fmt("the index does not name {}, so loaders pass it over, and it was not read", some_of(strays)));
  }
  if (!others.empty()) add_caveat(file, Caveat::Kind::left_out, fmt("passed over {}", some_of(others)));
}

void compare_with_index(const WeightMap& weight_map, const FileNames& shards, TensorFile& whole) {
  const std::vector<std::string_view> homes(shards.begin(), shards.end());
  std::unordered_map<std::string_view, std::string_view> present(whole.tensors.size());
  FileNames unlisted;
  for (const NamedTensor& named : whole.tensors) {
    present.emplace(named.name, homes[named.part]);
    if (!weight_map.contains(named.name)) unlisted.insert(named.name);
  }
  FileNames absent;
  FileNames misplaced;
  for (const auto& [tensor, shard] : weight_map) {
    const auto home = present.find(tensor);
    if (home == present.end() || home->second != shard) (home == present.end() ? absent : misplaced).insert(tensor);
  }
  if (!absent.empty() && whole.skipped_tensors == 0) {
    whole.incomplete = fmt("the index puts tensor {} in {}, but no shard has it{}", in_quotes(*absent.begin()),
                           printable(weight_map.at(*absent.begin())),
                           absent.size() > 1 ? fmt(", nor {}", counted(std::ssize(absent) - 1, "other")) : "");
    whole.misses_a_shard = true;
    add_caveat(whole, Caveat::Kind::broken_index, whole.incomplete);
  }
  if (!unlisted.empty())
    add_caveat(whole, Caveat::Kind::loose_index,
               fmt("the index does not list {}, which the shards hold", some_of(unlisted)));
  if (!misplaced.empty())
    add_caveat(whole, Caveat::Kind::loose_index, fmt("the index names the wrong shard for {}", some_of(misplaced)));
}

// A whole model of the same kind, in files that the index does not name. Empty if there is none, or several.
FileNames successors_of(const FileNames& shards, const FileNames& names) {
  const std::string pattern = "*" + extension_of(*shards.begin());
  FileNames found = matching(names, {pattern == "*.bin" ? "*model*.bin" : pattern.c_str()});
  std::set<FileNames> sets = numbered_sets(found);
  std::erase_if(sets, [&](const FileNames& set) { return !std::ranges::includes(names, set); });
  if (sets.size() == 1 && !std::ranges::includes(shards, *sets.begin())) return *sets.begin();
  return found.size() == 1 && siblings_of(*found.begin(), found) == found && !shards.contains(*found.begin())
             ? found
             : FileNames();
}

}  // namespace

TensorFile read_model_folder(const fs::path& folder) {
  const FileNames names = names_in(folder);
  FileNames stale;
  TensorFile file;
  try {
    file = read_chosen(folder, names, stale);
  } catch (const Error&) {
    std::optional<TensorFile> dumps = names.contains("config.json") ? std::nullopt : read_dump_folder(folder, names);
    if (!dumps) throw;
    return std::move(*dumps);
  }
  note_passed_over(names, file);
  if (const std::string last = file.parts.back().filename().string();
      last.ends_with(".index.json") && read_settings_beside(folder, "config.json").contains("transformers_version") &&
      !read_settings_beside(folder, last.c_str()).contains("metadata"))
    add_caveat(file, Caveat::Kind::broken_index, "the index lacks the key \"metadata\", which transformers needs");
  // The cache of a model that was loaded from its .bin files may hold just the other index.
  for (const std::string& index : stale)
    file.notes.push_back(fmt("none of the files that {} names is here", printable(index)));
  if (const fs::path index = file.parts.back().string() + ".index.json"; names.contains(index.filename().string())) {
    FileNames missing = shards_named_by(index);
    std::erase_if(missing, [&](const std::string& shard) { return names.contains(shard); });
    if (!missing.empty()) {
      add_caveat(file, Caveat::Kind::loose_index,
                 fmt("{} is stale: it names files that are not here ({})", printable(index.filename().string()),
                     some_of(missing)));
    }
  }
  return file;
}

TensorFile read_indexed_shards(const fs::path& folder, const WeightMap& weight_map) {
  FileNames shards;
  for (const auto& [tensor, name] : weight_map) shards.insert(name);
  if (shards.empty()) fail("the index names no tensors");
  for (const std::string& name : shards) check_inside_folder(name);
  FileNames missing = shards;
  std::error_code ignored;
  std::erase_if(missing, [&](const std::string& name) { return fs::exists(folder / name, ignored); });
  const FileNames successors = missing.empty() ? FileNames() : successors_of(shards, names_in(folder));
  TensorFile whole = join_shards(folder, successors.empty() ? shards : successors);
  if (!successors.empty()) {
    add_caveat(whole, Caveat::Kind::broken_index,
               fmt("the index is stale: it names {} that are not here, so loaders will fail; read {} instead",
                   counted(std::ssize(missing), "file"), some_of(successors)));
  } else if (!missing.empty()) {
    whole.caveats.push_back(
        {Caveat::Kind::broken_index, fmt("the index names files that are not here: {}", some_of(missing))});
  } else if (whole.incomplete.empty()) {
    compare_with_index(weight_map, shards, whole);
  }
  return whole;
}

std::string model_that_needs(const fs::path& shard) {
  std::error_code error;
  if (!fs::exists(shard, error)) return "";
  // Through a link, both places count.
  for (const fs::path& path : {fs::absolute(shard), fs::canonical(shard, error)}) {
    const std::string name = path.filename().string();
    for (fs::directory_iterator entry(path.parent_path(), error), end; !error && entry != end; entry.increment(error)) {
      const std::string other = entry->path().filename().string();
      if (matches_glob(other, "*.index*.json") && shards_named_by(entry->path()).contains(name))
        return printable(other);
    }
    if (const FileNames set = siblings_of(name, {}); set.size() > 1) return fmt("a model in {} files", set.size());
  }
  return "";
}

}  // namespace tensorloupe
