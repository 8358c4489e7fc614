#pragma once

#include <string>

#include "core/live/live_source.h"
#include "ui/session.h"

namespace tensorloupe::ui {

// Null unless the current document comes from a program.
const LiveSource* current_source(const Session& session);
// Such as "train.py, step 1,200".
std::string live_status(const Session& session, const LiveSource& source);

}  // namespace tensorloupe::ui
