#include "core/analysis/check/line_faults.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/text.h"
#include "core/compute/line_sums.h"
#include "core/compute/picking.h"
#include "core/tensor/layout.h"

// docs/analysis.md gives the reasons for these thresholds.
namespace tensorloupe {
namespace {

constexpr double kDeadShare = 1e-3;
constexpr double kLikelyByChance = 0.01;
constexpr double kOutlierRatio = 5;
constexpr double kWarningRatio = 8;
constexpr double kOutlierDeviations = 6;
constexpr double kSpikeRatio = 50;
constexpr double kSpikeRatioInVector = 1000;
constexpr int64_t kLeastLength = 8;
constexpr int64_t kMostLines = int64_t{1} << 22;

struct Axis {
  std::string noun(int64_t count) const {
    if (!is_plain) return fmt("{} of axis {}", count == 1 ? "slice" : "slices", number);
    return fmt("{}{}", is_columns ? "column" : "row", count == 1 ? "" : "s");
  }
  // "Row 3 is", or "3 of 64 rows (1, 5 and 9) are".
  std::string subject(const std::vector<int64_t>& lines) const {
    if (lines.size() > 1)
      return fmt("{} of {} {} ({}) are", with_commas(std::ssize(lines)), with_commas(std::ssize(sums)), noun(2),
                 list_text(lines));
    return is_plain ? fmt("{} {} is", is_columns ? "Column" : "Row", lines.front())
                    : fmt("Slice {} of axis {} is", lines.front(), number);
  }

  int number;
  bool is_columns;
  bool is_plain;     // Of a matrix.
  bool is_channels;  // Of a convolution.
  int64_t length;
  std::vector<LineSums> sums;
};

double quantile(std::vector<double> values, double share) {
  const auto at = values.begin() + static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

// Those longer than 1, but for a convolution's kernel.
std::vector<int> telling_axes(std::string_view name, const Shape& shape) {
  const int64_t largest_kernel = shape.size() > 3 || name.find("conv") != std::string_view::npos ? 32 : 11;
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  if (axes.size() > 2 && axes[1] == 1 && shape.back() <= largest_kernel) axes.resize(2);
  return axes;
}

// A line whose peak is at most this is dead.
double dead_limit(const Axis& axis) {
  std::vector<double> levels;
  for (const LineSums& line : axis.sums) {
    if (line.nonzero > 0) levels.push_back(line.level());
  }
  return levels.empty() ? 0 : kDeadShare * std::exp2(quantile(levels, 0.75));
}

std::optional<Finding> find_dead(std::string_view name, const Axis& axis, double limit) {
  std::vector<int64_t> lines;
  double live_zeros = 0;
  int64_t exact = 0;
  for (int64_t i = 0; i < std::ssize(axis.sums); ++i) {
    const LineSums& line = axis.sums[i];
    const bool is_dead = line.peak <= limit && line.nonzero + line.zeros == axis.length;
    if (is_dead) lines.push_back(i);
    exact += is_dead && line.nonzero == 0 ? 1 : 0;
    live_zeros += is_dead ? 0 : static_cast<double>(line.zeros);
  }
  const auto live = static_cast<double>(axis.sums.size() - lines.size());
  if (lines.empty() || live == 0) return std::nullopt;
  const auto length = static_cast<double>(axis.length);
  // A sparse matrix has empty lines anyway.
  const double expected = static_cast<double>(axis.sums.size()) * std::pow(live_zeros / live / length, length);
  if (expected > kLikelyByChance && static_cast<double>(lines.size()) < 5 + 3 * expected) return std::nullopt;
  const bool may_be_padding = lines.size() == 1 && !axis.is_columns && is_named_embedding(name);
  // Trained convolutional networks are full of channels that have faded away, but not of ones that were zeroed.
  const bool has_decayed = axis.is_channels && exact == 0 && static_cast<double>(lines.size()) < live;
  return Finding{
      .kind = axis.is_columns ? Fault::dead_columns : Fault::dead_rows,
      .severity = may_be_padding || has_decayed ? Severity::note : Severity::warning,
      .message = fmt("{} {}{}.", axis.subject(lines),
                     exact == std::ssize(lines) ? "all zero" : "zero, or under a thousandth of the usual size",
                     may_be_padding ? ", as a padding token's would be"
                     : has_decayed  ? ", as weight decay leaves an unused channel"
                                    : ""),
      .count = std::ssize(lines),
      .lines = lines,
      .axis = axis.number};
}

std::optional<Finding> find_outliers(const Axis& axis, double limit) {
  const auto is_measured = [&](const LineSums& line) { return line.peak > limit && line.nonzero >= kLeastLength; };
  std::vector<double> levels;
  for (const LineSums& line : axis.sums) {
    if (is_measured(line)) levels.push_back(line.level());
  }
  constexpr size_t kFewestLines = 4;
  if (levels.size() < kFewestLines) return std::nullopt;
  const double usual = quantile(levels, 0.5);
  for (double& level : levels) level = std::abs(level - usual);
  constexpr double kDeviationPerMad = 1.4826;
  const double deviation = kDeviationPerMad * quantile(levels, 0.5);
  const double least = usual + std::max(std::log2(kOutlierRatio), kOutlierDeviations * deviation);
  std::vector<int64_t> lines;
  double highest = least;
  for (int64_t i = 0; i < std::ssize(axis.sums); ++i) {
    if (!is_measured(axis.sums[i]) || axis.sums[i].level() < least) continue;
    lines.push_back(i);
    highest = std::max(highest, axis.sums[i].level());
  }
  if (lines.empty()) return std::nullopt;
  const double ratio = std::exp2(highest - usual);
  return Finding{.kind = axis.is_columns ? Fault::outlier_columns : Fault::outlier_rows,
                 .severity = ratio >= kWarningRatio ? Severity::warning : Severity::note,
                 .message = fmt("{} {}{} times the size of a usual {}.", axis.subject(lines),
                                lines.size() > 1 ? "up to " : "", short_real(ratio, ratio < 100 ? 2 : 3), axis.noun(1)),
                 .count = std::ssize(lines),
                 .lines = lines,
                 .axis = axis.number};
}

// Rows that hold a few huge values, which leave their level as it was.
std::optional<Finding> find_spikes(const Tensor& tensor, const Axis& rows, double limit) {
  std::vector<double> peaks;
  for (const LineSums& line : rows.sums) {
    if (line.peak > limit) peaks.push_back(line.peak);
  }
  if (std::ssize(peaks) < kLeastLength) return std::nullopt;
  const double usual = quantile(peaks, 0.75);
  // The peaks of short rows vary more.
  const double least = (rows.length < kLeastLength ? kSpikeRatioInVector : kSpikeRatio) * usual;
  std::vector<int64_t> lines;
  double highest = 0;
  double healthy = 0;
  for (int64_t i = 0; i < std::ssize(rows.sums); ++i) {
    const double peak = rows.sums[i].peak;
    if (peak < least) healthy = std::max(healthy, peak);
    if (peak < least || (peak >= kF16Overflow && least < kF16Overflow)) continue;
    lines.push_back(i);
    highest = std::max(highest, peak);
  }
  if (lines.empty()) return std::nullopt;
  Finding finding{.kind = Fault::outlier_rows,
                  .severity = Severity::warning,
                  .message = fmt("{} dominated by a spike of {}{}, where most peak below {}.", rows.subject(lines),
                                 lines.size() > 1 ? "up to " : "", short_real(highest), short_real(usual, 2)),
                  .count = std::ssize(lines),
                  .lines = lines,
                  .axis = rows.number,
                  .healthy_peak = healthy};
  if (rows.length == 1) {
    finding.message = fmt("The value{} at {} reach{} {}, where most are below {}.", lines.size() > 1 ? "s" : "",
                          list_text(lines), lines.size() > 1 ? "" : "es", short_real(highest), short_real(usual, 2));
  }
  // A few rows are searched alone.
  const bool are_few = rows.number == 0 && std::ssize(lines) * 16 < std::ssize(rows.sums);
  for (const int64_t first : are_few ? lines : std::vector<int64_t>{0}) {
    const Tensor part = are_few ? tensor.with_layout(sliced(tensor.layout, 0, first, 1)) : tensor;
    if (finding.cells.size() == Finding::kMostCells) break;
    for (const int64_t position :
         find_matches(part, {ValueTest::For::finite_from, least}, Finding::kMostCells - finding.cells.size())
             .first_positions) {
      Index cell = unravel(position, part.layout.shape);
      cell.front() += first;
      if (std::ranges::binary_search(lines, cell[rows.number])) finding.cells.push_back(std::move(cell));
    }
  }
  return finding;
}

Finding too_long(int axis, int64_t size) {
  return {
      .kind = Fault::not_checked,
      .severity = Severity::warning,
      .message = fmt(
          "Axis {} is {} long, too long to search for dead lines, outliers and spikes. Check a view of it for those.",
          axis, with_commas(size))};
}

std::vector<Finding> faults_along(std::string_view name, const Tensor& tensor, const std::vector<int>& axes,
                                  int column_axis, const Survey* survey = nullptr) {
  const Shape& shape = tensor.layout.shape;
  std::vector<Finding> findings;
  std::optional<Finding> spikes;
  bool has_outliers = false;
  for (const int number : axes) {
    if (shape[number] > kMostLines) {
      findings.push_back(too_long(number, shape[number]));
      continue;
    }
    const Axis axis{number,
                    number == column_axis,
                    shape.size() == 2,
                    shape.size() > 3,
                    tensor.layout.count() / shape[number],
                    survey != nullptr ? survey->lines.at(number) : sum_lines(tensor, number)};
    const double limit = dead_limit(axis);
    if (auto dead = find_dead(name, axis, limit)) findings.push_back(std::move(*dead));
    if (auto outliers = find_outliers(axis, limit)) {
      findings.push_back(std::move(*outliers));
      has_outliers = true;
    }
    if (number == axes.front()) spikes = find_spikes(tensor, axis, limit);
  }
  if (spikes && !has_outliers) findings.push_back(std::move(*spikes));
  return findings;
}

std::vector<Finding> vector_faults(std::string_view name, const Tensor& tensor, int number) {
  std::vector<Finding> findings;
  if (tensor.layout.count() > kMostLines) return {too_long(number, tensor.layout.count())};
  const Axis axis{number, false, true, false, 1, sum_lines(tensor, number)};
  if (auto spikes = find_spikes(tensor, axis, 0)) findings.push_back(std::move(*spikes));
  if (!is_named_norm(name) || !is_named_weight(name)) return findings;
  Finding dead{.kind = Fault::dead_rows, .severity = Severity::warning, .axis = number};
  for (int64_t i = 0; i < std::ssize(axis.sums); ++i) {
    if (axis.sums[i].zeros > 0) dead.lines.push_back(i);
  }
  dead.count = std::ssize(dead.lines);
  dead.message = fmt("It is zero at {}, which switches off {}.", list_text(dead.lines), counted(dead.count, "channel"));
  if (dead.count > 0) findings.push_back(std::move(dead));
  return findings;
}

// Such as a layer's experts. There may be hundreds, so only the first few warnings about single ones are kept.
std::vector<Finding> stack_faults(std::string_view name, const Tensor& stack) {
  constexpr size_t kMostFindings = 8;
  std::vector<Finding> findings = faults_along(name, stack, {0}, 2);
  std::erase_if(findings, [](const Finding& finding) { return !finding.cells.empty(); });
  const int64_t count = stack.layout.shape.front();
  std::vector<int64_t> unlisted;
  for (int64_t slice = 0; slice < count; ++slice) {
    const Tensor matrix = stack.with_layout(sliced(stack.layout, 0, slice, 1).permuted({1, 2}));
    const std::optional<Survey> survey = survey_of(matrix);
    for (Finding& finding : faults_along(name, matrix, {0, 1}, 1, survey ? &*survey : nullptr)) {
      if (finding.severity == Severity::note) continue;
      if (findings.size() >= kMostFindings) {
        if (unlisted.empty() || unlisted.back() != slice) unlisted.push_back(slice);
        continue;
      }
      finding.slice = slice;
      finding.message = fmt("In [{}]: {}", slice, finding.message);
      findings.push_back(std::move(finding));
    }
  }
  if (!unlisted.empty())
    findings.back().message += fmt(" More such warnings, in [{}], are not listed.", list_text(unlisted));
  return findings;
}

}  // namespace

bool is_stack(std::string_view name, const Shape& shape) {
  constexpr int64_t kTallestStack = 1024;
  return shape.size() == 3 && telling_axes(name, shape).size() == 3 && shape[0] <= kTallestStack &&
         shape[1] >= kLeastLength;
}

std::optional<Survey> survey_of(const Tensor& tensor) {
  const Shape& shape = tensor.layout.shape;
  const bool suits = shape.size() == 2 && std::ranges::min(shape) > 1 && std::ranges::max(shape) <= kMostLines &&
                     holds_reals(tensor.dtype);
  return suits ? std::optional<Survey>(tensor) : std::nullopt;
}

std::vector<Finding> find_line_faults(std::string_view name, const Tensor& tensor, const Survey* survey) {
  const Shape& shape = tensor.layout.shape;
  const std::vector<int> axes = telling_axes(name, shape);
  if (axes.size() < 2) return axes.empty() ? std::vector<Finding>() : vector_faults(name, tensor, axes.front());
  return is_stack(name, shape) ? stack_faults(name, tensor) : faults_along(name, tensor, axes, axes.back(), survey);
}

}  // namespace tensorloupe
