#include "core/runs/watch_thread.h"

#include <condition_variable>

#include "core/runs/checkpoints.h"

namespace tensorloupe {

WatchThread::WatchThread(std::filesystem::path path, TensorFile open, TensorCache& cache, std::function<void()> wake)
    : cache_(cache),
      wake_(std::move(wake)),
      thread_([this, path = std::move(path), open = std::move(open)](const std::stop_token& stop) mutable {
        try {
          run(stop, path, std::move(open));
        } catch (const std::exception& error) {
          post([&](News& news) {
            news = {.waiting_for = std::string("watching has stopped: ") + error.what(), .is_starting = false};
          });
        }
      }) {}

WatchThread::News WatchThread::take_news() {
  const std::scoped_lock lock(mutex_);
  return {std::exchange(news_.version, std::nullopt), std::exchange(news_.steps, {}), news_.waiting_for,
          news_.is_starting};
}

void WatchThread::post(const std::function<void(News&)>& change) {
  {
    const std::scoped_lock lock(mutex_);
    change(news_);
  }
  wake_();
}

void WatchThread::measure(const TensorFile& now, const TensorFile* before) {
  Step step{now.source};
  try {
    step = step_of(now.source, now, before, cache_, wants_spectra);
  } catch (const Error& error) {
    step.problem = error.what();
  }
  post([&](News& news) { news.steps.push_back(std::move(step)); });
}

std::shared_ptr<const TensorFile> WatchThread::announce(const std::filesystem::path& path, TensorFile file,
                                                        const std::shared_ptr<const TensorFile>& last) {
  auto now = std::make_shared<const TensorFile>(std::move(file));
  Version version{std::make_shared<Document>(*now, now->source, now->source.filename().string()), last};
  if (now->source != path) version.checkpoints = list_checkpoints(path);
  const bool is_a_save = version.checkpoints.empty();
  post([&](News& news) { news.version = std::move(version); });
  if (is_a_save) measure(*now, last.get());
  return now;
}

void WatchThread::run(const std::stop_token& stop, const std::filesystem::path& path, TensorFile open) {
  const ProgressScope scope(progress_);
  Watcher watcher(path, open.opened_with);
  std::shared_ptr<const TensorFile> last;
  if (watcher.start_from(open)) last = std::make_shared<const TensorFile>(std::move(open));
  if (last && watcher.target() == path) measure(*last, nullptr);
  int polls = 0;
  if (last) post([](News& news) { news.is_starting = false; });

  std::string reported;
  std::mutex idle;
  std::condition_variable_any sleeper;
  for (std::unique_lock lock(idle);
       !sleeper.wait_for(lock, stop, Watcher::kInterval, [&] { return stop.stop_requested(); });) {
    std::optional<TensorFile> file = watcher.poll(std::chrono::steady_clock::now());
    if (std::exchange(reported, watcher.waiting_for()) != watcher.waiting_for())
      post([&](News& news) { news.waiting_for = reported; });
    if (file) last = announce(path, std::move(*file), last);
    // It takes two looks to see that a file is whole.
    polls = std::min(polls + 1, 3);
    if (polls == 2) post([](News& news) { news.is_starting = false; });
  }
}

}  // namespace tensorloupe
