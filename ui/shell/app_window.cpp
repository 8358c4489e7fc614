#include "ui/shell/app_window.h"

#include <algorithm>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "ui/features/files/files.h"
#include "ui/features/live/live.h"
#include "ui/kit/theme.h"
#include "ui/shell/parts.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {

namespace {

std::filesystem::path stored_path(AppWindow::Remembers remembers, const std::filesystem::path& folder,
                                  const char* name) {
  return remembers == AppWindow::Remembers::no || folder.empty() ? "" : folder / name;
}

TensorCache::Setup cache_setup(bool may_use_gpu, std::optional<int64_t> memory) {
  const Device device = may_use_gpu ? choose_device("auto") : Device::cpu;
  return {device, memory ? TensorCache::Limits{*memory, *memory} : TensorCache::Limits::usual(device)};
}

}  // namespace

AppWindow::AppWindow(Surface& surface, std::string_view route, Remembers remembers, std::optional<int64_t> memory)
    : surface_(surface),
      requested_route_(route),
      cuda_start_(std::async(std::launch::async,
                             [&surface, is_wanted = route != "cpu"] {
                               if (is_wanted) cuda_status();
                               surface.wake();
                             })),
      session_(
          std::bind_front(cache_setup, route != "cpu", memory), [&surface] { surface.wake(); },
          remembers == Remembers::yes ? state_folder() : ""),
      settings_(stored_path(remembers, config_folder(), "settings.json"), session_) {
  if (const std::string path = environment_variable("TENSORLOUPE_FRAME_LOG"); !path.empty()) log_.emplace(path);
  session_.surface = &surface;
  install_features(session_);
  shell_.emplace();
}

// Starting CUDA takes most of a second, in which the window is up and files are being listed.
void AppWindow::settle_route() {
  if (!session_.route && cuda_start_.wait_for(std::chrono::milliseconds(1)) == std::future_status::ready)
    session_.route = choose_route(requested_route_, surface_.renderer());
}

void AppWindow::take_window_events() {
  if (surface_.take_close_request()) request_quit(session_);
  std::vector<std::filesystem::path> dropped = surface_.take_dropped_paths();
  std::ranges::sort(dropped, natural_less, [](const std::filesystem::path& path) { return path.string(); });
  for (const std::filesystem::path& path : dropped) session_.workspace.open(path);
}

float AppWindow::type_scale() const {
  const Preferences& preferences = session_.preferences;
  if (!preferences.is_presenting) return surface_.content_scale() * preferences.zoom;
  // As large as still leaves room for a diagram and a lesson, in steps that a resize does not flicker through.
  const ImVec2 screen = ImGui::GetIO().DisplaySize;
  const float fitting = std::floor(std::min(screen.x / 1060, screen.y / 620) * 8) / 8;
  return std::max(fitting, surface_.content_scale()) * preferences.zoom;
}

void AppWindow::lay_out_frame() {
  settle_route();
  take_window_events();
  const std::pair theme(session_.viewer().display().dark_background, type_scale());
  if (std::exchange(theme_, theme) != theme) apply_theme(theme.first, theme.second);

  fonts_.add_missing();
  if (log_) log_->begin_frame();
  surface_.begin_frame();
  shell_->draw(session_);
  session_.frame.busy = session_.frame.busy || fonts_.has_missing() || !session_.route;
  if (!ImGui::IsAnyMouseDown()) settings_.save_changes(session_);
  Surface::end_frame();
  session_.frame.has_timer = session_.frame.has_timer || Surface::is_tooltip_coming();

  const std::shared_ptr<Document>& document = session_.workspace.current().document;
  surface_.set_title(document
                         ? fmt("{}{} – Tensorloupe", document->is_modified() ? "• " : "", printable(document->title()))
                         : "Tensorloupe");
}

void AppWindow::present(bool idle) {
  surface_.present();
  // Only once the last values have been drawn, so that a slow window gets fewer rather than falling behind.
  if (surface_.keeps_up() && !session_.frame.busy) ask_programs(session_);
  if (log_) log_->publish(idle);
}

}  // namespace tensorloupe::ui
