#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/picture/image.h"
#include "tensorloupe/error.h"

struct GLFWwindow;

namespace tensorloupe::ui {

class NoDisplay : public Error {
 public:
  using Error::Error;
};

// The desktop window, with its OpenGL and ImGui contexts. One at a time.
class Window {
 public:
  // Throws NoDisplay.
  explicit Window(bool visible);
  ~Window();

  std::string renderer() const;
  // ImGui units per design pixel.
  float content_scale() const;

  void set_title(const std::string& title);
  bool is_minimized() const;

  // Returns once something happens or the time is up.
  static void wait_for_events(std::optional<double> seconds);
  static void wake();  // From any thread.
  static bool has_queued_input();
  static bool is_tooltip_coming();
  static void ignore_mouse();
  bool take_close_request();
  std::vector<std::filesystem::path> take_dropped_paths() { return std::exchange(dropped_, {}); }

  static void begin_frame();
  static void end_frame();
  void paint();
  // Between paint() and present().
  static void wait_for_gpu();
  Image screenshot() const;
  void present();

 private:
  struct Contexts;
  PixelSize framebuffer_size() const;

  std::unique_ptr<Contexts> contexts_;
  GLFWwindow* handle_ = nullptr;
  std::string title_;
  std::vector<std::filesystem::path> dropped_;
};

}  // namespace tensorloupe::ui
