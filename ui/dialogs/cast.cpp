#include "core/compute/memory.h"
#include "core/document/latest.h"
#include "core/store/rebuilds.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/tensor_form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class CastDialog final : public RebuildForm {
 public:
  explicit CastDialog(Session& session) : RebuildForm(session, "Cast", "Cast"), misfits_(session.relaxed) {}

 private:
  DType dtype() const { return dtype_.value_or(tensor().dtype); }

  void draw_fields(Session& session) override {
    dtype_dropdown(dtype_, nullptr, WithBlockTypes::yes);
    if (is_block_type(dtype())) return;  // Nothing is out of range without being an error.
    misfits_.request(dtype(), [&cache = session.cache, lazy = tensor(), to = dtype()] {
      return count_misfits(cache.open(lazy), to);
    });
    misfits_.poll(session.frame.deadline);
    session.frame.busy = session.frame.busy || misfits_.is_busy();
  }

  Outcome outcome() const override {
    const int64_t misfits = misfits_.is_current() && !is_block_type(dtype()) ? *misfits_.result() : 0;
    return {converted(tensor(), dtype()), fmt("Cast to {}", dtype_name(dtype())),
            misfits > 0 ? fmt("{} will not fit {}.", counted(misfits, "value"), dtype_name(dtype())) : ""};
  }

  std::optional<DType> dtype_ = tensor().dtype == DType::f32 ? DType::f16 : DType::f32;
  Latest<DType, int64_t> misfits_;
};

}  // namespace

std::unique_ptr<Dialog> make_cast_dialog(Session& session) { return std::make_unique<CastDialog>(session); }

}  // namespace tensorloupe::ui
