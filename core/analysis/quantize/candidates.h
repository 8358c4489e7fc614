#pragma once

#include "core/analysis/quantize/quantizing.h"

// Choosing types for a whole model. Only its matrices are quantized: the rest stays as it is stored, and so does a
// matrix under a type that does not suit it.
namespace tensorloupe {

std::vector<QuantScheme> usual_candidates();

struct QuantOutcome {
  double bytes = 0;  // Of the whole model.
  double error = 0;  // The root mean square of the matrices' relative errors, each as often as it has values.
};

// A candidate for each tensor, or none.
struct QuantMix {
  // "q4_k", or "q4_k ×20, q6_k ×10" where these tensors differ.
  std::string text(std::span<const size_t> tensors, std::span<const QuantScheme> schemes) const;

  QuantOutcome outcome;
  std::vector<std::optional<size_t>> choices;
};

class QuantCandidates {
 public:
  struct Group {
    std::string name;
    std::vector<size_t> matrices;
  };

  // Reads each tensor once for all of the schemes.
  QuantCandidates(const TensorFile& file, std::vector<QuantScheme> schemes, TensorCache& cache);

  const std::vector<QuantScheme>& schemes() const { return schemes_; }
  // For every tensor of the file, in its order.
  const std::vector<QuantReport>& reports(size_t scheme) const { return reports_[scheme]; }
  const std::vector<size_t>& matrices() const { return matrices_; }
  const std::vector<Group>& roles() const { return roles_; }
  const std::vector<Group>& layers() const { return layers_; }

  bool suits(size_t scheme, size_t matrix) const;
  int64_t unsuited(size_t scheme) const;
  QuantOutcome outcome(size_t scheme) const;
  // Among those that it suits, if there are any.
  std::optional<double> error_in(size_t scheme, std::span<const size_t> matrices) const;
  double bits_per_value(const QuantOutcome& outcome) const { return 8 * outcome.bytes / std::max(values_, 1.0); }

  // The least error for each size, from the smallest mix to the size of the finest type.
  const std::vector<QuantOutcome>& frontier() const { return frontier_; }
  QuantMix mix_at(size_t place_on_frontier) const;
  // The smallest, if none fits.
  QuantMix mix_within(double bytes) const;

  std::string sentence(size_t scheme) const;
  std::string sentence(const QuantMix& mix) const;
  // Why some matrices stay as they are. Empty if none does.
  std::string unsuited_text(size_t scheme) const;
  // That some are quantized already, or nothing. It begins with a space.
  std::string caveat() const;
  // The size, the bits a value and the error.
  std::string outcome_text(const QuantOutcome& outcome) const;

 private:
  struct Entry {
    std::string name;
    double values = 0;
    double stored_bytes = 0;
    std::vector<double> bytes;  // For each scheme that suits it.
  };
  struct Upgrade {
    size_t matrix;
    std::optional<size_t> scheme;
    double bytes;
    double gain;
  };

  // No scheme leaves it as it is stored.
  double squares(std::optional<size_t> scheme, size_t matrix) const;
  double bytes_as(std::optional<size_t> scheme, size_t matrix) const;
  QuantOutcome outcome_of(const std::vector<std::optional<size_t>>& choices) const;
  void find_frontier();

  std::vector<QuantScheme> schemes_;
  std::vector<std::vector<QuantReport>> reports_;
  std::vector<Entry> entries_;
  std::vector<size_t> matrices_;
  std::vector<Group> roles_;
  std::vector<Group> layers_;
  double values_ = 0;
  double matrix_values_ = 0;
  int64_t quantized_ = 0;
  std::vector<std::optional<size_t>> smallest_;
  std::vector<Upgrade> upgrades_;  // The best value for their bytes first.
  std::vector<QuantOutcome> frontier_;
};

}  // namespace tensorloupe
