#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

// How a model's tensors fare from one save to the next.
namespace tensorloupe {

class TensorCache;

struct StepValues {
  std::string name;
  bool is_auxiliary = false;
  double rms = 0;
  double peak = 0;
  int64_t nonfinite = 0;
  std::optional<double> change;  // ‖now - before‖ / ‖before‖, if the step before has finite values to compare.
  bool moved = true;             // False only if it is known to be the same as before.
  bool collapsed = false;        // To zero, or next to it, since the step before.
  std::vector<std::optional<double>> spectral = {};  // Of a matrix, if they were asked for: all_spectrum_figures().
};

struct Step {
  std::filesystem::path path;
  std::vector<StepValues> tensors;
  std::string problem;  // Why it could not be read.
  std::vector<Undecoded> not_decoded;
  int64_t skipped_tensors = 0;
};

// The floating-point tensors that are not masks. `before` may be null.
Step step_of(const std::filesystem::path& path, const TensorFile& now, const TensorFile* before, TensorCache& cache,
             bool with_spectra = false);

// The largest change, and how many tensors did not move, collapsed, are not finite or were left out.
std::string step_summary(const Step& step);

// `before` may be empty. `patterns` are as for choose_tensors.
Step measure_checkpoint(const std::filesystem::path& path, const std::filesystem::path& before,
                        const OpenOptions& options, std::span<const std::string> patterns, TensorCache& cache,
                        bool with_spectra);
// Each is compared with the last one before it that can be read.
std::vector<Step> measure_steps(std::span<const std::filesystem::path> paths, const OpenOptions& options,
                                std::span<const std::string> patterns, TensorCache& cache, bool with_spectra);

// One tensor through all the steps.
struct Track {
  std::optional<size_t> first_trouble() const;

  std::string name;
  std::vector<const StepValues*> steps;  // Null where a step lacks it.
  double start = 0;                      // Its first RMS, or a usual weight's if that is more.
  std::optional<size_t> first_nonfinite;
  std::optional<size_t> blow_up;  // Where the growth began.
  double growth = 1;              // Over that blow-up.
  std::optional<size_t> collapse;
  bool never_moved = false;
};
// They point into `steps`.
std::vector<Track> tracks_of(std::span<const Step> steps);

// What went wrong first, and where, in a sentence or two.
std::string timeline_summary(std::span<const Step> steps, std::span<const Track> tracks, bool passed_some_over = false);

}  // namespace tensorloupe
