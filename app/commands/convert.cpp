#include "app/commands/commands.h"

#include "app/inputs.h"

namespace tensorloupe::app {

void run_convert(const Arguments& arguments) {
  save_output(open_for_values(arguments, Decode::no), arguments, Dialect::ours);
}

}  // namespace tensorloupe::app
