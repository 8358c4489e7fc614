#pragma once

#include "ui/state/session.h"

namespace tensorloupe::ui {

// The memory panel's first line: the topic, and what it can be set to.
void draw_diagram_controls(Session& session);

}  // namespace tensorloupe::ui
