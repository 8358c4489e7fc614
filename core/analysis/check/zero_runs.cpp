#include "core/analysis/check/zero_runs.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

// No disk or download works in smaller pieces.
constexpr int64_t kSector = 512;
constexpr int64_t kWidestLook = int64_t{1} << 16;

class RunFinder {
 public:
  RunFinder(const NamedTensor& named, const Tensor& tensor)
      : stored_(named.tensor),
        may_be_padded_(!is_named_parameter(named.name) || mentions(named.name, {"pos"})),
        tensor_(tensor),
        count_(tensor.layout.count()),
        least_(std::max<int64_t>(elements_in(tensor.dtype, kSector), 64)) {
    // A convolution's channel may be dead, so there a kernel counts as a row.
    const Shape& shape = tensor.layout.shape;
    for (auto size = shape.rbegin(); size != shape.rend() && row_ < kLeastOverhang; ++size) row_ *= *size;
  }

  int64_t least() const { return least_; }

  // The longest few, from samples at most `most_samples` and half a sector apart.
  std::vector<Reach> runs(int64_t most_samples) const {
    constexpr size_t kMostRuns = 16;
    const int64_t step = std::max(least_ / 2, count_ / most_samples);
    std::vector<bool> are_zero;
    // In pieces, since several tensors are searched at once.
    constexpr size_t kPiece = size_t{1} << 16;
    for (int64_t at = 0; at < count_;) {
      std::vector<int64_t> positions;
      for (; at < count_ && positions.size() < kPiece; at += step) positions.push_back(at);
      for (const double value : values_at(tensor_, positions)) are_zero.push_back(value == 0);
    }
    std::vector<Reach> found;
    for (int64_t first = 0, end = 0; first < std::ssize(are_zero); first = end + 1) {
      for (end = first; end < std::ssize(are_zero) && are_zero[end];) ++end;
      if (end - first >= 2) found.push_back({first * step, (end - 1) * step + 1});
    }
    std::ranges::stable_sort(found, std::greater(), &Reach::length);
    found.resize(std::min(found.size(), kMostRuns));
    for (Reach& run : found) {
      const std::vector<double> before = read({run.first - step, run.first});
      const std::vector<double> after = read({run.end, run.end + step});
      run.first -= std::find_if(before.rbegin(), before.rend(), is_nonzero) - before.rbegin();
      run.end += std::ranges::find_if(after, is_nonzero) - after.begin();
    }
    return found;
  }

  bool is_hole(Reach run) const {
    const bool is_vector = row_ == count_;
    const auto cuts_a_row = [&](int64_t at) {
      return is_inside(at) && overhang(at, at == run.first) >= kLeastOverhang / 2;
    };
    const auto is_round = [&](int64_t at) { return cuts_a_row(at) && file_offset(at).value_or(1) % kSector == 0; };
    const auto is_odd_end = [&](int64_t at) { return cuts_a_row(at) || (!is_inside(at) && !may_be_padded_); };
    const bool ignores_rows =
        is_vector ? (is_round(run.first) || run.first == 0) && (is_round(run.end) || run.end == count_)
                  : (is_odd_end(run.first) && is_odd_end(run.end)) || is_round(run.first) || is_round(run.end);
    if (run.length() < least_ || run.length() == count_ || !ignores_rows) return false;
    const int64_t look = std::min(std::max(2 * least_, is_vector ? 0 : 2 * row_), kWidestLook);
    return std::ranges::none_of(read({run.first, std::min(run.end, run.first + kWidestLook)}), is_nonzero) &&
           is_dense(read({run.first - look, run.first})) && is_dense(read({run.end, run.end + look}));
  }

  std::optional<int64_t> file_offset(int64_t position) const {
    if (!stored_.storage->lies_in_file() || is_block_type(stored_.dtype)) return std::nullopt;
    return stored_.storage->file_offset().value_or(0) +
           (stored_.layout.offset + position) * element_size(stored_.dtype);
  }

 private:
  static constexpr int64_t kLeastOverhang = 8;

  static bool is_nonzero(double value) { return value != 0; }
  bool is_inside(int64_t at) const { return at > 0 && at < count_; }

  // How many zeros it has in the row where it begins or ends, unless that is all of the row.
  int64_t overhang(int64_t at, bool is_start) const { return is_start ? (row_ - at % row_) % row_ : at % row_; }

  std::vector<double> read(Reach range) const {
    const int64_t first = std::max<int64_t>(range.first, 0);
    std::vector<int64_t> positions(std::max<int64_t>(std::min(range.end, count_) - first, 0));
    std::iota(positions.begin(), positions.end(), first);
    return positions.empty() ? std::vector<double>() : values_at(tensor_, positions);
  }

  // Triangular, banded and pruned matrices have such runs all over.
  bool is_dense(const std::vector<double>& values) const {
    return 2 * std::ranges::count(values, 0) <= std::ssize(values) &&
           std::ranges::search_n(values, least_ / 4, 0).empty();
  }

  const LazyTensor& stored_;
  bool may_be_padded_;  // Or be a table of sines, which begins with zeros.
  const Tensor& tensor_;
  int64_t count_;
  int64_t least_;
  int64_t row_ = 1;
};

}  // namespace

std::optional<Finding> find_zero_run(const NamedTensor& named, const Tensor& tensor, const Statistics& statistics,
                                     std::span<const LineSums> rows) {
  if (named.is_packed || !holds_reals(tensor.dtype)) return std::nullopt;
  const RunFinder finder(named, tensor);
  if (!rows.empty() &&
      std::ranges::max(rows, {}, &LineSums::zeros).zeros < std::min(finder.least() / 2, tensor.layout.shape.back()))
    return std::nullopt;
  // Part of a fused bias is often zero.
  if (statistics.zeros < finder.least() || is_named_bias(named.name) || !named.tensor.layout.is_dense(Order::row_major))
    return std::nullopt;
  // Quantized weights are full of zeros, and slow to sample.
  const bool has_many_zeros = 100 * statistics.zeros > statistics.count;
  std::vector<Reach> holes = finder.runs(int64_t{1} << (has_many_zeros ? 14 : 20));
  std::erase_if(holes, [&](Reach run) { return !finder.is_hole(run); });
  if (holes.empty()) return std::nullopt;
  std::ranges::sort(holes, {}, &Reach::first);
  Finding finding{.kind = Fault::implausible, .severity = Severity::error};
  for (const Reach hole : holes) {
    finding.count += hole.length();
    for (const int64_t at : {hole.first, hole.end - 1}) finding.cells.push_back(unravel(at, tensor.layout.shape));
  }
  const std::optional<int64_t> offset = finder.file_offset(holes.front().first);
  finding.message =
      fmt("{} from {} to {} are zero in one run that ignores the rows{}{}, as when part of a file was never written.",
          counted(holes.front().length(), "value"), index_text(finding.cells[0]), index_text(finding.cells[1]),
          offset ? fmt(" (from byte {} of the file)", with_commas(*offset)) : "",
          holes.size() > 1 ? fmt(", and there are {} such runs", holes.size()) : "");
  return finding;
}

std::optional<Finding> find_unwritten_tensors(std::span<const NamedTensor> tensors,
                                              std::span<const TensorHealth> healths) {
  std::map<std::pair<size_t, int64_t>, size_t> in_file_order;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const LazyStorage& storage = *tensors[index].tensor.storage;
    if (storage.lies_in_file() && storage.bytes() > 0)
      in_file_order.emplace(std::pair(tensors[index].part, storage.file_offset().value_or(0)), index);
  }
  const auto is_zero = [&](const auto& entry) {
    const Statistics& statistics = healths[entry.second].statistics;
    return statistics.count > 0 && statistics.zeros == statistics.count && !is_training_state(tensors[entry.second]);
  };
  for (auto first = in_file_order.begin(); first != in_file_order.end();) {
    first = std::find_if(first, in_file_order.end(), is_zero);
    const auto start = first;
    std::vector<size_t> stretch;
    bool has_matrix = false;
    bool has_norm = false;
    for (; first != in_file_order.end() && is_zero(*first); ++first) {
      const NamedTensor& named = tensors[stretch.emplace_back(first->second)];
      if (!is_named_weight(named.name) || is_named_second_factor(named.name)) continue;
      const bool is_matrix = long_axes(named.tensor.layout.shape) > 1;
      has_matrix = has_matrix || (is_matrix && !is_named_norm(named.name));
      has_norm = has_norm || (!is_matrix && is_named_norm(named.name));
    }
    if (!has_matrix || !has_norm || stretch.size() < 3) continue;
    Finding finding{Fault::implausible, Severity::error,
                    fmt("{} in a row, from {} at byte {}, are all zero, as when part of a file was never written.",
                        counted(std::ssize(stretch), "tensor"), printable(tensors[stretch.front()].name),
                        with_commas(start->first.second))};
    finding.concern(std::move(stretch));
    return finding;
  }
  return std::nullopt;
}

}  // namespace tensorloupe
