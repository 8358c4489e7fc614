// Times the real window while the seed of a large matrix changes on every frame, as it does during a drag.
// Usage: frame_bench [ROUTE [SHAPE [DTYPE]]]

#include <algorithm>
#include <cstdio>
#include <vector>

#include "core/base/text.h"
#include "core/store/edits.h"
#include "ui/app_window.h"
#include "ui/commands.h"

namespace tensorloupe {
namespace {

constexpr int kWarmUps = 20;
constexpr int kSamples = 200;

void draw_until_settled(ui::AppWindow& app) {
  for (int calm = 0; calm < 5; calm = app.session().frame.busy ? 0 : calm + 1) {
    ui::Window::wait_for_events(0.01);
    app.draw_frame();
    app.present(false);
  }
}

// From the edit until its picture is drawn and the GPU is idle. If that takes several frames, all of them count.
double milliseconds_to_show_next_seed(ui::AppWindow& app, int& frames) {
  ui::Session& session = app.session();
  const Clock::time_point start = Clock::now();
  ++session.init.seed;
  ui::reinitialize(session, ui::RangeAfter::refit_then_hold, 1);
  for (;;) {
    ui::Window::wait_for_events(0);
    app.draw_frame();
    ui::Window::wait_for_gpu();
    ++frames;
    if (const std::optional<std::string> error = session.viewer.feed().error()) throw Error(*error);
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
    app.present(false);
    if (session.viewer.feed().overview()->key.tensor == session.workspace.current().state().shown)
      return elapsed.count();
  }
}

void run(std::string_view route, std::string_view shape, std::string_view dtype) {
  ui::AppWindow app(route, {});
  Pcg32 generator(1);
  const LazyTensor tensor =
      new_tensor(parse_dtype(dtype), parse_shape(shape), Order::row_major, initializer_named("xavier"), generator);
  app.session().workspace.add({"new", {{"weight", tensor}}}, {}, "bench");
  draw_until_settled(app);

  int frames = 0;
  for (int i = 0; i < kWarmUps; ++i) milliseconds_to_show_next_seed(app, frames);
  frames = 0;
  std::vector<double> times(kSamples);
  for (double& time : times) time = milliseconds_to_show_next_seed(app, frames);
  std::ranges::sort(times);
  std::puts(fmt("{}, {} {}: median {:.2f} ms, 95th percentile {:.2f} ms, worst {:.2f} ms; {} edits in {} frames",
                app.session().route.label(), dtype, shape, times[kSamples / 2], times[kSamples * 95 / 100],
                times.back(), kSamples, frames)
                .c_str());
}

}  // namespace
}  // namespace tensorloupe

int main(int argc, char** argv) {
  try {
    tensorloupe::run(argc > 1 ? argv[1] : "auto", argc > 2 ? argv[2] : "16384x16384", argc > 3 ? argv[3] : "f32");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "frame_bench: %s\n", error.what());
    return 2;
  }
}
