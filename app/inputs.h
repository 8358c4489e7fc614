#pragma once

#include "app/arguments.h"
#include "core/picture/still.h"
#include "core/store/tensor_cache.h"

// Between the command line's paths and tensors.
namespace tensorloupe::app {

// Prints the file's notes.
TensorFile open_input(const std::string& path, const Arguments& arguments);
View chosen_view(const std::string& expression, const NamedTensor& named);
// For a command that is to cover the whole file.
void check_all_listed(const TensorFile& file, const std::string& path);
// Only the chosen tensors, each through the view.
TensorFile narrowed(TensorFile file, const Arguments& arguments);
// Both of those, for a command that reads every chosen tensor: it fails before the work, if any is missing or cut.
TensorFile open_for_values(const Arguments& arguments);

// A subcommand passes over each tensor once, so nothing is worth keeping.
TensorCache single_pass_cache(const Arguments& arguments);

void take_versions(TensorFile& file, const StorageVersions& versions);
// To --output. Prints notes on what did not survive.
void save_output(const TensorFile& file, const Arguments& arguments, Dialect default_dialect);

StillRequest still_request(const NamedTensor& named, const Arguments& arguments, TensorCache& cache);

}  // namespace tensorloupe::app
