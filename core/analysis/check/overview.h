#pragma once

#include "core/analysis/check/check.h"

namespace tensorloupe {

// Sets a report's sentence and groups from its findings.
void add_overview(const TensorFile& file, CheckReport& report);

}  // namespace tensorloupe
