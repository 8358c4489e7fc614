#include <thread>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/runs/checkpoints.h"
#include "core/runs/watcher.h"

namespace tensorloupe::app {
namespace {

struct WatchArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    command.add("PATH", &path, "A file, a model's folder, or a folder of checkpoints").required();
    command.add("--saves", &saves, "Stop after this many, counting what is there already").at_least(1);
    declare_choice(command);
    declare_json(command);
  }

  std::optional<int64_t> saves;
};

void print_step(const Step& step) {
  constexpr size_t kMostNames = 20;
  print(fmt("{}: {}\n", printable(step.path.filename().string()), step_summary(step)));
  size_t listed = 0;
  for (const StepValues& values : step.tensors) {
    if (!values.moved && ++listed <= kMostNames) print(fmt("  did not move: {}\n", printable(values.name)));
  }
  if (listed > kMostNames) print(fmt("  and {} more\n", listed - kMostNames));
}

void run_watch(const WatchArguments& arguments) {
  const std::filesystem::path path = arguments.path;
  if (is_address(path)) fail("a file on a server cannot be watched");
  std::error_code ignored;
  if (!std::filesystem::exists(std::filesystem::absolute(path).parent_path(), ignored))
    fail("neither {} nor its folder exists", in_quotes(arguments.path));
  TensorCache cache = single_pass_cache(arguments);
  Watcher watcher(path, arguments.open_options(Decode::instead_of_parts));
  std::optional<TensorFile> before;
  std::string last_reason;
  std::string last_passed_over;
  for (int64_t saves = 0; !arguments.saves || saves < arguments.saves;) {
    if (std::optional<TensorFile> file = watcher.poll(std::chrono::steady_clock::now())) {
      TensorFile now = narrowed(std::move(*file), arguments);
      const Step step = step_of(now.source, now, before ? &*before : nullptr, cache);
      arguments.json ? print(dump_json(step_json(step)) + "\n") : print_step(step);
      before = std::move(now);
      ++saves;
    }
    const std::string passed_over = watcher.target() == path ? "" : passed_over_note(path);
    if (std::exchange(last_passed_over, passed_over) != passed_over && !passed_over.empty()) print_message(passed_over);
    const std::string& reason = watcher.waiting_for();
    if (std::exchange(last_reason, reason) != reason && !reason.empty() && !watcher.is_being_written())
      print_message("waiting: " + reason);
    std::this_thread::sleep_for(Watcher::kInterval);
  }
}

}  // namespace

Command watch_command() {
  return command_of({"watch",
                     "Report each whole save of a file or folder, as it comes",
                     {{"Report the next whole save, or the one that is there", "checkpoints --saves 1"}}},
                    run_watch);
}

}  // namespace tensorloupe::app
