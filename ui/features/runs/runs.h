#pragma once

#include "core/runs/training_run.h"
#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature runs_feature();

std::unique_ptr<Panel> make_timeline_panel();

}  // namespace tensorloupe::ui
