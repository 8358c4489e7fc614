#pragma once

#include <string>

#include "core/live/live_programs.h"
#include "core/live/live_source.h"
#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature live_feature();

// Call once the frame is on screen.
void ask_programs(Session& session);
// Null unless the current document comes from a program.
const LiveSource* current_source(const Session& session);
// Such as "train.py, step 1,200".
std::string live_status(const Session& session, const LiveSource& source);

}  // namespace tensorloupe::ui
