#pragma once

#include <future>
#include <optional>

#include "ui/kit/fonts.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/surface.h"
#include "ui/shell/settings.h"
#include "ui/shell/shell.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// A session on a surface. The members are in the order of their dependencies.
class AppWindow {
 public:
  enum class Remembers : uint8_t { no, yes };  // Settings and recent files.

  // `route` is "auto" or a route's name.
  AppWindow(Surface& surface, std::string_view route, Remembers remembers, std::optional<int64_t> memory = {});

  Surface& surface() { return surface_; }
  Session& session() { return session_; }

  // Takes in the input, and decides what the frame holds. The surface may then paint it.
  void lay_out_frame();
  // After painting. `idle` says that no frame will follow until something happens.
  void present(bool idle);

 private:
  void settle_route();
  void take_window_events();
  float type_scale() const;

  Surface& surface_;
  Fonts fonts_;
  std::string requested_route_;
  std::future<void> cuda_start_;
  Session session_;
  Settings settings_;
  std::optional<Shell> shell_;
  std::optional<FrameLog> log_;
  std::pair<bool, float> theme_{false, 0};
};

}  // namespace tensorloupe::ui
