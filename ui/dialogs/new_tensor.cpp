#include <array>

#include "core/compute/backend.h"
#include "core/store/edits.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

class NewTensorDialog final : public Form {
 public:
  NewTensorDialog() : Form("New tensor", 420) {}

  void draw(Session& session) override {
    field_label("Shape");
    focus_next();
    text_field("Shape", shape_, "64x32", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("Sizes from the outermost axis in, such as 64x3x7x7.");
    dtype_dropdown(dtype_, nullptr);
    field_label("Layout");
    segmented("Layout",
              std::array{Option{"Row-major", "The last index runs along memory."},
                         Option{"Column-major", "The first index runs along memory."}},
              order_);
    draw_init_controls(session.init);
    draw_buttons("Create", [&] {
      const Shape shape = parse_shape(shape_);
      Pcg32 generator(session.init.seed);
      const LazyTensor tensor = new_tensor(dtype_.value_or(DType::f32), shape, static_cast<Order>(order_),
                                           session.init.initializer, generator);
      const int64_t room = std::max(cpu_backend().memory_bytes(), backend_for(session.cache.device()).memory_bytes());
      if (tensor.storage->bytes() > room)
        fail("That takes {}; there is room for {}.", short_bytes(tensor.storage->bytes()), short_bytes(room));
      session.workspace.add({"new", {{"tensor", tensor}}}, {}, "Untitled " + shape_text(shape));
      return true;
    });
  }

 private:
  std::string shape_ = "64x32";
  std::optional<DType> dtype_ = DType::f32;
  int order_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_new_tensor_dialog() { return std::make_unique<NewTensorDialog>(); }

}  // namespace tensorloupe::ui
