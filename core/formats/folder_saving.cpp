#include "core/formats/folder_saving.h"

#include <algorithm>
#include <list>
#include <set>

#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/base/remote_files.h"
#include "core/formats/format_table.h"
#include "core/formats/limits.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;
using OrderedJson = nlohmann::ordered_json;

constexpr int64_t kMostSavedShards = 10'000;
constexpr std::string_view kStaged = ".tensorloupe-shard-";

const Words kWeightStems{"diffusion_pytorch_model", "adapter_model", "pytorch_model", "model"};

// Named one by one, since a folder may also hold logs, data or a token.
bool is_companion(const std::string& name) {
  return std::ranges::any_of(
      std::array{"*config.json", "tokenizer*.json", "vocab.*", "merges.txt", "*.model", "*.tiktoken", "*.spm",
                 "bpe.codes", "special_tokens_map.json", "added_tokens.json", "normalizer.json", "chat_template.*",
                 "*.py", "tekken.json", "modules.json", "LICENSE*"},
      [&](const char* pattern) { return matches_glob(name, pattern); });
}

std::string stem_for(const TensorFile& file) {
  const std::string name = (file.parts.empty() ? file.source : file.parts.front()).filename().string();
  const auto* stem = std::ranges::find_if(kWeightStems, [&](std::string_view each) { return name.starts_with(each); });
  return std::string(stem == kWeightStems.end() || *stem == "pytorch_model" ? "model" : *stem);
}

std::vector<std::string> files_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (is_stand_in(folder) && entry->path().filename() == kFolderStandIn) continue;
    if (std::error_code ignored; entry->is_regular_file(ignored)) names.push_back(entry->path().filename().string());
  }
  return names;
}

int64_t saved_bytes(const NamedTensor& named, const SaveOptions& options) {
  return packed_bytes(options.dtype_of(named), named.tensor.layout.count());
}

// Without a size, each tensor stays with those that it was with. A layer's codes and scales are never parted.
std::vector<std::vector<NamedTensor>> cut_into_shards(const TensorFile& file, const SaveOptions& options) {
  std::map<size_t, std::vector<NamedTensor>> numbered;
  int64_t filled = 0;
  for (auto first = file.tensors.begin(); first != file.tensors.end();) {
    const std::string layer = first->name.substr(0, first->name.rfind('.') + 1);
    const auto end = std::find_if(first + 1, file.tensors.end(), [&](const NamedTensor& named) {
      return !options.shard_bytes || !first->is_packed || !named.is_packed || !named.name.starts_with(layer);
    });
    int64_t bytes = 0;
    for (auto named = first; named != end; ++named) bytes += saved_bytes(*named, options);
    size_t number = first->part;
    if (options.shard_bytes) {
      const bool is_full = numbered.empty() || (filled > 0 && filled + bytes > *options.shard_bytes);
      number = numbered.size() - (is_full ? 0 : 1);
      filled = (is_full ? 0 : filled) + bytes;
    }
    numbered[number].insert(numbered[number].end(), first, end);
    first = end;
  }
  if (std::ssize(numbered) > kMostSavedShards) fail("that would make over {} shards", with_commas(kMostSavedShards));
  std::vector<std::vector<NamedTensor>> shards;
  shards.reserve(numbered.size());
  for (auto& [number, tensors] : numbered) shards.push_back(std::move(tensors));
  return shards;
}

// So that the config stays true of the weights. Empty if it is so already.
std::optional<std::string> amended_config(const std::string& text, const TensorFile& file, const SaveOptions& options) {
  if (read_settings_beside(file.source, "config.json").is_null()) return std::nullopt;
  OrderedJson config = OrderedJson::parse(text, nullptr, false);
  const OrderedJson before = config;
  static const std::map<DType, std::string> torch_names{
      {DType::f16, "float16"}, {DType::bf16, "bfloat16"}, {DType::f32, "float32"}, {DType::f64, "float64"}};
  const auto amend = [&](OrderedJson& level) {
    if (file.opened_with.decode == Decode::instead_of_parts && std::ranges::none_of(file.tensors, holds_codes)) {
      level.erase("quantization_config");
      level.erase("quantization");  // MLX
    }
    for (const char* key : {"dtype", "torch_dtype"}) {
      if (options.dtype && torch_names.contains(*options.dtype) && level.contains(key))
        level[key] = torch_names.at(*options.dtype);
    }
  };
  if (!config.is_object()) return std::nullopt;
  amend(config);
  for (OrderedJson& part : config) {
    if (part.is_object()) amend(part);
  }
  return config == before ? std::nullopt : std::optional(config.dump(2) + "\n");
}

// Written, but not yet in place.
std::list<OutputFile> prepare_companions(const TensorFile& file, const fs::path& folder, const SaveOptions& options,
                                         std::vector<std::string>& notes) {
  std::list<OutputFile> companions;
  const fs::path source = folder_of(file);
  std::error_code ignored;
  const bool is_in_place = fs::equivalent(source, folder, ignored);
  for (const std::string& name : is_folder_model(file) ? files_in(source) : std::vector<std::string>()) {
    if (!is_companion(name)) continue;
    const InputFile original(source / name);
    check_header_size(original.size());
    const std::string text = original.read_text(0, original.size());
    const std::optional<std::string> amended =
        name == "config.json" ? amended_config(text, file, options) : std::nullopt;
    if (amended || !is_in_place) companions.emplace_back(folder / name).write(amended.value_or(text));
  }
  std::set<std::string> left;
  for (fs::directory_iterator entry(source, ignored), end;
       !ignored && entry != end && is_folder_model(file) && !is_in_place; entry.increment(ignored)) {
    const std::string name = entry->path().filename().string();
    if (!is_companion(name) && !name.starts_with('.') && !mentions(name, {".safetensors", "model"}) && left.size() < 8)
      left.insert(printable(name));
  }
  if (!left.empty())
    notes.push_back("not copied, of the source's folder: " + join(std::vector(left.begin(), left.end()), ", "));
  return companions;
}

// Shards wait under hidden names until all are whole. The index then changes over to them in one step, and to their
// real names in another, since those may be the old model's too.
class StagedShards {
 public:
  StagedShards(fs::path folder, std::string stem) : folder_(std::move(folder)), stem_(std::move(stem)) {}
  StagedShards(const StagedShards&) = delete;
  StagedShards& operator=(const StagedShards&) = delete;
  ~StagedShards() {
    std::error_code ignored;
    for (size_t number = 0; number < members_.size() && !are_in_use_; ++number)
      fs::remove(folder_ / hidden_name(number), ignored);
  }

  fs::path add(const std::vector<NamedTensor>& tensors, const SaveOptions& options) {
    std::vector<std::string>& names = members_.emplace_back();
    for (const NamedTensor& named : tensors) {
      names.push_back(named.name);
      bytes_ += saved_bytes(named, options);
    }
    return folder_ / hidden_name(members_.size() - 1);
  }

  // Returns the names of the model's files.
  std::set<std::string> publish() {
    write_index(&StagedShards::hidden_name);
    are_in_use_ = true;
    fs::remove(folder_ / (stem_ + ".safetensors"));  // Loaders would prefer it.
    std::set<std::string> names{index_name()};
    for (size_t number = 0; number < members_.size(); ++number) {
      const fs::path from = folder_ / hidden_name(number);
      const fs::path to = folder_ / *names.insert(real_name(number)).first;
      std::error_code no_links;
      if (const fs::file_status old = fs::status(to, no_links); fs::exists(old))
        fs::permissions(from, old.permissions());
      fs::remove(to);
      fs::create_hard_link(from, to, no_links);
      if (no_links) fs::copy_file(from, to);
    }
    write_index(&StagedShards::real_name);
    are_in_use_ = false;
    return names;
  }

 private:
  std::string index_name() const { return stem_ + ".safetensors.index.json"; }
  std::string hidden_name(size_t number) const { return fmt("{}{:x}-{}.safetensors", kStaged, serial_, number); }
  std::string real_name(size_t number) const {
    return fmt("{}-{:05}-of-{:05}.safetensors", stem_, number + 1, members_.size());
  }

  void write_index(std::string (StagedShards::*name_of)(size_t) const) const {
    Json index{{"metadata", {{"total_size", bytes_}}}};
    for (size_t number = 0; number < members_.size(); ++number) {
      for (const std::string& tensor : members_[number]) index["weight_map"][tensor] = (this->*name_of)(number);
    }
    OutputFile out(folder_ / index_name());
    out.write(index.dump(2) + "\n");
    out.commit();
  }

  fs::path folder_;
  std::string stem_;
  int64_t serial_ = std::chrono::system_clock::now().time_since_epoch().count();
  std::vector<std::vector<std::string>> members_;
  int64_t bytes_ = 0;
  bool are_in_use_ = false;
};

void remove_old_model(const TensorFile& file, const fs::path& folder, const std::string& stem,
                      const std::set<std::string>& kept, std::vector<std::string>& notes) {
  bool has_pickles = false;
  for (const std::string& name : files_in(folder)) {
    has_pickles = has_pickles || matches_glob(name, "*model*.bin");
    const bool is_old = name.starts_with(kStaged) || name == stem + ".safetensors.index.json" ||
                        matches_glob(name, stem + "-[0-9]*-of-[0-9]*.safetensors");
    const auto is_it = [&](const fs::path& part) {
      std::error_code ignored;
      return part.filename() == name && fs::equivalent(part.parent_path(), folder, ignored);
    };
    const bool was_a_part = mentions(name, {".safetensors"}) && std::ranges::any_of(file.parts, is_it);
    if ((is_old || was_a_part) && !kept.contains(name)) fs::remove(folder / name);
  }
  if (has_pickles) notes.emplace_back("the folder's .bin files stay as they were; loaders prefer the new safetensors");
}

void write_into(const TensorFile& file, const fs::path& folder, const SaveOptions& options,
                const std::function<void(const TensorFile&, OutputFile&)>& write, std::vector<std::string>& notes) {
  const std::string stem = stem_for(file);
  std::vector<std::vector<NamedTensor>> shards = cut_into_shards(file, options);
  if (shards.empty()) fail("there are no tensors to save");
  std::list<OutputFile> companions = prepare_companions(file, folder, options, notes);
  TensorFile shard{.format = file.format, .metadata = file.metadata};
  shard.metadata.emplace("format", "pt");
  StagedShards staged(folder, stem);
  for (size_t number = 0; number < shards.size(); ++number) {
    const ProgressScope scope(static_cast<int64_t>(number), 1, std::ssize(shards));
    shard.tensors = std::move(shards[number]);
    OutputFile out(shards.size() == 1 ? folder / (stem + ".safetensors") : staged.add(shard.tensors, options));
    write(shard, out);
    out.commit();
  }
  const std::set<std::string> names = shards.size() == 1 ? std::set{stem + ".safetensors"} : staged.publish();
  for (OutputFile& companion : companions) companion.commit();
  remove_old_model(file, folder, stem, names, notes);
}

}  // namespace

bool is_folder_model(const TensorFile& file) {
  if (!format_of(file).is(Format::kHoldsModels) || file.gguf || format_of(file).is(Format::kNamesItsScales))
    return false;
  const std::string stem = file.source.stem().string();
  return !file.parts.empty() || (is_one_of(stem, kWeightStems) && has_settings_beside(file.source, "config.json"));
}

fs::path folder_of(const TensorFile& file) {
  std::error_code ignored;
  return fs::is_directory(file.source, ignored) ? file.source : file.source.parent_path();
}

std::vector<fs::path> model_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const std::string& name : files_in(folder)) {
    if (matches_glob(name, "*model*.safetensors*")) files.push_back(folder / name);
  }
  return files;
}

void write_model_folder(const TensorFile& file, const fs::path& folder, const SaveOptions& options,
                        const std::function<void(const TensorFile&, OutputFile&)>& write,
                        std::vector<std::string>& notes) {
  bool is_new = false;
  try {
    is_new = fs::create_directory(folder);
    write_into(file, folder, options, write, notes);
  } catch (const fs::filesystem_error& error) {
    fail("cannot write: {}", error.code().message());
  } catch (...) {
    if (std::error_code not_empty; is_new) fs::remove(folder, not_empty);
    throw;
  }
}

}  // namespace tensorloupe
