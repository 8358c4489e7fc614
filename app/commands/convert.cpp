#include "app/commands/commands.h"

#include "app/inputs.h"

namespace tensorloupe::app {

void run_convert(const Arguments& arguments) {
  save_output(narrowed(open_input(arguments.path, arguments), arguments), arguments, Dialect::ours);
}

}  // namespace tensorloupe::app
