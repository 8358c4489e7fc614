#include "ui/features/look/look.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class LayoutPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const TensorHandle& tensor = session.viewer().tensor();
    const TensorState& state = tensor.state();
    const Layout& layout = state.shown.layout;
    const ImU32 color = colors().text;
    fact("Shape", fmt("({})", join(layout.shape, ", ")), color);
    if (tensor.document->file().gguf)
      fact("GGUF ne", fmt("[{}]", join(Shape(layout.shape.rbegin(), layout.shape.rend()), ", ")), color);
    fact("Strides", fmt("({})", join(layout.strides, ", ")), color);
    fact("Offset", with_commas(layout.offset), color);
    const std::optional<int64_t> pitch = pitch_of(layout);
    const Order order = layout.nearest_order();
    fact("Order",
         !pitch && !layout.is_dense(order) ? "strided"
         : order == Order::row_major       ? "row-major"
                                           : "column-major",
         color);
    if (pitch && !is_block_type(state.shown.dtype))
      fact("Pitch", fmt("{} ({})", with_commas(*pitch), counted(*pitch * element_size(state.shown.dtype), "byte")),
           color);
    const bool is_shared = tensor.document->sharing_memory(tensor.index()).size() > 1;
    fact("Memory",
         state.shown.storage != state.whole.storage ? "a copy"
         : is_shared                                ? "shared"
                                                    : "the tensor's own",
         color);
    fact("Size", short_bytes(state.shown.file_bytes()), color);
  }
};

}  // namespace

std::unique_ptr<Panel> make_layout_panel() { return std::make_unique<LayoutPanel>(); }

}  // namespace tensorloupe::ui
