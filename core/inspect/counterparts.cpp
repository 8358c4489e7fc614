#include "core/inspect/counterparts.h"

#include "core/live/live_programs.h"
#include "core/live/live_source.h"
#include "core/runs/training_run.h"

namespace tensorloupe {

std::optional<Counterpart> counterpart_for(Activity activity, const TensorHandle& tensor, const Comparison& comparison,
                                           QuantPreview& quantizing, const TrainingRun* run, const LivePrograms* live) {
  if (tensor && activity == Activity::quantizing) return quantizing.counterpart_of(tensor);
  quantizing.rest();
  if (tensor && activity == Activity::comparing) return comparison.counterpart_of(tensor);
  if (const LiveSource* source =
          tensor && live != nullptr && activity == Activity::looking ? live->source_of(tensor.document) : nullptr)
    return source->last_finite_beside(tensor);
  const bool shows_change = tensor && activity == Activity::following_steps && run != nullptr && run->shows_change;
  return shows_change ? run->counterpart_of(tensor) : std::nullopt;
}

}  // namespace tensorloupe
