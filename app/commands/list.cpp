#include <unordered_map>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {
namespace {

struct ListArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    declare_file(command);
    declare_json(command);
  }
};

Shape innermost_first(const Shape& shape) { return {shape.rbegin(), shape.rend()}; }

// For each tensor, an earlier one that lies in the same storage, if there is one.
std::vector<const NamedTensor*> first_sharers(const TensorFile& file) {
  std::unordered_map<const LazyStorage*, const NamedTensor*> owners;
  std::vector<const NamedTensor*> sharers;
  sharers.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) {
    if (named.tensor.storage.use_count() == 1) {
      sharers.push_back(nullptr);
      continue;
    }
    const auto [owner, is_first] = owners.try_emplace(named.tensor.storage.get(), &named);
    sharers.push_back(is_first ? nullptr : owner->second);
  }
  return sharers;
}

std::string remarks_on(const NamedTensor& named, const NamedTensor* sharer, const TensorFile& file) {
  const Layout& layout = named.tensor.layout;
  std::vector<std::string> remarks;
  if (const Damage* damage = named.tensor.storage->damage())
    remarks.push_back(damage->missing_bytes > 0 ? "lacks " + counted(damage->missing_bytes, "byte") : damage->reason);
  if (!named.label.empty()) remarks.push_back(printable(named.label));
  if (file.gguf && layout.rank() > 1) remarks.push_back(fmt("ne [{}]", join(innermost_first(layout.shape), ", ")));
  if (!layout.is_dense(Order::row_major)) remarks.push_back(fmt("strides ({})", join(layout.strides, ", ")));
  if (layout.offset != 0) remarks.push_back("offset " + with_commas(layout.offset));
  if (sharer != nullptr) remarks.push_back("shares storage with " + printable(sharer->name));
  return join(remarks, "; ");
}

// As text, since a tree for each of a great many tensors takes longer than opening the file.
std::string json_entry(const NamedTensor& named, const NamedTensor* sharer, const TensorFile& file) {
  const LazyTensor& tensor = named.tensor;
  std::string text = fmt(R"({{"name":{},"dtype":"{}","shape":[{}],"strides":[{}],"bytes":{})", dump_json(named.name),
                         dtype_name(tensor.dtype), join(tensor.layout.shape, ","), join(tensor.layout.strides, ","),
                         tensor.file_bytes());
  if (tensor.layout.offset != 0) text += fmt(R"(,"offset":{})", tensor.layout.offset);
  if (sharer != nullptr) text += R"(,"shares_storage_with":)" + dump_json(sharer->name);
  if (file.gguf) text += fmt(R"(,"ne":[{}])", join(innermost_first(tensor.layout.shape), ","));
  if (!named.label.empty()) text += R"(,"label":)" + dump_json(named.label);
  if (const Damage* damage = tensor.storage->damage())
    text += fmt(R"(,"damage":{},"missing_bytes":{})", dump_json(damage->reason), damage->missing_bytes);
  return text + "}";
}

void print_as_json(const TensorFile& file) {
  const std::vector<const NamedTensor*> sharers = first_sharers(file);
  std::string text = fmt(R"({{"format":{},"metadata":{},"complete":{},"tensors":[)", dump_json(file.format),
                         dump_json(file.metadata), file.incomplete.empty() && file.skipped_tensors == 0);
  for (size_t i = 0; i < sharers.size(); ++i)
    text.append(i > 0 ? "," : "").append(json_entry(file.tensors[i], sharers[i], file));
  text += "]";
  const Json caveats = caveats_json(std::array{&file});
  for (const auto& [key, value] : caveats.items()) text += fmt(R"(,"{}":{})", key, dump_json(value));
  print(text + "}\n");
}

void run_list(const ListArguments& arguments) {
  if (arguments.device != "auto")
    arguments.chosen_device();  // Listing needs none, but a missing one is still an error.
  const TensorFile file = narrowed(open_input(arguments.path, arguments, Decode::no), arguments);
  arguments.json ? print_as_json(file) : print_listing(file);
  if (file.misses_a_shard) fail("{}: the list is not complete: {}", printable(arguments.path), file.incomplete);
}

}  // namespace

void print_listing(const TensorFile& file) {
  const std::vector<const NamedTensor*> sharers = first_sharers(file);
  std::vector<std::vector<std::string>> rows{{"name", "type", "shape", "size", ""}};
  int64_t elements = 0;
  int64_t bytes = 0;
  for (size_t i = 0; i < sharers.size(); ++i) {
    const NamedTensor& named = file.tensors[i];
    const LazyTensor& tensor = named.tensor;
    rows.push_back({printable(named.name), std::string(info(tensor.dtype).name), shape_text(tensor.layout.shape),
                    short_bytes(tensor.file_bytes()), remarks_on(named, sharers[i], file)});
    elements = saturating_sum(elements, tensor.layout.count());
    bytes = saturating_sum(bytes, tensor.file_bytes());
  }
  print_table(rows, 3, 4);
  print(fmt("{}: {}, {}, {}\n", file.format, counted(std::ssize(file.tensors), "tensor"), counted(elements, "element"),
            short_bytes(bytes)));
}

Command list_command() {
  return command_of({"list",
                     "List the tensors, from the header",
                     {{"Names, types and shapes", "model.safetensors"},
                      {"One layer, for a script", "model.safetensors --tensor 'h.0.*' --json"}}},
                    run_list);
}

}  // namespace tensorloupe::app
