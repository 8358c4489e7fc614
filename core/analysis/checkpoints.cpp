#include "core/analysis/checkpoints.h"

#include <algorithm>
#include <map>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

// Without hidden entries, and those that a save is still writing under another name.
std::vector<fs::path> entries_of(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = lower_case(entry->path().filename().string());
    if (!name.starts_with('.') && !name.starts_with("tmp") && !matches_glob(name, "*[._-]tmp*") &&
        !matches_glob(name, "*[._-]part[.i]*"))
      entries.push_back(entry->path());
  }
  std::ranges::sort(entries, natural_less, [](const fs::path& path) { return path.filename().string(); });
  return entries;
}

bool is_weight_file(const fs::path& path) {
  const std::string name = path.filename().string();
  const std::string extension = extension_of(path);
  if (name.ends_with(".index.json") || name.ends_with("-cache.json")) return true;
  return is_tensor_extension(extension) && extension != ".json" && extension != ".csv" && extension != ".tsv";
}

// Each number, with any fraction or sign of an exponent, becomes one #.
std::string pattern_of(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (c < '0' || c > '9') {
      pattern += c;
    } else if (pattern.ends_with("#.")) {
      pattern.pop_back();
    } else if (!pattern.ends_with('#')) {
      pattern += '#';
    }
  }
  return pattern;
}

bool mentions(const std::string& name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(words, [&](const char* word) { return lower_case(name).find(word) != std::string::npos; });
}

fs::file_time_type written_at(const fs::path& path) {
  std::error_code ignored;
  fs::file_time_type time = fs::last_write_time(path, ignored);
  for (const fs::path& file : weight_files_in(path)) time = std::max(time, fs::last_write_time(file, ignored));
  return time;
}

}  // namespace

std::vector<fs::path> weight_files_in(const fs::path& folder) {
  std::vector<fs::path> files = entries_of(folder);
  std::erase_if(files, [](const fs::path& path) { return !is_weight_file(path); });
  return files;
}

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::map<std::string, std::vector<fs::path>> series;
  std::vector<fs::path> finals;
  for (const fs::path& path : entries_of(folder)) {
    const std::string name = path.filename().string();
    std::error_code ignored;
    const bool holds_tensors =
        fs::is_directory(path, ignored) ? !weight_files_in(path).empty() : is_tensor_extension(extension_of(path));
    if (!holds_tensors || mentions(name, {"-of-", "shard", "rng_state", "consolidated."})) continue;
    const std::string pattern = pattern_of(name);
    if (pattern != name) {
      series[pattern].push_back(path);
    } else if (mentions(name, {"final", "last", "latest"})) {
      finals.push_back(path);
    }
  }
  const auto merit = [](const auto& entry) {
    std::error_code ignored;
    const fs::path& first = entry.second.front();
    return std::tuple(!mentions(entry.first, {"optim", "sched", "state_", "meta"}),
                      is_weight_file(first) || fs::is_directory(first, ignored), entry.second.size());
  };
  if (series.empty()) return {};
  // Not one file that merely has a number in its name, such as gpt2.safetensors, beside a real series.
  if (std::ranges::any_of(series, [](const auto& entry) { return entry.second.size() > 1; }))
    std::erase_if(series, [](const auto& entry) { return entry.second.size() == 1; });
  std::vector<fs::path> steps = std::ranges::max_element(series, {}, merit)->second;
  std::erase_if(finals, [&](const fs::path& path) {
    std::error_code ignored;
    return path.extension() != steps.front().extension() || fs::is_symlink(path, ignored);
  });
  steps.insert(steps.end(), finals.begin(), finals.end());
  return steps;
}

fs::path newest_checkpoint(const fs::path& folder) {
  // Some trainers write each checkpoint a second time, as last.ckpt.
  constexpr std::chrono::seconds kSameSave{2};
  fs::path newest;
  for (const fs::path& path : list_checkpoints(folder)) {
    const std::string name = path.filename().string();
    if (pattern_of(name) != name || written_at(path) > written_at(newest) + kSameSave) newest = path;
  }
  return newest;
}

bool has_own_model(const fs::path& folder) {
  const std::vector<fs::path> steps = list_checkpoints(folder);
  return std::ranges::any_of(weight_files_in(folder), [&](const fs::path& path) {
    return std::ranges::count(steps, path) == 0 &&
           !mentions(path.filename().string(), {"best", "optim", "sched", "args"});
  });
}

}  // namespace tensorloupe
