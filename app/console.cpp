#include "app/console.h"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "core/base/progress.h"
#include "core/base/system.h"
#include "core/base/text.h"

namespace tensorloupe::app {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    fail("cannot write to stdout");
}

void print_message(std::string_view text, std::string_view excerpt) {
  std::fputs(fmt("tensorloupe: {}\n{}", printable(text), excerpt).c_str(), stderr);
}

void print_table(const std::vector<std::vector<std::string>>& rows, size_t first_number_column,
                 size_t end_number_column) {
  std::vector<size_t> widths(rows.front().size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], character_count(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - character_count(row[i]), ' ');
      const bool is_number = i >= first_number_column && i < end_number_column;
      text.append(i > 0 ? "  " : "").append(is_number ? padding + row[i] : row[i] + padding);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  print(text);
}

void with_progress(std::string_view label, const std::function<void()>& work) {
  Progress progress;
  const ProgressScope scope(progress);
  std::jthread reporter;
  if (terminal_size(Stream::error)) {
    reporter = std::jthread([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any sleeper;
      bool shown = false;
      while (!sleeper.wait_for(lock, stop, std::chrono::milliseconds(shown ? 100 : 500),
                               [&] { return stop.stop_requested(); })) {
        std::fputs(fmt("\r{} {:3.0f}%", label, 100 * progress.fraction.load()).c_str(), stderr);
        shown = true;
      }
      if (shown) std::fputs("\r\033[K", stderr);
    });
  }
  work();
}

}  // namespace tensorloupe::app
