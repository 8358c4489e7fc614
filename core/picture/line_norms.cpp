#include "core/picture/line_norms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/compute/memory.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {

LineNorms::LineNorms(const Tensor& tensor, const Plane& unsorted, bool of_rows) {
  constexpr int64_t kMostLines = int64_t{1} << 20;
  const int64_t lines = of_rows ? unsorted.rows() : unsorted.columns();
  const int64_t length = of_rows ? unsorted.columns() : unsorted.rows();
  lines_each = divide_up(lines, kMostLines);
  const Bins across = Bins::of_size(lines_each, 0, lines);
  const Bins along = Bins::of_size(length, 0, length);
  values =
      download_values(unsorted.summarize(tensor, of_rows ? across : along, of_rows ? along : across, Summary::rms));

  std::vector<int64_t> ranked(values.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](int64_t line) { return std::isfinite(values[line]) ? values[line] : kInfinity; });
  const auto finite = std::ranges::find_if(ranked, [&](int64_t line) { return std::isfinite(values[line]); });
  if (finite != ranked.end()) {
    largest = values[*finite];
    median = values[finite[(ranked.end() - finite) / 2]];
  }
  if (lines_each == 1 && !unsorted.has_tiles()) order = std::make_shared<const LineOrder>(std::move(ranked));
}

}  // namespace tensorloupe
