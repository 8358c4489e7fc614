#include "core/runs/checkpoints.h"

#include <algorithm>
#include <map>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/tensor_file.h"
#include "core/runs/checkpoint_names.h"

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

bool is_flax_checkpoint(const fs::path& path) {
  std::error_code ignored;
  return !path.has_extension() && matches_glob(path.filename().string(), "checkpoint_[0-9]*") &&
         fs::is_regular_file(path, ignored);
}

bool is_weight_file(const fs::path& path) {
  const std::string name = path.filename().string();
  const std::string extension = extension_of(path);
  if (is_flax_checkpoint(path) || name.ends_with(".index.json") || name.ends_with("-cache.json")) return true;
  return is_tensor_extension(extension) && extension != ".json" && extension != ".csv" && extension != ".tsv";
}

CheckpointName parsed_name(const fs::path& path) { return CheckpointName(path.filename().string()); }

fs::file_time_type written_at(const fs::path& path) {
  std::error_code ignored;
  fs::file_time_type time = fs::last_write_time(path, ignored);
  for (const fs::path& file : weight_files_in(path)) time = std::max(time, fs::last_write_time(file, ignored));
  return time;
}

}  // namespace

std::vector<fs::path> weight_files_in(const fs::path& folder) {
  std::vector<fs::path> files = entries_of(folder);
  // Distributed trainers put each rank's files a level down.
  for (const fs::path& inner : std::vector(files)) {
    std::ranges::copy_if(entries_of(inner), std::back_inserter(files), [&](const fs::path& path) {
      return is_folder_of_ranks(inner.filename().string()) &&
             (extension_of(path) == ".distcp" || RankName::of(path.filename().string()));
    });
  }
  std::erase_if(files, [](const fs::path& path) { return !is_weight_file(path); });
  return files;
}

std::vector<fs::path> list_checkpoints(const fs::path& folder) {
  std::map<std::string, std::vector<fs::path>> series;
  std::vector<fs::path> finals;
  for (const fs::path& path : entries_of(folder)) {
    const std::string name = path.filename().string();
    std::error_code ignored;
    const bool holds_tensors = fs::is_directory(path, ignored)
                                   ? !weight_files_in(path).empty()
                                   : is_tensor_extension(extension_of(path)) || is_flax_checkpoint(path);
    if (!holds_tensors || mentions(name, {"-of-", "shard", "rng_state", "consolidated.", ".distcp"}) ||
        RankName::of(name))
      continue;
    if (const CheckpointName parsed(name); parsed.has_numbers && !name.starts_with("last-v")) {
      series[parsed.pattern].push_back(path);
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
  if (parsed_name(steps.front()).progress.empty()) {
    std::ranges::stable_sort(steps, {}, written_at);
  } else {
    std::ranges::stable_sort(steps, &CheckpointName::is_before, parsed_name);
  }
  std::erase_if(finals, [&](const fs::path& path) {
    std::error_code ignored;
    return path.extension() != steps.front().extension() || fs::is_symlink(path, ignored);
  });
  std::ranges::stable_sort(finals, {}, written_at);
  steps.insert(steps.end(), finals.begin(), finals.end());
  return steps;
}

std::string passed_over_note(const fs::path& folder) {
  constexpr size_t kMostNames = 6;
  const std::vector<fs::path> steps = list_checkpoints(folder);
  std::vector<std::string> names;
  for (const fs::path& path : steps.empty() ? steps : entries_of(folder)) {
    const std::string name = path.filename().string();
    std::error_code ignored;
    const bool holds_weights = fs::is_directory(path, ignored) ? !weight_files_in(path).empty() : is_weight_file(path);
    const auto is_same = [&](const fs::path& step) {
      return step == path || (fs::is_symlink(path, ignored) && fs::equivalent(step, path, ignored));
    };
    if (holds_weights && !mentions(name, {"optim", "sched", "rng_state", "args", "scaler"}) &&
        std::ranges::none_of(steps, is_same))
      names.push_back(printable(name));
  }
  if (names.empty()) return "";
  return fmt("passed over {}{}, not named like the series",
             join(std::span(names).first(std::min(names.size(), kMostNames)), ", "),
             names.size() > kMostNames ? fmt(" and {} more", names.size() - kMostNames) : "");
}

fs::path newest_checkpoint(const fs::path& folder) {
  // Some trainers write each checkpoint a second time, as last.ckpt.
  constexpr std::chrono::seconds kSameSave{2};
  fs::path newest;
  for (const fs::path& path : list_checkpoints(folder)) {
    if (parsed_name(path).has_numbers || written_at(path) > written_at(newest) + kSameSave) newest = path;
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
