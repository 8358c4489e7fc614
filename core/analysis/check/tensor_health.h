#pragma once

#include <vector>

#include "core/analysis/finding.h"
#include "core/compute/statistics.h"
#include "core/compute/value_test.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

// What can be told of one tensor by itself.
struct TensorHealth {
  // What a running program has not sent is no fault of the tensor's.
  bool is_awaited() const { return tensor.storage->damage() != nullptr && tensor.storage->damage()->is_awaited; }
  bool is_unreadable() const { return !problem.empty() && !is_awaited(); }

  LazyTensor tensor;
  Statistics statistics;
  std::vector<Finding> findings;
  std::vector<double> fingerprint;  // Equal for equal tensors. Empty where a copy would be no surprise.
  std::string problem;              // Why it could not be read.
  std::string name;                 // Which the findings depend on too.
};

TensorHealth examine(const NamedTensor& named, const Tensor& tensor);

// About the cells that pass the test, of which there must be some. `what` follows "is" or "are".
Finding cell_finding(Fault kind, Severity severity, const Tensor& tensor, const ValueTest& test, std::string_view what);
int64_t long_axes(const Shape& shape);  // Those longer than 1.

// Only zeros and ones; or zeros and one very negative value, in a mask's name or shape.
bool is_mask(std::string_view name, const Tensor& tensor, const Statistics& statistics);

double root_mean_square(const Statistics& statistics);
double largest_magnitude(const Statistics& statistics);

}  // namespace tensorloupe
