#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/analysis/file_scope.h"
#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/compute/streaming.h"

namespace tensorloupe::app {
namespace {

constexpr int64_t kMostPrinted = 1000;
constexpr int64_t kPrintedAtEachEnd = 3;
constexpr int64_t kMostInJson = 10'000'000;

struct EvalArguments : InputOptions, SavingOptions, ReportOptions {
  void declare(Command& command) {
    command.add("FORMULA", &formula, R"(As in NumPy. A tensor is a["name"], or with one file its bare name)")
        .required();
    command.takes_formula = true;
    command.add("PATH", &paths, "The files a, b, c and so on").required();
    command.add("--stored", &stored, "Scaled and packed weights as their codes and scales");
    declare_saving(command);
    std::ranges::find(command.options, "-o,--output", &Option::name)->is_required = false;
    declare_device(command);
    declare_json(command);
  }

  std::string formula;
  std::vector<std::string> paths;
};

// Gives each element to `leaf`, and the results along each axis to `group`. With `elides`, only both ends of a long
// axis are read.
template <class Result, class Leaf, class Group>
Result nested_values(const Tensor& tensor, bool elides, const Leaf& leaf, const Group& group) {
  const Layout& layout = tensor.layout;
  if (layout.rank() == 0) return leaf(read_element(tensor, {}));
  const bool is_long = elides && layout.shape.front() > 2 * kPrintedAtEachEnd;
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < layout.shape.front(); ++i) {
    if (is_long && i == kPrintedAtEachEnd) i = layout.shape.front() - kPrintedAtEachEnd;
    offsets.push_back(layout.offset + i * layout.strides.front());
  }
  std::vector<Result> items;
  if (layout.rank() == 1) {
    for (const Element element : read_elements(tensor, offsets)) items.push_back(leaf(element));
    return group(std::move(items), 1, is_long);
  }
  items.reserve(offsets.size());
  for (const int64_t offset : offsets) {
    const Layout slice{
        {layout.shape.begin() + 1, layout.shape.end()}, {layout.strides.begin() + 1, layout.strides.end()}, offset};
    items.push_back(nested_values<Result>(tensor.with_layout(slice), elides, leaf, group));
  }
  return group(std::move(items), layout.rank(), is_long);
}

std::string as_text(const Tensor& tensor) {
  const bool elides = tensor.layout.count() > kMostPrinted || tensor.layout.count() == 0;
  size_t width = 0;
  const auto print_all = [&] {
    return nested_values<std::string>(
        tensor, elides,
        [&](Element element) {
          const std::string text = to_text(element);
          width = std::max(width, text.size());
          return std::string(tensor.layout.rank() > 1 ? width - text.size() : 0, ' ') + text;
        },
        [&](std::vector<std::string> items, int rank, bool is_long) {
          if (is_long) items.insert(items.begin() + kPrintedAtEachEnd, "...");
          const std::string gap =
              rank == 1 ? " " : std::string(rank - 1, '\n') + std::string(tensor.layout.rank() - rank + 1, ' ');
          return fmt("[{}]", join(items, "," + gap));
        });
  };
  if (tensor.layout.rank() > 1) print_all();  // Finds the width.
  return print_all();
}

Json as_json(const Tensor& tensor) {
  const auto number = [](Element element) {
    if (is_complex(element.dtype) || !std::isfinite(element.value())) return Json(to_text(element));
    return element.dtype == DType::boolean ? Json(element.bits != 0) : exact_number(element);
  };
  return nested_values<Json>(tensor, false, number,
                             [](std::vector<Json> items, int, bool) { return Json(std::move(items)); });
}

void run_eval(const EvalArguments& arguments) {
  const std::vector<TensorFile> files = open_operands(arguments.paths, arguments);
  FileScope scope;
  scope.reads_as_stored = arguments.stored;
  std::vector<const TensorFile*> all;
  for (const TensorFile& file : files) {
    scope.add(file_letter(all.size()), file);
    all.push_back(&file);
  }
  if (files.size() == 1) scope.set_home("a");
  const Derived derived = derive(trimmed(arguments.formula), scope);
  const LazyTensor& result = derived.tensor;
  result.storage->check_whole();
  for (const TensorFile& file : files) announce_fetching(file, result.storage->input_bytes());
  Json report{{"name", "result"},
              {"formula", derived.formula},
              {"dtype", dtype_name(result.dtype)},
              {"shape", result.layout.shape}};
  if (!arguments.output.empty()) {
    check_spares_operands(files, arguments);
    const bool is_plain = result.layout.is_dense(Order::row_major);
    save_output({"result", {{"result", is_plain ? result : lazy_dense_copy(result, Order::row_major)}}}, arguments,
                arguments, Dialect::ours);
    if (!arguments.dtype.empty()) report["dtype"] = arguments.dtype;
    return arguments.json ? print_json(report, all) : void();
  }
  if (!arguments.dtype.empty())
    fail("--dtype is for saving; to print another type, end the formula with .astype({})", printable(arguments.dtype));
  Shape places = result.layout.shape;
  std::ranges::replace(places, 0, 1);
  if (arguments.json && element_count(places) > kMostInJson)
    fail("the result is {}, and --json prints {} values at most; save it with -o", shape_text(result.layout.shape),
         with_commas(kMostInJson));
  for (int64_t& size : places) size = std::min(size, 2 * kPrintedAtEachEnd);
  if (element_count(places) > kMostInJson) fail("the result has too many axes to print; save it with -o");
  TensorCache cache = single_pass_cache(arguments);
  const bool is_part = result.byte_reach().length() < result.storage->bytes();
  const TensorCache::Use use = is_part ? TensorCache::Use::in_part : TensorCache::Use::repeatedly;
  std::string text;
  with_progress("Computing", [&] {
    if (arguments.json) report["values"] = as_json(on_device(cache.open(result, use), Device::cpu));
    if (!arguments.json) text = as_text(cache.open(result, use));
  });
  if (arguments.json) return print_json(report, all);
  print(text + "\n");
  if (result.layout.count() > kMostPrinted)
    print_message(
        fmt("{} {}, shortened; -o saves all of it", dtype_name(result.dtype), shape_text(result.layout.shape)));
}

}  // namespace

Command eval_command() {
  return command_of({"eval",
                     "Print or save the result of a formula",
                     {{"The length of each row", "'norm(wpe.weight, axis=1)' model.safetensors"},
                      {"What fine-tuning changed",
                       R"('b["wpe.weight"] - a["wpe.weight"]' model.safetensors tuned.safetensors -o change.npy)"}}},
                    run_eval);
}

}  // namespace tensorloupe::app
