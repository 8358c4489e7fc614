#include <nlohmann/json.hpp>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/diagram/diagram.h"
#include "core/formats/json/fields.h"
#include "core/store/edits.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::app {
namespace {

struct LayoutArguments : InputOptions, ReportOptions {
  void declare(Command& command) {
    command.add("PATH", &path, "A file to take the tensor from, in place of --shape");
    command.add("--shape", &shape, "Such as 32x32");
    command.add("--dtype", &dtype, "With --shape (default f32)").such_as(dtype_names());
    command.add("--layout", &scheme, list_names(all_layout_schemes())).such_as(names_in(all_layout_schemes()));
    command.add("--tile", &tile, "Of the tiled layout (default 4x4)");
    command.add("--pitch", &pitch, "Elements from one row, or column, to the next");
    command.add("--strides", &strides, "In elements, such as 32,1");
    command.add("--offset", &offset, "The address of the first element, in elements");
    command.add("--warp", &warp, "row (along the last axis; the default), column or tile");
    command.add("--at", &at, "The index where the warp begins, which a diagram marks");
    command.add("--measure", &measures, "Run the pattern, and print its bandwidth beside the model's");
    declare_json(command);
    command.group = "Diagram";
    command.add("-o,--output", &output, "A .png or .svg file").naming(Option::Names::files);
    command.add("--size", &size, "WIDTHxHEIGHT (default 1920x1080)");
    command.add("--topic", &topic, "addresses, bits or access");
    command.add("--color", &tint, list_names(kTints));
    command.add("--path", &shows_path, "Join the cells in the order of their addresses");
    command.group.clear();
    declare_choice(command);
  }

  std::string shape, dtype, scheme, tile, strides, at, output, size;
  std::optional<int64_t> pitch, offset;
  std::string warp = "row";
  bool measures = false;
  std::string topic = "addresses";
  std::string tint = "row";
  bool shows_path = false;
};

// Nothing is allocated unless a diagram needs the values.
NamedTensor chosen_tensor(const LayoutArguments& arguments) {
  if (arguments.path.empty() == arguments.shape.empty()) fail("give either --shape or a PATH");
  if (arguments.path.empty()) {
    const DType dtype = arguments.dtype.empty() ? DType::f32 : parse_dtype(arguments.dtype);
    Pcg32 unused(0);
    return {"a", new_tensor(dtype, parse_shape(arguments.shape), Order::row_major, Init::arange, unused)};
  }
  if (!arguments.dtype.empty()) fail("--dtype goes with --shape; --as-dtype reads a file's bytes as another type");
  const TensorFile file = open_input(arguments.path, arguments, Decode::no);
  const std::vector<size_t> chosen = choose_tensors(file, arguments.tensors);
  if (chosen.size() != 1) fail("choose one tensor with --tensor, not {}", chosen.size());
  return file.tensors[chosen.front()];
}

LaidOutTensor chosen_layout(const NamedTensor& named, const LayoutArguments& arguments) {
  LaidOutTensor laid_out = LaidOutTensor::of(named.tensor);
  if (!arguments.tile.empty() && arguments.scheme != "tiled") fail("--tile goes with --layout tiled");
  if (!arguments.scheme.empty()) {
    laid_out = with_scheme(laid_out, row_named(all_layout_schemes(), arguments.scheme, "layout").scheme,
                           arguments.tile.empty() ? IndexMap::usual_tile() : parse_shape(arguments.tile));
  }
  if (arguments.pitch) {
    if (laid_out.map || arguments.scheme == "nhwc") fail("--pitch goes with a row- or column-major layout");
    laid_out = with_pitch(laid_out, *arguments.pitch,
                          arguments.scheme == "col" ? std::optional(Order::column_major) : std::nullopt);
  }
  if (!arguments.strides.empty() || arguments.offset) {
    if (!arguments.strides.empty() && (arguments.pitch || !arguments.scheme.empty()))
      fail("--strides leaves no room for --layout or --pitch");
    Layout layout = laid_out.whole.layout;
    if (!arguments.strides.empty())
      layout.strides = parse_sizes(arguments.strides, "a list of strides; write it like 32,1");
    layout.offset = arguments.offset.value_or(layout.offset);
    if (arguments.path.empty() && !laid_out.map) {
      // The buffer is as long as it must be.
      Pcg32 unused(0);
      const int64_t slots =
          std::max({reach_of(layout).end, slots_in(laid_out.whole) * (arguments.pitch ? 1 : 0), int64_t{0}});
      const int64_t unit = is_block_type(named.tensor.dtype) ? block_type(named.tensor.dtype).elements : 1;
      laid_out = LaidOutTensor::of(
          new_tensor(named.tensor.dtype, {divide_up(slots, unit) * unit}, Order::row_major, Init::arange, unused));
    }
    laid_out = restrided(laid_out, layout);
  }
  laid_out.view = chosen_view(arguments.view, {named.name, laid_out.whole});
  return laid_out;
}

Json figures_of(const Scene& scene, const AccessCost& cost) {
  const MemoryModel& model = *scene.model;
  const Layout& layout = model.addressing().layout();
  const bool has_strides = !model.addressing().map();
  std::vector<int64_t> addresses;
  addresses.reserve(cost.threads.size());
  for (const AccessCost::Thread& thread : cost.threads) addresses.push_back(thread.slot);
  return {{"dtype", info(model.dtype()).name},
          {"shape", layout.shape},
          {"strides", has_strides ? Json(layout.strides) : Json()},
          {"offset", has_strides ? Json(layout.offset) : Json()},
          {"copies", model.copied_from() != nullptr},
          {"addresses", addresses},
          {"sectors", cost.sectors.size()},
          {"lines", cost.lines.size()},
          {"used_share", cost.used_share()},
          {"bank_ways", cost.bank_ways}};
}

void print_figures(const Scene& scene, const AccessCost& cost) {
  const MemoryModel& model = *scene.model;
  const Addressing& addressing = model.addressing();
  std::vector<std::vector<std::string>> rows{
      {"tensor", fmt("{} {}", info(model.dtype()).name, shape_text(model.shape()))},
      addressing.map() ? std::vector<std::string>{"layout", addressing.map()->name()}
                       : std::vector<std::string>{"strides", fmt("({})", join(addressing.layout().strides, ", "))},
      {"address", addressing.formula(std::nullopt)}};
  if (model.copied_from()) rows.push_back({"a copy", model.reason_for_copy()});
  rows.push_back(
      {"warp", fmt("{} along a {}", counted(std::ssize(cost.threads), "thread"), info(scene.choices.warp).name)});
  rows.push_back({"sectors", fmt("{}, of 32 bytes each", cost.sectors.size())});
  rows.push_back({"lines", fmt("{}, of 128 bytes each", cost.lines.size())});
  rows.push_back({"used", fmt("{}% ({} of {} bytes)", short_real(100 * cost.used_share(), 3), cost.used_bytes,
                              cost.fetched_bytes())});
  rows.push_back({"banks", fmt("{}-way: {}", cost.bank_ways, cost.bank_verdict())});
  if (const Bandwidths* result = scene.bandwidths.get()) {
    const Bandwidths::Pattern& pattern = result->patterns.front();
    rows.push_back({"hardware", fmt("{}, through {}", result->hardware, short_bytes(result->buffer_bytes))});
    rows.push_back({"peak", short_real(result->peak / 1e9) + " GB/s"});
    rows.push_back({"model", short_real(pattern.modelled / 1e9) + " GB/s"});
    rows.push_back({"measured", short_real(pattern.measured / 1e9) + " GB/s"});
    if (pattern.shared_slowdown)
      rows.push_back({"shared", short_real(*pattern.shared_slowdown, 3) + "× the time without a conflict"});
  }
  for (const std::vector<std::string>& row : rows) print(fmt("{:<9} {}\n", row.front(), row.back()));
}

Json measured_json(const Bandwidths& result) {
  const Bandwidths::Pattern& pattern = result.patterns.front();
  return {{"hardware", result.hardware},
          {"peak", result.peak},
          {"model", pattern.modelled},
          {"measured", pattern.measured},
          {"shared_slowdown", pattern.shared_slowdown ? Json(*pattern.shared_slowdown) : Json()}};
}

void run_layout(const LayoutArguments& arguments) {
  if (arguments.device == "cuda") arguments.chosen_device();
  if (!arguments.output.empty()) check_drawing_path(arguments.output);
  const NamedTensor named = chosen_tensor(arguments);
  Scene scene{.model = std::make_shared<const MemoryModel>(chosen_layout(named, arguments)),
              .choices = {.topic = row_named(std::span(kTopics).first(3), arguments.topic, "topic").choice,
                          .tint = row_named(kTints, arguments.tint, "colour").choice,
                          .shows_path = arguments.shows_path,
                          .warp = row_named(all_warp_shapes(), arguments.warp, "warp").shape},
              .name = named.name};
  const int rank = scene.model->addressing().layout().rank();
  scene.axes = {std::max(rank - 2, -1), rank - 1};
  scene.anchor = Index(rank);
  if (!arguments.at.empty()) {
    scene.anchor = parse_sizes(arguments.at, "an index; write it like 1,2");
    check_index(scene.anchor, scene.model->shape());
    scene.selection = Selection{scene.anchor, scene.anchor};
  }
  const AccessCost cost = access_cost(scene.model->addressing(), scene.model->dtype(), scene.warp(scene.choices.warp));
  if (arguments.measures) {
    with_progress("Measuring", [&] {
      scene.bandwidths = std::make_shared<const Bandwidths>(
          measure_bandwidths(arguments.chosen_device(), scene.model->dtype(), {&cost, 1}));
    });
  }
  if (!arguments.output.empty()) {
    TensorCache cache(arguments.chosen_device());
    const PixelSize size = PixelSize::parse(arguments.size.empty() ? "1920x1080" : arguments.size);
    write_output(arguments.path, arguments.output, [&] { export_diagram(scene, cache, size, arguments.output); });
  }
  if (!arguments.json) return print_figures(scene, cost);
  Json report = figures_of(scene, cost);
  if (scene.bandwidths) report["bandwidth"] = measured_json(*scene.bandwidths);
  print(dump_json(report) + "\n");
}

}  // namespace

Command layout_command() {
  return command_of({"layout",
                     "Say what one warp's read of a layout costs, or draw the layout",
                     {{"What reading down a column costs", "--shape 32x32 --view .T"},
                      {"A slide", "--shape 8x8 --layout morton --path -o morton.svg"}}},
                    run_layout);
}

}  // namespace tensorloupe::app
