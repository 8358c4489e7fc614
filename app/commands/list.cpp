#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {

void print_listing(const TensorFile& file) {
  std::vector<std::vector<std::string>> rows{{"name", "type", "shape", "size"}};
  int64_t elements = 0;
  int64_t bytes = 0;
  for (const NamedTensor& named : file.tensors) {
    const LazyTensor& tensor = named.tensor;
    rows.push_back({printable(named.name), std::string(info(tensor.dtype).name), shape_text(tensor.layout.shape),
                    short_bytes(tensor.file_bytes())});
    elements += tensor.layout.count();
    bytes += tensor.file_bytes();
  }
  print_table(rows, 3);
  print(fmt("{}: {}, {}, {}\n", file.format, counted(std::ssize(file.tensors), "tensor"), counted(elements, "element"),
            short_bytes(bytes)));
}

void run_list(const Arguments& arguments) {
  if (arguments.device != "auto")
    arguments.chosen_device();  // Listing needs none, but a missing one is still an error.
  const TensorFile file = narrowed(open_input(arguments.path, arguments), arguments);
  if (!arguments.json) {
    print_listing(file);
    return;
  }
  Json tensors = Json::array();
  for (const NamedTensor& named : file.tensors) {
    const LazyTensor& tensor = named.tensor;
    tensors.push_back({{"name", named.name},
                       {"dtype", info(tensor.dtype).name},
                       {"shape", tensor.layout.shape},
                       {"strides", tensor.layout.strides},

                       {"bytes", tensor.file_bytes()}});
  }
  print(dump_json({{"format", file.format}, {"metadata", file.metadata}, {"tensors", tensors}}) + "\n");
}

}  // namespace tensorloupe::app
