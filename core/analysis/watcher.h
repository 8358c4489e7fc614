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

  enum class Kind : uint8_t { model, checkpoints };
  Watcher(std::filesystem::path path, Kind kind, OpenOptions options)
      : path_(std::move(path)), kind_(kind), options_(std::move(options)) {}

  // Takes a version that is open already as the last whole one, and copies its bytes. Returns false if they are gone.
  // If the file has changed since, the next poll() finds that.
  bool start_from(const TensorFile& file);
  // Call every kInterval. Returns a new version once it is whole, with its bytes copied, so that it outlives the file.
  std::optional<TensorFile> poll(Time now);
  // Why what is on disk is not taken yet. Empty if it is the last whole version.
  const std::string& waiting_for() const { return waiting_for_; }

 private:
  using Stamps = std::map<std::filesystem::path, FileStamp>;

  std::filesystem::path target() const;
  Stamps stamps_of(const std::filesystem::path& target) const;
  bool is_partly_rewritten(const TensorFile& file, const Stamps& stamps) const;
  std::optional<TensorFile> try_to_take(const std::filesystem::path& target, const Stamps& stamps, bool is_patient);

  std::filesystem::path path_;
  Kind kind_;
  OpenOptions options_;
  std::vector<std::filesystem::path> parts_;
  Stamps taken_;
  Stamps seen_;
  Stamps refused_;
  Time seen_since_;
  std::string waiting_for_;
};

}  // namespace tensorloupe
