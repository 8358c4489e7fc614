#include "ui/kit/widgets.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

class LayoutPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const TensorState& state = session.viewer.tensor().state();
    const Layout& layout = state.shown.layout;
    const ImU32 color = colors().text;
    fact("Shape", fmt("({})", join(layout.shape, ", ")), color);
    fact("Strides", fmt("({})", join(layout.strides, ", ")), color);
    fact("Offset", with_commas(layout.offset), color);
    fact("Order",
         layout.is_dense(Order::row_major)      ? "row-major"
         : layout.is_dense(Order::column_major) ? "column-major"
                                                : "strided",
         color);
    fact("Memory", state.shown.storage == state.whole.storage ? "the tensor's own" : "a copy", color);
    fact("Size", short_bytes(state.shown.file_bytes()), color);
  }
};

}  // namespace

std::unique_ptr<Panel> make_layout_panel() { return std::make_unique<LayoutPanel>(); }

}  // namespace tensorloupe::ui
