#include <algorithm>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "ui/app_window.h"
#include "ui/learn_commands.h"

namespace tensorloupe::app {
namespace {

// Decides how long the loop may sleep. ImGui needs a few frames to settle, and one more later for a tooltip.
class Pacer {
 public:
  void wait(const ui::FrameNotes& notes) {
    if (notes.is_animating) {
      constexpr double kWithoutVerticalSync = 0.004;
      ui::Window::wait_for_events(kWithoutVerticalSync);
      return;
    }
    if (frames_owed_ > 0) {
      ui::Window::wait_for_events(0);
      return;
    }
    const bool ticking = notes.busy || notes.has_timer;
    const std::optional<double> timeout = notes.busy ? 0.1 : ticking || !rested_ ? std::optional(0.5) : std::nullopt;
    const Clock::time_point start = Clock::now();
    ui::Window::wait_for_events(timeout);
    rested_ = timeout && std::chrono::duration<double>(Clock::now() - start).count() >= *timeout && !ticking;
    frames_owed_ = notes.busy ? 1 : kSettlingFrames;
  }

  // Returns whether the picture is final.
  bool count_frame(const ui::FrameNotes& notes, bool had_input) {
    frames_owed_ = had_input || (was_busy_ && !notes.busy) ? kSettlingFrames : frames_owed_ - 1;
    rested_ = rested_ && !had_input;
    was_busy_ = notes.busy;
    return frames_owed_ <= 0 && !notes.busy;
  }

 private:
  static constexpr int kSettlingFrames = 3;

  int frames_owed_ = kSettlingFrames;
  bool rested_ = false;
  bool was_busy_ = false;
};

void open_arguments(ui::Session& session, const Arguments& arguments) {
  const auto show_chosen = [&session, &arguments] {
    TensorHandle tensor = session.workspace.current();
    if (!arguments.tensors.empty()) tensor.index = choose_tensors(tensor.document->file(), arguments.tensors).front();
    if (!tensor) return;
    session.workspace.select(tensor);
    const View view = chosen_view(arguments.view, tensor.document->file().tensors[tensor.index]);
    tensor.document->set_view(tensor.index, view, "View " + view.text());
  };
  for (const std::string& path : arguments.paths) {
    if (arguments.watch && &path == &arguments.paths.back()) {
      session.run.watch(path, arguments.open_options(), show_chosen);
      session.preferences.drawer = ui::Drawer::timeline;
    } else {
      session.workspace.open(path, arguments.open_options(), show_chosen);
    }
  }
  if (!arguments.lesson.empty()) ui::start_lesson(session, arguments.lesson);
  session.preferences.is_presenting = arguments.presents;
}

void save_screenshot(ui::AppWindow& app, const std::string& path) {
  app.window().screenshot().save_png(path);
  for (const Jobs::Notice& notice : app.session().jobs.notices()) {
    if (notice.is_error) throw Error(notice.text);
  }
  if (const std::optional<std::string> error = app.session().viewer.feed().error()) throw Error(*error);
}

void run_loop(ui::AppWindow& app, const std::string& screenshot) {
  ui::Session& session = app.session();
  if (!screenshot.empty()) {
    ui::Window::ignore_mouse();
    session.workspace.ask_no_questions();
  }
  Pacer pacer;
  while (!session.quitting) {
    pacer.wait(session.frame);
    const bool had_input = ui::Window::has_queued_input();
    app.draw_frame();
    const bool complete = pacer.count_frame(session.frame, had_input);
    if (complete && !screenshot.empty()) {
      save_screenshot(app, screenshot);
      return;
    }
    app.present(complete);
  }
}

void fall_back_to_terminal(const ui::NoDisplay& reason, const Arguments& arguments) {
  if (arguments.paths.empty() || !arguments.screenshot.empty() || arguments.route == "interop" || arguments.watch ||
      !arguments.lesson.empty()) {
    fail("cannot open a window: {}. Without one, try `list`, `stats`, `show`, `render` or `watch`; see --help",
         reason.what());
  }
  Arguments for_terminal = arguments;
  if (arguments.route != "auto") for_terminal.device = arguments.route == "cpu" ? "cpu" : "cuda";
  for_terminal.chosen_device();
  print_message(fmt("{}, so here it is in the terminal", reason.what()));
  for (const std::string& path : arguments.paths) {
    TensorFile file = open_input(path, arguments);
    print_listing(file);
    print("\n");
    print_heatmaps(narrowed(std::move(file), arguments), for_terminal);
  }
}

}  // namespace

void run_window(const Arguments& arguments) {
  if (arguments.watch && arguments.paths.empty()) fail("--watch needs a file or folder");
  const std::optional<int64_t> memory = arguments.chosen_memory();
  const DisplaySettings display = arguments.display_settings();
  // A screenshot is a script's doing, and does not belong among the recent files.
  const std::filesystem::path state = arguments.screenshot.empty() ? state_folder() : "";
  try {
    ui::AppWindow app(arguments.requested_route(), state.empty() ? state : state / "recent.json", memory);
    app.session().viewer.set_display(display);
    open_arguments(app.session(), arguments);
    run_loop(app, arguments.screenshot);
  } catch (const ui::NoDisplay& reason) {
    fall_back_to_terminal(reason, arguments);
  }
}

}  // namespace tensorloupe::app
