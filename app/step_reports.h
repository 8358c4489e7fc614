#pragma once

#include "core/analysis/timeline.h"
#include "core/formats/json/fields.h"

namespace tensorloupe::app {

// As `timeline` and `watch` print one checkpoint.
Json step_json(const Step& step);

}  // namespace tensorloupe::app
