#pragma once

#include <vector>

#include "core/analysis/check/tensor_health.h"

namespace tensorloupe {

class TensorCache;

// Like findings, or one that stands alone.
struct FindingGroup {
  std::string subject;  // Empty for the whole model.
  std::string message;
  std::vector<size_t> findings;
};

struct CheckReport {
  int64_t count(Severity severity) const;
  std::string summary() const;  // "2 errors, 1 warning in 21 tensors"

  std::string sentence;  // On the whole model.
  std::vector<FindingGroup> groups;
  std::vector<TensorHealth> tensors;
  std::vector<Finding> findings;  // The most severe first.
  // Those among them that no edit changes, and the file that they hold for.
  std::vector<Finding> checksum_mismatches;
  FileStamp stamp{};
};

// Reads every value, except of the tensors that `earlier` has just as they are. One that cannot be read gets a
// `problem`.
CheckReport check_file(const TensorFile& file, TensorCache& cache, const CheckReport* earlier = nullptr);

}  // namespace tensorloupe
