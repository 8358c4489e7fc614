// Times the real window, and prints JSON.
// Usage: frame_bench edit|roam|churn [ROUTE [SHAPE [DTYPE]]]
//   edit   changes the seed of a matrix on every frame, as a drag does
//   roam   pans and zooms on every frame
//   churn  opens and closes 1,000 tensors, reporting before and after, and waiting for a line of input each time

#include <glad/glad.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include <imgui.h>
#include <malloc.h>
#include <numeric>

#include "core/base/text.h"
#include "core/store/edits.h"
#include "ui/features/edit/edit.h"
#include "ui/gl/window.h"
#include "ui/shell/app_window.h"

namespace tensorloupe {
namespace {

constexpr int kWarmUps = 20;
constexpr int kSamples = 200;

void report(const nlohmann::json& figures) { std::cout << figures.dump() << '\n' << std::flush; }

void draw_until_settled(ui::AppWindow& app, int calm_frames) {
  for (int calm = 0; calm < calm_frames; calm = app.session().frame.busy ? 0 : calm + 1) {
    app.surface().wait_for_events(app.session().frame.busy ? 0.01 : 0);
    app.lay_out_frame();
    app.surface().paint(false);
    app.present(false);
  }
  if (const std::optional<std::string> error = app.session().viewer().feed().error()) throw Error(*error);
}

void open_matrix(ui::AppWindow& app, DType dtype, const Shape& shape) {
  app.session().workspace.add(FromInitializer{std::string(dtype_name(dtype)), shape, Order::row_major, Init::xavier, 1},
                              "bench");
}

// In milliseconds, until the picture is drawn and the GPU is idle, before the buffers are swapped.
struct FrameTimes {
  double total = 0;
  double finishing = 0;  // In glFinish.
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

FrameTimes draw(ui::AppWindow& app, Clock::time_point start) {
  app.surface().wait_for_events(0);
  app.lay_out_frame();
  app.surface().paint(false);
  const Clock::time_point drawn = Clock::now();
  ui::Window::wait_for_gpu();
  const FrameTimes times{milliseconds_since(start), milliseconds_since(drawn)};
  app.present(false);
  return times;
}

// If the picture and the statistics take several frames, all of them count.
FrameTimes edit(ui::AppWindow& app, int /*frame*/) {
  ui::Session& session = app.session();
  const Clock::time_point start = Clock::now();
  ++session.get<ui::InitSettings>().seed;
  ui::reinitialize(session, ui::RangeAfter::refit_then_hold, 1);
  for (;;) {
    const FrameTimes times = draw(app, start);
    const PictureFeed& feed = session.viewer().feed();
    if (const std::optional<std::string> error = feed.error()) throw Error(*error);
    const LazyTensor& shown = session.workspace.current().state().shown;
    if (feed.overview()->key.tensor == shown && feed.element_spread()->key.first == shown) return times;
  }
}

// In to single elements and out again, drifting sideways.
FrameTimes roam(ui::AppWindow& app, int frame) {
  Camera& camera = app.session().viewer().camera();
  const Clock::time_point start = Clock::now();
  const double factor = frame % 110 < 55 ? 1.09 : 1 / 1.09;
  camera.zoom(factor, 400, 300);
  camera.pan(25 * std::cos(frame / 9.0), 25 * std::sin(frame / 9.0));
  return draw(app, start);
}

void time_frames(ui::AppWindow& app, FrameTimes (*step)(ui::AppWindow&, int)) {
  // Both are drags, during which thumbnails wait.
  ui::Window::ignore_mouse();
  ImGui::GetIO().AddMouseButtonEvent(ImGuiMouseButton_Left, true);
  for (int i = 0; i < kWarmUps; ++i) step(app, i);
  std::vector<double> times(kSamples);
  double finishing = 0;
  for (int i = 0; i < kSamples; ++i) {
    const FrameTimes frame = step(app, kWarmUps + i);
    times[i] = frame.total;
    finishing += frame.finishing / kSamples;
  }
  std::ranges::sort(times);
  report({{"route", app.session().route->name()},
          {"mean", std::reduce(times.begin(), times.end()) / kSamples},
          {"median", times[kSamples / 2]},
          {"p95", times[kSamples * 95 / 100]},
          {"worst", times.back()},
          {"mean_gl_finish", finishing}});
}

int64_t heap_bytes() {
#if __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
#else
  const auto heap = mallinfo();
#endif
  return static_cast<int64_t>(heap.uordblks) + static_cast<int64_t>(heap.hblkhd);
}

void churn(ui::AppWindow& app, DType dtype, const Shape& shape) {
  for (const int count : {100, 1000}) {
    for (int i = 0; i < count; ++i) {
      open_matrix(app, dtype, shape);
      draw_until_settled(app, 1);
      app.session().workspace.close(app.session().workspace.current().document);
    }
    draw_until_settled(app, 5);
    int objects = 0;
    for (GLuint name = 1; name < 100'000; ++name)
      objects += glIsTexture(name) + glIsBuffer(name) + glIsProgram(name) + glIsVertexArray(name);
    report({{"gl_objects", objects}, {"heap_bytes", heap_bytes()}});
    std::cin.ignore(100, '\n');
  }
}

void run(std::string_view job, std::string_view route, const Shape& shape, DType dtype) {
  if (job != "edit" && job != "roam" && job != "churn")
    fail("usage: frame_bench edit|roam|churn [ROUTE [SHAPE [DTYPE]]]");
  ui::Window window(true);
  ui::AppWindow app(window, route, ui::AppWindow::Remembers::no);
  if (job == "churn") return churn(app, dtype, shape);
  open_matrix(app, dtype, shape);
  draw_until_settled(app, 5);
  time_frames(app, job == "edit" ? edit : roam);
}

}  // namespace
}  // namespace tensorloupe

int main(int argc, char** argv) {
  using namespace tensorloupe;
  try {
    run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "auto", parse_shape(argc > 3 ? argv[3] : "16384x16384"),
        parse_dtype(argc > 4 ? argv[4] : "f32"));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "frame_bench: %s\n", error.what());
    return 2;
  }
}
