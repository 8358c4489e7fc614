#pragma once

#include <imgui.h>

#include <array>
#include <filesystem>
#include <map>
#include <string>

namespace tensorloupe::ui {

// Where the controls of a frame are and what it says, for tests that drive the real window.
class FrameLog {
 public:
  // From now on, log_item and log_text go here.
  explicit FrameLog(std::filesystem::path path);
  FrameLog(const FrameLog&) = delete;
  FrameLog& operator=(const FrameLog&) = delete;
  ~FrameLog();

  void begin_frame();
  // Replaces the file with this frame's JSON.
  void publish(bool idle);

 private:
  friend void log_area(std::string_view name, ImVec2 min, ImVec2 max);
  friend void log_text(std::string_view name, std::string_view text);

  std::filesystem::path path_;
  int64_t published_ = 0;
  std::map<std::string, std::array<float, 4>> areas_;
  std::map<std::string, std::string> texts_;
};

bool is_logging();
// These do nothing without a FrameLog.
void log_area(std::string_view name, ImVec2 min, ImVec2 max);
void log_item(std::string_view name);  // The last ImGui item.
void log_text(std::string_view name, std::string_view text);

}  // namespace tensorloupe::ui
