#include <nlohmann/json.hpp>

#include "app/commands/commands.h"
#include "app/commands/layout/arguments.h"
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

// Nothing is allocated unless a diagram needs the values.
NamedTensor chosen_tensor(const LayoutArguments& arguments) {
  const bool needs_one = !arguments.index && !arguments.cute;
  if (arguments.path.empty() == arguments.shape.empty() && (needs_one || !arguments.path.empty()))
    fail("give either --shape or a PATH{}", arguments.path.empty() ? ", or else --index or --cute" : "");
  if (arguments.path.empty()) {
    Pcg32 unused(0);
    const Shape shape =
        arguments.shape.empty() ? Shape{unit_of(arguments.chosen_dtype()).elements} : parse_shape(arguments.shape);
    return {"a", new_tensor(arguments.chosen_dtype(), shape, Order::row_major, Init::arange, unused)};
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

LayoutReport report_warp(const LayoutArguments& arguments, Scene& scene) {
  if (!arguments.warp.empty()) scene.choices.warp = row_named(all_warp_shapes(), arguments.warp, "warp").shape;
  const MemoryModel& model = *scene.model;
  const Addressing& addressing = model.addressing();
  const Layout& layout = addressing.layout();
  if (!arguments.at.empty()) {
    scene.anchor = parse_sizes(arguments.at, "an index; write it like 1,2");
    check_index(scene.anchor, model.shape());
    scene.selection = Selection{scene.anchor, scene.anchor};
  }
  const AccessCost cost = scene.cost().value();
  const bool has_strides = !addressing.map();
  LayoutReport report;
  report.json = {{"dtype", info(model.dtype()).name},
                 {"shape", layout.shape},
                 {"strides", has_strides ? Json(layout.strides) : Json()},
                 {"offset", has_strides ? Json(layout.offset) : Json()},
                 {"copies", model.copied_from() != nullptr}};
  report.rows = {{"tensor", fmt("{} {}", info(model.dtype()).name, shape_text(model.shape()))},
                 {has_strides ? "strides" : "layout",
                  has_strides ? fmt("({})", join(layout.strides, ", ")) : addressing.map()->name()},
                 {"address", addressing.formula(std::nullopt)}};
  if (model.copied_from()) report.rows.emplace_back("a copy", model.reason_for_copy());
  report.rows.emplace_back(
      "warp", fmt("{} along a {}", counted(std::ssize(cost.threads), "thread"), info(scene.choices.warp).name));
  report.add_cost(cost);
  if (arguments.finds_swizzle) {
    if (is_block_type(model.dtype()))
      fail("the elements of {} share blocks, so they cannot be swizzled", info(model.dtype()).name);
    LoadSet set{model.dtype(), 1, {{}}};
    for (const AccessCost::Thread& thread : cost.threads) set.loads.front().push_back({thread.lane, thread.slot});
    report.add_swizzle(find_swizzle({&set, 1}, model.slots()));
  }
  return report;
}

void add_bandwidth(LayoutReport& report, const Bandwidths& result) {
  const Bandwidths::Pattern& pattern = result.patterns.front();
  report.json["bandwidth"] = {{"hardware", result.hardware},
                              {"peak", result.peak},
                              {"model", pattern.modelled},
                              {"measured", pattern.measured},
                              {"shared_slowdown", pattern.shared_slowdown ? Json(*pattern.shared_slowdown) : Json()}};
  report.rows.emplace_back("hardware", fmt("{}, through {}", result.hardware, short_bytes(result.buffer_bytes)));
  report.rows.emplace_back("peak", short_real(result.peak / 1e9) + " GB/s");
  report.rows.emplace_back("model", short_real(pattern.modelled / 1e9) + " GB/s");
  report.rows.emplace_back("measured", short_real(pattern.measured / 1e9) + " GB/s");
  report.rows.emplace_back("shared", pattern.shared_slowdown
                                         ? short_real(*pattern.shared_slowdown, 3) + "× the time of one wavefront"
                                         : "not timed, since a CPU has no shared memory");
}

void check_combination(const LayoutArguments& a) {
  if (!a.index && (!a.block.empty() || !a.constants.empty() || !a.iterations.empty() || a.site))
    fail("--block, --define, --iteration and --access go with --index");
  if (!a.index && !a.cute && (a.vector || !a.swizzle.empty())) fail("--vector and --swizzle go with --index or --cute");
  if (a.shows_banks && !a.cute) fail("--banks goes with --cute");
  const bool has_tensor = !a.path.empty() || !a.shape.empty();
  if (a.cute && (a.index || has_tensor || !a.warp.empty()))
    fail("--cute is the whole layout, and leaves no room for --index, --shape, --warp or a PATH");
  if (a.index && !a.at.empty()) fail("--at goes with a row, a column or a tile; an index says where it begins");
  if ((a.index || a.cute) && !has_tensor &&
      (!a.scheme.empty() || !a.strides.empty() || a.pitch || a.offset || !a.view.empty()))
    fail("--layout, --pitch, --strides, --offset and --view need --shape or a PATH");
}

void run_layout(const LayoutArguments& arguments) {
  check_combination(arguments);
  if (arguments.device == "cuda") arguments.chosen_device();
  if (!arguments.output.empty()) check_drawing_path(arguments.output);
  const NamedTensor named = chosen_tensor(arguments);
  Scene scene{.model = std::make_shared<const MemoryModel>(arguments.cute ? LaidOutTensor::of(named.tensor)
                                                                          : chosen_layout(named, arguments)),
              .choices = {.topic = row_named(std::span(kTopics).first(3), arguments.topic, "topic").choice,
                          .tint = row_named(kTints, arguments.tint, "colour").choice,
                          .shows_path = arguments.shows_path},
              .name = named.name};
  const int rank = scene.model->addressing().layout().rank();
  scene.axes = {std::max(rank - 2, -1), rank - 1};
  scene.anchor = Index(rank);
  LayoutReport report = (arguments.cute    ? report_cute
                         : arguments.index ? report_kernel
                                           : report_warp)(arguments, scene);
  if (arguments.measures) {
    const NamedCost cost{"", scene.cute ? scene.cute->cost : scene.cost().value()};
    const DType dtype = scene.cute     ? scene.cute->typed.dtype
                        : scene.kernel ? scene.kernel->dtype
                                       : scene.model->dtype();
    with_progress("Measuring",
                  [&] { add_bandwidth(report, measure_bandwidths(arguments.chosen_device(), dtype, {&cost, 1})); });
  }
  if (!arguments.output.empty()) {
    TensorCache cache(arguments.chosen_device());
    const PixelSize size = PixelSize::parse(arguments.size.empty() ? "1920x1080" : arguments.size);
    write_output(arguments.path, arguments.output, [&] { export_diagram(scene, cache, size, arguments.output); });
  }
  if (arguments.json) return print(dump_json(report.json) + "\n");
  const ArraySpace space = scene.kernel ? scene.kernel->space : ArraySpace::unknown;
  std::erase_if(report.rows, [&](const auto& row) {
    return space == ArraySpace::shared ? is_one_of(row.first, {"sectors", "lines", "used", "peak", "model", "measured"})
                                       : space == ArraySpace::global && is_one_of(row.first, {"banks", "shared"});
  });
  if (!report.answer.empty()) print(report.answer + "\n\n");
  for (const auto& [name, text] : report.rows) print(fmt("{:<9} {}\n", name, text));
}

}  // namespace

Command layout_command() {
  return command_of({"layout",
                     "Say what a warp's load costs and how to fix it, or draw a layout",
                     {{"What reading down a column costs", "--shape 32x32 --view .T"},
                      {"Your own index, and its cure", "--block 32x8 --index 'tx*32 + ty' --find-swizzle"},
                      {"A CuTe layout", "--cute '(2,(2,2)):(4,(1,2))'"},
                      {"A slide", "--shape 8x8 --layout morton --path -o morton.svg"}}},
                    run_layout);
}

}  // namespace tensorloupe::app
