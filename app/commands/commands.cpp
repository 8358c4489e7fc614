#include "app/commands/commands.h"

namespace tensorloupe::app {

std::vector<Command> all_commands() {
  return {window_command(),     list_command(),     stats_command(), doctor_command(), show_command(),
          render_command(),     convert_command(),  new_command(),   init_command(),   edit_command(),
          eval_command(),       spectrum_command(), check_command(), diff_command(),   quant_command(),
          repair_command(),     timeline_command(), watch_command(), layout_command(), lessons_command(),
          completion_command(), serve_command()};
}

}  // namespace tensorloupe::app
