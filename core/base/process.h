#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tensorloupe {

int this_process();
// user@host, as ssh takes it.
std::string this_login();

// A window that we started. It has a session of its own, so it outlives the program, and Ctrl-C.
class WindowProcess {
 public:
  // `program` may be a name on PATH. What it prints goes to `log`.
  WindowProcess(const std::string& program, std::filesystem::path log);

  // Empty while it runs. Afterwards what it said if it failed, and otherwise "".
  std::optional<std::string> outcome();

 private:
  std::filesystem::path log_;
  int process_ = 0;
  std::optional<std::string> outcome_;
};

}  // namespace tensorloupe
