#include <algorithm>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/analysis/pass.h"
#include "core/base/local_socket.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/hub_cache.h"
#include "core/link/page_address.h"
#include "core/live/live_programs.h"
#include "core/runs/training_run.h"
#include "ui/features/learn/learn.h"
#include "ui/gl/window.h"
#include "ui/shell/app_window.h"
#include "ui/shell/pacer.h"
#include "ui/web/page_surface.h"

namespace tensorloupe::app {
namespace {

struct WindowArguments : PictureOptions {
  void declare(Command& command) {
    command.add("PATH", &paths, "Files, folders, hf:// models, URLs or a workspace to open in the window");
    declare_route(command);
    command.add("--screenshot", &screenshot, "Save the first complete frame as a PNG, and quit")
        .naming(Option::Names::files);
    command.add("--watch", &watch, "Follow the last PATH as another program writes it");
    command.add("--lesson", &lesson, "Begin a lesson: a name that `lessons` lists, or a file")
        .such_as(names_in(built_in_lessons()))
        .naming(Option::Names::files);
    command.add("--present", &presents, "Large type and no side panes, for a projector");
    command.add("--zoom", &zoom, "The rows and columns to begin with, such as 0:64,128:256");
    command.add("--web", &is_on_web, "Serve the window to a browser, and print its address");
    command.add("--port", &port, "For --web; by default any that is free").at_least(0);
    command.add("--for-program", &is_for_program, "");
    declare_choice(command);
    declare_display(command);
  }

  std::vector<std::string> paths;
  std::string screenshot, lesson, zoom;
  bool watch = false;
  bool presents = false;
  bool is_for_program = false;
  bool is_on_web = false;
  std::optional<int64_t> port;
};

// Rows, then columns.
std::array<Reach, 2> zoom_region(const std::string& text, const Plane& plane) {
  const Layout part = in_context("--zoom", [&] {
    const Shape shape{plane.rows(), plane.columns()};
    return parse_view("[" + text + "]", shape).resolve(Layout::dense(shape)).front();
  });
  if (part.rank() != 2 || part.count() == 0 || part.strides != Shape{plane.columns(), 1})
    fail("--zoom takes two ranges that are not empty, such as 0:64,128:256");
  const Index corner = unravel(part.offset, {plane.rows(), plane.columns()});
  return {Reach{corner[0], corner[0] + part.shape[0]}, Reach{corner[1], corner[1] + part.shape[1]}};
}

// The first of a user's windows takes the tensors of that user's programs.
std::unique_ptr<ListeningSocket> claim_socket(const WindowArguments& arguments) {
  try {
    return arguments.screenshot.empty() ? ListeningSocket::claim(window_socket_path()) : nullptr;
  } catch (const Error& error) {
    if (arguments.is_for_program) throw;
    print_message(fmt("this window will not show running programs' tensors: {}", error.what()));
    return nullptr;
  }
}

void open_arguments(ui::Session& session, const WindowArguments& arguments) {
  const auto show_chosen = [&session, &arguments] {
    TensorHandle tensor = session.workspace.current();
    if (!arguments.tensors.empty())
      tensor = {tensor.document, choose_weights(tensor.document->file(), arguments.tensors).front()};
    if (!tensor) return;
    session.workspace.select(tensor);
    const View view = chosen_view(arguments.view, tensor.named());
    session.workspace.set_view(view, "View " + view.text());
    if (arguments.zoom.empty()) return;
    const auto [rows, columns] = zoom_region(arguments.zoom, session.viewer().plane());
    session.viewer().camera().look_at_region(rows, columns);
  };
  for (const std::string& path : arguments.paths) {
    if (arguments.watch && &path == &arguments.paths.back()) {
      session.get<TrainingRun>().watch(path, arguments.open_options({}), show_chosen);
      session.preferences.tab = "Timeline";
    } else {
      session.workspace.open(path, arguments.open_options({}), show_chosen);
    }
  }
  if (!arguments.lesson.empty()) ui::start_lesson(session, arguments.lesson);
  session.preferences.is_presenting = arguments.presents;
}

void save_screenshot(ui::AppWindow& app, const std::string& path) {
  dynamic_cast<ui::Window&>(app.surface()).screenshot().save_png(path);
  for (const Jobs::Notice& notice : app.session().jobs.notices()) {
    if (notice.is_error) throw Error(notice.text);
  }
  if (const std::optional<std::string> error = app.session().viewer().feed().error()) throw Error(*error);
}

void run_loop(ui::AppWindow& app, const std::string& screenshot, const std::function<bool()>& is_abandoned) {
  ui::Session& session = app.session();
  if (!screenshot.empty()) {
    ui::Surface::ignore_mouse();
    session.workspace.ask_no_questions();
  }
  ui::Pacer pacer;
  while (!session.requests.quit && !is_abandoned()) {
    app.surface().wait_for_events(pacer.begin_wait(session.frame));
    const bool had_input = ui::Surface::has_queued_input();
    app.lay_out_frame();
    const ui::Pacer::Frame frame = pacer.judge(session.frame, had_input);
    if (frame == ui::Pacer::Frame::skipped) continue;
    const bool complete = frame == ui::Pacer::Frame::final;
    app.surface().paint(complete);
    if (complete && !screenshot.empty()) {
      save_screenshot(app, screenshot);
      return;
    }
    app.present(complete);
  }
}

void fall_back_to_terminal(const ui::NoDisplay& reason, const WindowArguments& arguments) {
  if (arguments.paths.empty() || !arguments.screenshot.empty() || arguments.route == "interop" || arguments.watch ||
      !arguments.lesson.empty() || extension_of(arguments.paths.front()) == kWorkspaceExtension) {
    fail("cannot open a window: {}. Without one, try --web, `list`, `stats`, `show`, `render` or `watch`; see --help",
         reason.what());
  }
  PictureOptions for_terminal = arguments;
  if (arguments.route != "auto") for_terminal.device = arguments.route == "cpu" ? "cpu" : "cuda";
  for_terminal.chosen_device();
  print_message(fmt("{}, so here it is in the terminal; --web serves the window to a browser", reason.what()));
  for (const std::string& path : arguments.paths) {
    TensorFile file = open_input(path, arguments);
    print_listing(file);
    print("\n");
    print_heatmaps(narrowed(std::move(file), arguments), for_terminal);
  }
}

void refuse_mistyped_subcommand(const std::string& word) {
  std::error_code ignored;
  if (word.find_first_of("./") != std::string::npos || std::filesystem::exists(word, ignored) || is_cached_model(word))
    return;
  std::vector<std::string> names;
  for (const Command& command : all_commands()) {
    if (!command.name.empty() && !command.description.empty()) names.push_back(command.name);
  }
  fail("{} is neither a file nor one of the subcommands: {}", in_quotes(word), join(names, ", "));
}

// Null if there is to be a page instead.
std::unique_ptr<ui::Surface> desktop_window(const WindowArguments& arguments) {
  try {
    return arguments.is_on_web ? nullptr : std::make_unique<ui::Window>(true);
  } catch (const ui::NoDisplay&) {
    if (!arguments.is_for_program) throw;
    return nullptr;
  }
}

// A window that a program started has nobody to close it.
bool is_abandoned(const ui::PageSurface& page, const ui::Session& session) {
  std::error_code ignored;
  if (page.time_alone() == Clock::duration::zero() ||
      std::ranges::any_of(session.workspace.documents(), &Document::has_unkept_work))
    return false;
  return !std::filesystem::exists(window_socket_path(), ignored) ||
         (page.time_alone() > std::chrono::hours(1) && !session.get<LivePrograms>().has_running_program());
}

void run_session(const WindowArguments& arguments, std::unique_ptr<ListeningSocket> socket) {
  const std::optional<int64_t> memory = arguments.chosen_memory();
  DisplaySettings display = arguments.display_settings();
  std::unique_ptr<ui::Surface> surface = desktop_window(arguments);
  const ui::PageSurface* page = nullptr;
  if (!surface) {
    auto served = std::make_unique<ui::PageSurface>(static_cast<int>(arguments.port.value_or(0)));
    page = served.get();
    surface = std::move(served);
    print(page->url() + "\n");
    print_message(link::forwarding_advice(page->url()));
  }
  if (socket) link::publish_page_address(page != nullptr ? page->url() : "");
  // A screenshot is a script's doing: it looks the same for everyone, and is no recent file.
  using enum ui::AppWindow::Remembers;
  ui::AppWindow app(*surface, arguments.requested_route(), arguments.screenshot.empty() ? yes : no, memory);
  ui::Session& session = app.session();
  if (socket) session.jobs.attempt([&] { session.get<LivePrograms>().listen(std::move(socket)); });
  display.dark_background = session.viewer().display().dark_background;
  session.viewer().set_display(display);
  open_arguments(session, arguments);
  run_loop(app, arguments.screenshot,
           [&] { return page != nullptr && arguments.is_for_program && is_abandoned(*page, session); });
}

void run_window(const WindowArguments& arguments) {
  if (!arguments.paths.empty() && !arguments.watch) refuse_mistyped_subcommand(arguments.paths.front());
  if (arguments.watch && arguments.paths.empty()) fail("--watch needs a file or folder");
  if (arguments.port && (!arguments.is_on_web || arguments.port > UINT16_MAX))
    fail("--port goes with --web, and up to 65535");
  if (arguments.is_on_web && !arguments.screenshot.empty()) fail("--screenshot needs a display; `render` needs none");
  if (arguments.is_on_web && arguments.route == "interop") fail("--web has no OpenGL for the interop route; try copy");
  std::unique_ptr<ListeningSocket> socket = claim_socket(arguments);
  if (arguments.is_for_program && !socket) return;  // Another program started one at the same moment.
  try {
    run_session(arguments, std::move(socket));
  } catch (const ui::NoDisplay& reason) {
    fall_back_to_terminal(reason, arguments);
  }
}

}  // namespace

Command window_command() {
  return command_of({"",
                     "Tensorloupe shows tensors as heatmaps. With no subcommand, it opens the window.",
                     {{"Look through a model", "model.safetensors"},
                      {"Open on part of one tensor", "model.safetensors --tensor wpe.weight --view '[:64].T'"},
                      {"Take a lesson", "--lesson coalescing"}}},
                    run_window);
}

}  // namespace tensorloupe::app
