#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "core/base/local_socket.h"
#include "core/compute/statistics.h"
#include "core/link/protocol.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {

// A tensor as it was at one step.
struct Snapshot {
  LazyTensor tensor;
  Statistics statistics;
  int64_t step = 0;
  bool came_by_gpu = false;
};

// All that one source has sent since the window last looked.
struct Arrival {
  void absorb(Arrival later);

  uint64_t peer = 0;
  std::string program;
  int process = 0;
  std::string source;
  link::SourceState state = link::SourceState::shown;
  int64_t step = 0;
  link::Clock::time_point begun = link::Clock::now();
  std::optional<std::vector<link::Listed>> listing;
  std::vector<link::Sample> samples;
  link::Caption caption;
  std::map<std::string, std::optional<Snapshot>> tensors;  // Empty for one without a value.
};

// Takes programs' tensors, with a thread for each program.
class Listener {
 public:
  struct News {
    std::vector<Arrival> arrivals;
    std::vector<uint64_t> departed;
    std::vector<std::string> problems;
  };

  Listener(std::unique_ptr<ListeningSocket> socket, TensorCache& cache, std::function<void()> wake);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  News take_news();
  void ask(uint64_t peer, link::Want want);

 private:
  struct Peer {
    uint64_t number = 0;
    Doorbell doorbell;
    std::map<std::string, link::Want> wants;  // By source. Guarded by the mutex, as is the next.
    bool has_left = false;
    std::jthread thread;
  };

  void accept_programs(const std::stop_token& stop);
  void serve(const std::stop_token& stop, Peer& peer, SharedDescriptor socket);
  void converse(const std::stop_token& stop, Peer& peer, link::Connection& connection, std::string& program);
  link::Done take(const link::Update& update, Arrival arrival);

  std::unique_ptr<ListeningSocket> socket_;
  TensorCache& cache_;
  std::function<void()> wake_;
  Doorbell doorbell_;
  std::mutex mutex_;
  News news_;
  std::list<Peer> peers_;
  std::jthread thread_;
};

}  // namespace tensorloupe
