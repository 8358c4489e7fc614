#pragma once

#include <condition_variable>
#include <mutex>

#include "core/link/parcel.h"

namespace tensorloupe::link {

// What a program's threads leave for the Courier to send. Nobody holds the mutex while copying, or while waiting for
// the GPU or the window.
struct Outbox {
  struct Source {
    bool has_news() const { return ready || is_listing_due || is_end_due; }

    SourceState state = SourceState::shown;
    std::vector<Listed> listing;
    bool is_listing_due = false;
    bool is_end_due = false;
    std::vector<std::string> wanted;
    Clock::time_point wanted_from;
    int64_t step = 0;
    std::vector<Sample> samples;
    Caption caption;

    std::unique_ptr<Parcel> ready;  // A newer one takes its place.
    std::unique_ptr<Parcel> spare;
    bool is_on_its_way = false;
    Clock::time_point last_offer;
    Clock::time_point next_offer;
    Clock::time_point next_sending;

    // Copying is paid for from a small share of the time that passes. It may be ahead by a little, and no more.
    Clock::time_point paid_until;
    Clock::time_point copying_since;
  };

  std::mutex mutex;
  std::condition_variable has_changed;
  Doorbell doorbell;
  std::map<std::string, Source, std::less<>> sources;
  std::string program_name;
  std::string window_program = "tensorloupe";
  bool asks_for_window = false;
  bool has_window = false;  // Or one is starting.
  std::string page_address;
  int64_t deliveries = 0;
};

}  // namespace tensorloupe::link
