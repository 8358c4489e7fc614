#pragma once

#include "ui/state/session.h"

namespace tensorloupe::ui {

// The two axes on screen.
void transpose_view(Session& session);
void flip_view(Session& session, bool rows);
void slice_to_selection(Session& session);
void select_shown(Session& session);

enum class Destination : uint8_t { least, greatest, next_nan, next_infinity };
void go_to(Session& session, Destination destination);
void go_to_next_note(Session& session);
void zoom_to_values(Session& session);
// Through the tensors that pass the filter.
void step_tensor(Session& session, int direction);
// Through the slices in index order, unless they are tiled.
void step_scrub(Session& session, int direction);
// Between a quantized weight as stored and as decoded.
void show_counterpart(Session& session);

}  // namespace tensorloupe::ui
