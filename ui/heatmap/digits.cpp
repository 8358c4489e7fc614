#include "ui/heatmap/digits.h"

#include <algorithm>

#include "core/compute/memory.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void CellDigits::draw(Stage& stage, const Canvas& canvas, const LazyTensor& tensor, const Coloring& coloring) {
  const ImVec2 cell = canvas.cell_size();
  const Font font = cell.x >= dp(96) && cell.y >= dp(20) ? Font::number : Font::small_number;

  const Kind kind = info(tensor.dtype).encoding.kind;
  const auto characters = static_cast<size_t>(std::max(0.0F, cell.x - dp(6)) / text_size("0", font).x);
  if (cell.y < dp(14) || characters < (kind == Kind::floating || kind == Kind::complex ? 5 : 2)) {
    values_.reset();
    return;
  }
  const Key key{tensor, stage.viewer.plane(), canvas.camera.y().visible_bins(0), canvas.camera.x().visible_bins(0),
                characters};
  values_.request(key, [&cache = stage.cache, key] {
    std::vector<Label> labels;
    std::vector<int64_t> offsets;
    for (int64_t row = key.rows.first; row < key.rows.end; ++row) {
      for (int64_t column = key.columns.first; column < key.columns.end; ++column) {
        labels.push_back({{row, column}});
        offsets.push_back(key.tensor.layout.offset_of(key.plane.index_at({row, column})));
      }
    }
    const std::vector<Element> elements = read_elements(cache.open(key.tensor, TensorCache::Use::once), offsets);
    for (size_t i = 0; i < labels.size(); ++i)
      labels[i] = {labels[i].point, elements[i].value(), fitted_text(elements[i], key.characters)};
    return labels;
  });
  values_.poll(stage.frame.deadline);
  stage.frame.busy = stage.frame.busy || values_.is_busy();
  if (values_.result() == nullptr) return;

  const bool magnitudes = stage.viewer.display().summary == Summary::rms;
  for (const Label& label : *values_.result()) {
    const bool on_light =
        coloring.color(magnitudes && std::isfinite(label.value) ? std::abs(label.value) : label.value).is_light();
    draw_text(canvas.corner_of(label.point) + cell / 2, {0.5F, 0.5F}, label.text,
              on_light ? IM_COL32(0, 0, 0, 225) : IM_COL32(255, 255, 255, 225), font);
  }
  if (!values_.result()->empty()) log_text("first digits", values_.result()->front().text);
}

}  // namespace tensorloupe::ui
