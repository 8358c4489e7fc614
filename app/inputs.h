#pragma once

#include "app/options.h"
#include "core/picture/still.h"
#include "core/store/tensor_cache.h"

// Between the command line's paths and tensors.
namespace tensorloupe::app {

// Prints the file's notes. `usual` is as for InputOptions::open_options.
TensorFile open_input(const std::string& path, const InputOptions& arguments, Decode usual = Decode::instead_of_parts);
// Before work that may take much from a server: on those tensors, or with no patterns on all.
void announce_fetching(const TensorFile& file, std::span<const std::string> patterns = {});
void announce_fetching(const TensorFile& file, int64_t most_bytes);
View chosen_view(const std::string& expression, const NamedTensor& named);
// For a command that is to cover the whole file.
void check_all_listed(const TensorFile& file, const std::string& path);
// Only the chosen tensors, each through the view.
TensorFile narrowed(TensorFile file, const InputOptions& arguments);
// Both of those, for a command that reads every chosen tensor: it fails before the work, if any is missing or cut.
TensorFile open_for_values(const InputOptions& arguments, Decode usual = Decode::instead_of_parts);
// For a formula, with packed weights and adapters' updates beside their parts.
std::vector<TensorFile> open_operands(std::span<const std::string> paths, const InputOptions& arguments);
// Fails if the output would replace one of them, unless it is forced.
void check_spares_operands(std::span<const TensorFile> files, const SavingOptions& arguments);
// For an edit: codes that have their weight's name are only meant with --stored.
void check_codes_are_meant(const TensorFile& file, const InputOptions& arguments);

// The size of a job, by which `auto` chooses its device.
struct Effort {
  // Nanoseconds for a value on one core.
  static constexpr double kReading = 0.6;
  static constexpr double kChecking = 1;
  static constexpr double kComparing = 2;
  static constexpr double kQuantizing = 20;
  static Effort of(const TensorFile& file, double each_value);

  double core_seconds = 0;
  double bytes = 0;
};

// A subcommand passes over each tensor once, so nothing is worth keeping.
TensorCache::Setup single_pass_setup(const DeviceOptions& arguments, std::optional<Effort> effort = {});
TensorCache single_pass_cache(const DeviceOptions& arguments, std::optional<Effort> effort = {});

// To --output. Prints notes on what did not survive.
void save_output(TensorFile file, const InputOptions& input, const SavingOptions& arguments, Dialect default_dialect);
// Runs `write`, and says so if it replaced a file at `output`.
void write_output(const std::string& input, const std::string& output, const std::function<void()>& write);

StillRequest still_request(const NamedTensor& named, const PictureOptions& arguments, TensorCache& cache);

}  // namespace tensorloupe::app
