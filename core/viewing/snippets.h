#pragma once
// What is being looked at, as text to paste elsewhere.

#include <string>

#include "core/viewing/viewer.h"

namespace tensorloupe {

// For a POSIX shell. Fails for a tensor that no file holds as it is shown.
std::string command_to_reopen(const Viewer& viewer);
// The selection, or else the view. From a file, that is a few lines which load it; otherwise just the slice.
std::string python_for_slice(const Viewer& viewer);

}  // namespace tensorloupe
