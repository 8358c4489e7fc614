#include "core/analysis/pass_runner.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <ranges>
#include <thread>

#include "core/compute/cpu/parallel.h"

namespace tensorloupe {
namespace {

// Neighbours that are small, or share a storage, so that it is read once.
struct Batch {
  size_t first = 0;
  size_t end = 0;
  int64_t work = 0;
  int64_t bytes = 0;
  int64_t lines = 0;
};

std::vector<Batch> batches_of(size_t items, const std::function<const LazyTensor*(size_t)>& tensor_of) {
  constexpr int64_t kWorthAThread = int64_t{1} << 18;
  constexpr int64_t kWorkOfAnItem = 1024;
  std::vector<Batch> batches;
  const LazyStorage* last = nullptr;
  for (size_t item = 0; item < items; ++item) {
    const LazyTensor* tensor = tensor_of(item);
    const LazyStorage* storage = tensor != nullptr ? tensor->storage.get() : last;
    if (batches.empty() || (storage != last && batches.back().work >= kWorthAThread)) batches.push_back({item});
    Batch& batch = batches.back();
    batch.end = item + 1;
    batch.work += tensor != nullptr ? work_for(*tensor) + kWorkOfAnItem : 1;
    if (tensor != nullptr && work_for(*tensor) > 0) {
      batch.bytes = std::max(batch.bytes, storage->bytes());
      for (const int64_t size : tensor->layout.shape) batch.lines = std::max(batch.lines, size);
    }
    last = storage;
  }
  return batches;
}

class PassRunner {
 public:
  using RunBatch = std::function<void(const Batch&)>;

  PassRunner(std::vector<Batch> batches, int64_t room, RunBatch run)
      : batches_(std::move(batches)), room_(room), run_(std::move(run)) {
    for (const Batch& batch : batches_) total_ += batch.work;
  }

  // This thread only watches, so that it notices a cancellation at once.
  void run(size_t threads) {
    std::vector<std::jthread> pool;
    pool.reserve(threads);
    std::unique_lock lock(mutex_);
    try {
      while (pool.size() < threads) {
        pool.emplace_back([this, &worker = workers_.emplace_back()] { serve(worker); });
      }
      while (!finished_.wait_for(lock, std::chrono::milliseconds(20), [&] { return stopped_ == threads; })) {
        double under_way = 0;
        for (const Worker& worker : workers_) under_way += worker.progress.fraction * static_cast<double>(worker.work);
        report_progress(done_ + static_cast<int64_t>(under_way), total_);
      }
    } catch (...) {
      next_ = batches_.size();
      for (Worker& worker : workers_) worker.progress.cancelled = true;
      has_room_.notify_all();
      throw;
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Worker {
    Progress progress;
    int64_t work = 0;
  };

  // Two may run, since a large one is streamed. The figures of its rows and columns are not.
  int64_t share_of(const Batch& batch) const {
    constexpr int64_t kManyLines = int64_t{1} << 19;
    return batch.lines > kManyLines ? room_ : std::min(batch.bytes, room_ / 2);
  }

  void serve(Worker& worker) {
    const ProgressScope scope(worker.progress);
    std::unique_lock lock(mutex_);
    while (true) {
      has_room_.wait(lock, [&] { return next_ == batches_.size() || taken_ + share_of(batches_[next_]) <= room_; });
      if (next_ == batches_.size()) break;
      const Batch& batch = batches_[next_++];
      taken_ += share_of(batch);
      worker.progress.fraction = 0;
      worker.work = batch.work;
      lock.unlock();
      std::exception_ptr failure;
      try {
        run_(batch);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      if (failure && batch.first < failed_at_)
        std::tie(failure_, failed_at_, next_) = std::tuple(failure, batch.first, batches_.size());
      taken_ -= share_of(batch);
      done_ += std::exchange(worker.work, 0);
      has_room_.notify_all();
    }
    ++stopped_;
    finished_.notify_one();
  }

  std::vector<Batch> batches_;
  int64_t room_;
  RunBatch run_;
  int64_t total_ = 0;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable finished_;
  std::deque<Worker> workers_;
  size_t next_ = 0;
  size_t stopped_ = 0;
  int64_t taken_ = 0;
  int64_t done_ = 0;
  std::exception_ptr failure_;
  size_t failed_at_ = SIZE_MAX;
};

}  // namespace

void run_pass(TensorCache& cache, size_t items, const std::function<const LazyTensor*(size_t)>& tensor_of,
              const std::function<void(size_t, PassLoaders&)>& work) {
  constexpr size_t kFewItems = 64;
  constexpr int64_t kRoomOnHost = int64_t{64} << 20;
  constexpr int64_t kRoomOnGpu = int64_t{2} << 30;
  constexpr size_t kMostThreads = 16;
  const auto run_batch = [&](const Batch& batch) {
    PassLoaders loaders{PassLoader(cache, items > kFewItems), PassLoader(cache, items > kFewItems)};
    const auto size = [&](size_t item) { return tensor_of(item) != nullptr ? work_for(*tensor_of(item)) : 0; };
    for_each_sized(std::views::iota(batch.first, batch.end), size, [&](size_t item) { work(item, loaders); });
  };
  std::vector<Batch> batches = batches_of(items, tensor_of);
  if (batches.size() <= 1) return run_batch({0, items});
  const size_t threads = std::min({batches.size(), static_cast<size_t>(cpu::core_count()), kMostThreads});
  const int64_t room = std::min(cache.device() == Device::cpu ? kRoomOnHost : kRoomOnGpu, cache.largest_loaded());
  PassRunner(std::move(batches), room, run_batch).run(threads);
}

}  // namespace tensorloupe
