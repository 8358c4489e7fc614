#pragma once

#include "app/arguments.h"
#include "core/picture/still.h"
#include "core/store/tensor_cache.h"

// From PATH, --tensor and --view to tensors.
namespace tensorloupe::app {

// Prints the file's notes.
TensorFile open_input(const std::string& path);
View chosen_view(const Arguments& arguments, const NamedTensor& named);
// Only the chosen tensors, each through the view.
TensorFile narrowed(TensorFile file, const Arguments& arguments);

// A subcommand passes over each tensor once, so nothing is worth keeping.
TensorCache single_pass_cache(const Arguments& arguments);

StillRequest still_request(const NamedTensor& named, const Arguments& arguments, TensorCache& cache);

}  // namespace tensorloupe::app
