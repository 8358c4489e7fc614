#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Notices each whole version of a file, a model's folder, or the newest checkpoint of a folder, while another program
// writes it.
class Watcher {
 public:
  using Time = std::chrono::steady_clock::time_point;
  static constexpr std::chrono::milliseconds kInterval{200};
  // A writer may hold its file open for good, or leave some shards as they were. So this much quiet also counts.
  static constexpr std::chrono::seconds kPatience{10};

  Watcher(std::filesystem::path path, OpenOptions options) : path_(std::move(path)), options_(std::move(options)) {}

  // Takes a version that is open already as the last whole one, and copies its bytes. Returns false if they are gone.
  // If the file has changed since, the next poll() finds that.
  bool start_from(const TensorFile& file);
  // Call every kInterval. Returns a new version once it is whole, with its bytes copied, so that it outlives the file.
  std::optional<TensorFile> poll(Time now);
  // The file or folder that the next version will come from.
  std::filesystem::path target() const;
  bool is_being_written() const { return waiting_for_.ends_with(kBeingWritten); }
  // Why what is on disk is not taken yet. Empty if it is the last whole version.
  const std::string& waiting_for() const { return waiting_for_; }

 private:
  static constexpr std::string_view kBeingWritten = " is being written";
  using Stamps = std::map<std::filesystem::path, FileStamp>;

  Stamps stamps_of(const std::filesystem::path& target) const;
  // Of the files that `file` was read from, how many are new and how many are as in the last version.
  std::pair<int, int> count_new_and_old(const TensorFile& file) const;
  std::optional<TensorFile> try_to_take(const std::filesystem::path& target, const Stamps& stamps, bool is_patient);

  std::optional<TensorFile> take_an_earlier_step(const std::filesystem::path& newest);

  std::filesystem::path path_;
  bool keeps_to_own_model_ = false;

  OpenOptions options_;
  std::vector<std::filesystem::path> parts_;
  Stamps taken_;
  Stamps seen_;
  std::optional<Time> refused_at_;
  Time seen_since_;
  std::string waiting_for_;
};

}  // namespace tensorloupe
