#include "ui/heatmap/head_borders.h"

#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void HeadBorders::draw(Stage& stage, const Canvas& canvas) {
  const TensorHandle& tensor = stage.viewer.tensor();
  counts_.request_made_by(tensor.document->lineage(), [&] {
    const TensorFile& file = tensor.document->file();
    return [about = TensorFile{.metadata = file.metadata, .source = file.source}] { return HeadCounts::of(about); };
  });
  counts_.poll(stage.frame.deadline);
  stage.frame.busy = stage.frame.busy || counts_.is_busy();
  caption_.clear();
  if (!counts_.is_current()) return;

  const Shape& shape = tensor.state().whole.layout.shape;
  const int64_t typed = stage.preferences.head_size;
  std::optional<int> axis = head_axis(tensor.name(), shape);
  if (!axis && typed > 0 && !shape.empty()) axis = 0;
  const int64_t size = typed > 0 ? typed : counts_.result()->head_size.value_or(0);
  if (!axis || size == 0) {
    caption_ = !axis ? "No heads: this is not named as an attention weight"
                     : "The file gives no head size; type one under Display";
    return;
  }
  // As if each head were a block of memory along that axis.
  Layout heads{shape, Shape(shape.size()), 0};
  heads.strides[*axis] = 1;
  const std::vector<Layout> chain = stage.viewer.tensor_state().view.resolve(heads);
  caption_ = fmt("{} of {}", counted(shape[*axis] / size, "head"), size);
  if (chain.size() > 1) return;
  log_text(stage.logged("head borders"), std::to_string(draw_borders_of(canvas, stage.viewer, chain.front(), size,
                                                                        {faded(colors().text, 0.7F), dp(1), true})));
}

}  // namespace tensorloupe::ui
