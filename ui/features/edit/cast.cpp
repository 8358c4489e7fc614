#include "core/compute/memory.h"
#include "core/store/rebuilds.h"
#include "core/tasks/latest.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

struct Losses {
  int64_t misfits = 0;
  int64_t zeroed = 0;
};

class CastDialog final : public RebuildForm {
 public:
  explicit CastDialog(Session& session) : RebuildForm(session, "Cast", "Cast"), misfits_(session.queues.statistics) {}

 private:
  DType dtype() const { return dtype_.value_or(tensor().dtype); }

  void draw_fields(Session& session) override {
    dtype_dropdown(dtype_, nullptr, WithBlockTypes::yes);
    if (is_block_type(dtype())) return;  // Nothing is out of range without being an error.
    misfits_.request(dtype(), [&cache = session.cache, lazy = tensor(), to = dtype()] {
      const Tensor before = cache.open(lazy);
      const int64_t zeros = compute_statistics(cache.open(converted(lazy, to), TensorCache::Use::in_passing)).zeros;
      return Losses{count_misfits(before, to), zeros - compute_statistics(before).zeros};
    });
    misfits_.poll(session.frame.deadline);
    session.frame.busy = session.frame.busy || misfits_.is_busy();
  }

  Edit edit() const override { return edit::Cast{handle().name(), std::string(dtype_name(dtype()))}; }

  std::string warning() const override {
    const Losses losses = misfits_.is_current() && !is_block_type(dtype()) ? *misfits_.result() : Losses();
    std::vector<std::string> warnings;
    if (losses.misfits > 0)
      warnings.push_back(fmt("{} will not fit {}.", counted(losses.misfits, "value"), dtype_name(dtype())));
    if (losses.zeroed > 0) warnings.push_back(fmt("{} will underflow to zero.", counted(losses.zeroed, "value")));
    return join(warnings, " ");
  }

  std::optional<DType> dtype_ = tensor().dtype == DType::f32 ? DType::f16 : DType::f32;
  Latest<DType, Losses> misfits_;
};

}  // namespace

std::unique_ptr<Dialog> make_cast_dialog(Session& session) { return std::make_unique<CastDialog>(session); }

}  // namespace tensorloupe::ui
