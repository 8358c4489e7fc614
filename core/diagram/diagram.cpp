#include "core/diagram/diagram.h"

#include <array>

#include "core/base/text.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

void draw_topic(Sheet& sheet, const Rect& area) {
  constexpr std::array kPainters{draw_addresses, draw_bits,   draw_access, draw_bandwidth,
                                 draw_byte_maps, draw_signal, draw_cute};
  const Topic topic = sheet.scene.choices.topic;
  const Shape& shape = sheet.scene.model->shape();
  if (area.width() < 280 || area.height() < 150) {
    sheet.state("empty", sheet.bounds(), "The diagram needs more room.", sheet.label(14, 0.5F));
  } else if (topic != Topic::map && topic != Topic::signal && topic != Topic::cute && element_count(shape) == 0) {
    sheet.state("empty", area, fmt("Shape {} has no elements.", shape_text(shape)), sheet.label(14, 0.5F));
  } else {
    kPainters.at(static_cast<size_t>(topic))(sheet, area);
    if (sheet.scene.is_stale) {
      sheet.fill(sheet.bounds(), Paint(sheet.ink.background, 0.75F), 6);
      sheet.targets.clear();
    }
  }
}

std::string slide_title(const Scene& scene) {
  if (scene.choices.topic == Topic::cute) return scene.cute ? scene.cute->layout.text() : "";
  if (const KernelStudy* kernel = scene.kernel.get(); kernel != nullptr && scene.choices.is_typed)
    return fmt("{}:  {},  a block of {},  warp {}", kernel->site, info(kernel->dtype).name,
               shape_text(kernel->typed.block), kernel->typed.warp);
  const Addressing& addressing = scene.model->addressing();
  return fmt(
      "{}{}:  {} {},  {}", scene.name, scene.model->laid_out().view.text(), info(scene.model->dtype()).name,
      shape_text(addressing.shape()),
      addressing.map() ? addressing.map()->name() : fmt("strides ({})", join(addressing.layout().strides, ", ")));
}

Sheet draw_slide(const Scene& scene, float width, float height) {
  Sheet sheet(scene, Ink::on_paper(), width, height);
  Rect area = sheet.bounds().inset(20);
  if (scene.choices.topic != Topic::signal)
    sheet.state("title", area.cut_top(26), slide_title(scene), sheet.strong(20));
  area.cut_top(6);
  draw_topic(sheet, area);
  return sheet;
}

}  // namespace

Sheet draw_diagram(const Scene& scene, const Ink& ink, float width, float height) {
  Sheet sheet(scene, ink, width, height);
  draw_topic(sheet, sheet.bounds().inset(12));
  return sheet;
}

void export_diagram(Scene scene, TensorCache& cache, PixelSize size, const std::filesystem::path& path) {
  check_drawing_path(path);
  const auto across = static_cast<float>(size.width);
  const auto down = static_cast<float>(size.height);
  // Whatever the pixels, the type is as large as a slide needs.
  const float scale = std::min(across / 960, down / 540);
  scene.progress = 1;
  scene.is_slide = true;
  scene.hovered = {};
  if (scene.choices.topic == Topic::signal) {
    scene.signals = std::make_shared<const std::vector<SignalCurve>>(
        signal_curves(scene.choices.stack, scene.choices.compares_initializers));
  }
  if (!scene.coloring && scene.choices.tint == Tint::value && element_count(scene.model->shape()) > 0) {
    const LaidOutTensor& laid_out = scene.model->laid_out();
    const DisplaySettings display{.dark_background = false};
    const Spread spread =
        Spread::of_elements(cache.open(apply_view(laid_out.whole, laid_out.view)), display.range.tail());
    scene.coloring = choose_coloring(display, spread, spread, 0);
  }
  Point room{across / scale, down / scale};
  // An SVG can be magnified, so it grows until every cell has its label.
  if (scene.choices.topic == Topic::cute && scene.cute && lower_case(path.extension().string()) == ".svg") {
    const Point wanted = room_for_cute(*scene.cute).value_or(Point());
    room = {std::max(room.x, wanted.x + 40), std::max(room.y, wanted.y + 72)};
  }
  scene.readings = std::make_shared<const Readings>(cache, draw_slide(scene, room.x, room.y).wishes());
  save_drawing(draw_slide(scene, room.x, room.y), scale, path);
}

}  // namespace tensorloupe
