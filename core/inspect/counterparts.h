#pragma once

#include "core/inspect/comparison.h"
#include "core/inspect/quant_preview.h"
#include "core/viewing/activity.h"

namespace tensorloupe {

class LivePrograms;
class TrainingRun;

// What a tensor is set against, for the job at hand. `run` and `live` may be null.
std::optional<Counterpart> counterpart_for(Activity activity, const TensorHandle& tensor, const Comparison& comparison,
                                           QuantPreview& quantizing, const TrainingRun* run,
                                           const LivePrograms* live = nullptr);

}  // namespace tensorloupe
