#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "core/base/progress.h"
#include "core/document/document.h"
#include "core/runs/timeline.h"
#include "core/runs/watcher.h"

namespace tensorloupe {

// Runs a Watcher in the background, and wakes the window only when there is news.
class WatchThread {
 public:
  struct Version {
    std::shared_ptr<Document> document;
    std::shared_ptr<const TensorFile> before;        // May be null.
    std::vector<std::filesystem::path> checkpoints;  // If a folder of them is watched.
  };
  struct News {
    std::optional<Version> version;  // Only the latest.
    std::vector<Step> steps;
    std::string waiting_for;
    bool is_starting = true;
  };

  // `open` is the newest version that the window has, without edits, or else holds only the options.
  WatchThread(std::filesystem::path path, TensorFile open, TensorCache& cache, std::function<void()> wake);
  WatchThread(const WatchThread&) = delete;
  WatchThread& operator=(const WatchThread&) = delete;
  ~WatchThread() { progress_.cancelled = true; }

  News take_news();

  std::atomic<bool> wants_spectra = false;

 private:
  void run(const std::stop_token& stop, const std::filesystem::path& path, TensorFile open);
  std::shared_ptr<const TensorFile> announce(const std::filesystem::path& path, TensorFile file,
                                             const std::shared_ptr<const TensorFile>& last);
  void measure(const TensorFile& now, const TensorFile* before);
  void post(const std::function<void(News&)>& change);

  TensorCache& cache_;
  std::function<void()> wake_;
  Progress progress_;
  std::mutex mutex_;
  News news_;
  std::jthread thread_;
};

}  // namespace tensorloupe
