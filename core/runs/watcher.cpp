#include "core/runs/watcher.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/runs/checkpoints.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

void keep_bytes(const TensorFile& file) {
  std::vector<LazyStorage::Pointer> storages;
  storages.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) storages.push_back(named.tensor.storage);
  TensorCache::spill_sources(storages);
}

std::string name_of(const fs::path& path) {
  return printable((path.has_filename() ? path : path.parent_path()).filename().string());
}

}  // namespace

fs::path Watcher::target() const {
  // One numbered name beside a model, such as 2_Dense or model.fp16.safetensors, is no series.
  const size_t steps = keeps_to_own_model_ ? 0 : list_checkpoints(path_).size();
  const fs::path newest = steps > 1 || (steps == 1 && !has_own_model(path_)) ? newest_checkpoint(path_) : fs::path();
  return newest.empty() ? path_ : newest;
}

Watcher::Stamps Watcher::stamps_of(const fs::path& target) const {
  std::error_code ignored;
  std::vector<fs::path> files = fs::is_directory(target, ignored) ? weight_files_in(target) : std::vector{target};
  if (!fs::is_directory(path_, ignored)) files.insert(files.end(), parts_.begin(), parts_.end());
  Stamps stamps;
  for (const fs::path& file : files) {
    const FileStamp stamp = stamp_of(file);
    if (stamp != FileStamp{}) stamps.emplace(fs::absolute(file).lexically_normal(), stamp);
  }
  return stamps;
}

bool Watcher::start_from(const TensorFile& file) {
  if (file.source.empty()) return false;
  parts_ = file.parts;
  keeps_to_own_model_ =
      (file.source / "").lexically_normal() == (path_ / "").lexically_normal() && has_own_model(path_);
  try {
    const Stamps stamps = stamps_of(file.source);
    keep_bytes(file);
    // A folder's own stamp says nothing of its files, but reading those would have failed.
    std::error_code ignored;
    if (fs::is_directory(file.source, ignored) || stamp_of(file.source) == file.stamp) taken_ = stamps;
    // The run's final save is open, so its last numbered one is no news.
    if (const std::vector<fs::path> steps = list_checkpoints(path_);
        !steps.empty() && file.source == steps.back() && file.source != target())
      taken_ = stamps_of(target());
    return true;
  } catch (const Error& error) {
    waiting_for_ = error.what();
    return false;
  }
}

std::pair<int, int> Watcher::count_new_and_old(const TensorFile& file) const {
  std::vector<fs::path> files = file.parts;
  std::error_code ignored;
  if (!fs::is_directory(file.source, ignored)) files.push_back(file.source);
  std::pair<int, int> counts;
  for (const fs::path& part : files) {
    // An index may well stay as it is.
    if (files.size() > 1 && extension_of(part) == ".json") continue;
    const auto old = taken_.find(fs::absolute(part).lexically_normal());
    ++(old != taken_.end() && old->second == stamp_of(part) ? counts.second : counts.first);
  }
  return counts;
}

std::optional<TensorFile> Watcher::try_to_take(const fs::path& target, const Stamps& stamps, bool is_patient) {
  TensorFile file = open_tensor_file(target, options_);
  check_complete(file);
  check_undamaged(file.tensors);
  const auto [fresh, old] = count_new_and_old(file);
  if (fresh == 0) {
    // Only something beside the weights was written, such as the optimizer's state.
    taken_ = stamps;
    waiting_for_.clear();
    return std::nullopt;
  }
  if (is_patient && old > 0) {
    waiting_for_ = "only some of the shards are new";
    return std::nullopt;
  }
  keep_bytes(file);
  if (stamps_of(target) != stamps) return std::nullopt;
  taken_ = std::exchange(parts_, file.parts) == file.parts ? stamps : stamps_of(target);
  waiting_for_.clear();
  return file;
}

// So that there is something to show while the first save that we see is unfinished.
std::optional<TensorFile> Watcher::take_an_earlier_step(const fs::path& newest) {
  if (!taken_.empty() || newest == path_) return std::nullopt;
  std::vector<fs::path> steps = list_checkpoints(path_);
  steps.erase(std::ranges::find(steps, newest), steps.end());
  if (steps.empty()) return std::nullopt;
  const std::string reason = waiting_for_;
  try {
    std::optional<TensorFile> file = try_to_take(steps.back(), stamps_of(steps.back()), false);
    waiting_for_ = reason;
    return file;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<TensorFile> Watcher::poll(Time now) {
  const fs::path newest = target();
  const Stamps stamps = stamps_of(newest);
  if (stamps.empty()) {
    std::error_code ignored;
    waiting_for_ = name_of(newest) + (fs::exists(newest, ignored) ? " has no weights yet" : " is not there");
    return std::nullopt;
  }
  if (stamps == taken_) waiting_for_.clear();
  if (stamps == taken_) return std::nullopt;
  const bool is_new = std::exchange(seen_, stamps) != stamps;
  if (is_new) {
    seen_since_ = now;
    refused_at_.reset();
  }
  // The trouble may be ours and may pass, as with a full disk.
  if (refused_at_ && now - *refused_at_ < kPatience) return std::nullopt;
  const bool is_patient = now - seen_since_ < kPatience;
  const auto is_held = [](const auto& entry) { return is_open_for_writing(entry.first); };
  if (is_new || (is_patient && std::ranges::any_of(stamps, is_held))) {
    waiting_for_ = name_of(newest).append(kBeingWritten);
    return is_new ? std::nullopt : take_an_earlier_step(newest);
  }
  try {
    return try_to_take(newest, stamps, is_patient);
  } catch (const Error& error) {
    refused_at_ = now;
    waiting_for_ = error.what();
    return take_an_earlier_step(newest);
  }
}

}  // namespace tensorloupe
