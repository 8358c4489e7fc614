#include "core/compute/summarize.h"

#include "core/picture/landmarks.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Summarize : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Summarize);

double naive_summary(const std::vector<double>& values, Summary summary) {
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return kNaN;
  const auto [low, high] = std::ranges::minmax(values);
  if (high == kInfinity || low == -kInfinity) return high == kInfinity ? high : low;
  long double sum = 0;
  for (const long double value : values) sum += summary == Summary::rms ? value * value : value;
  const long double mean = sum / static_cast<long double>(values.size());
  switch (summary) {
    case Summary::extreme:
      return std::abs(low) > std::abs(high) ? low : high;
    case Summary::min:
      return low;
    case Summary::max:
      return high;
    default:
      return static_cast<double>(summary == Summary::rms ? std::sqrt(mean) : mean);
  }
}

void expect_naive_cells(const Tensor& tensor, const Plane& plane, const Bins& rows, const Bins& columns,
                        Summary summary) {
  const std::vector<double> values = values_of(tensor);
  const Layout dense = Layout::dense(tensor.layout.shape);
  std::vector<std::vector<double>> members(rows.cells * columns.cells);
  for (int64_t row = rows.first; row < rows.end; ++row) {
    for (int64_t column = columns.first; column < columns.end; ++column) {
      members[rows.cell_of(row) * columns.cells + columns.cell_of(column)].push_back(
          values[dense.offset_of(plane.index_at({row, column}))]);
    }
  }
  const std::vector<double> cells = download_values(plane.summarize(tensor, rows, columns, summary));
  ASSERT_EQ(cells.size(), members.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    const double size = naive_summary(members[i], Summary::extreme);
    const bool sums = std::isfinite(size) && (summary == Summary::mean || summary == Summary::rms);
    ASSERT_TRUE(is_close(cells[i], naive_summary(members[i], summary), sums ? 1e-12 * std::abs(size) : 0))
        << "cell " << i;
  }
}

Bins random_bins(int64_t extent, Random& random) {
  if (random.between(0, 1) == 0) return Bins::spread(random.between(1, extent), extent);
  const int64_t first = random.between(0, extent / 2);
  return Bins::of_size(random.between(1, 1 + extent / 3), first, random.between(first + 1, extent));
}

TEST_P(Summarize, EveryTypeViewTilingAndSummary) {
  Random random(8);
  for (const DTypeInfo& type : all_dtypes()) {
    for (int trial = 0; trial < 15; ++trial) {
      const Shape shape = trial % 3 == 0 ? Shape{random.between(1, 120), random.between(1, 120)} : random.shape(4, 9);
      const Tensor tensor =
          viewed(random_tensor(device(), type.dtype, shape, random, trial % 2 == 0), random.view(shape));
      AxisChoice axes = AxisChoice::usual(tensor.layout.shape);
      axes.tiled = random.between(0, 1) == 1;
      for (size_t axis = 0; axis < shape.size(); ++axis)
        axes.scrub[axis] = random.between(0, tensor.layout.shape[axis] - 1);
      const Plane plane(tensor.layout.shape, axes);
      SCOPED_TRACE(std::string(type.name) + " trial " + std::to_string(trial));
      expect_naive_cells(tensor, plane, random_bins(plane.rows(), random), random_bins(plane.columns(), random),
                         all_summaries()[trial % 5].summary);
    }
  }
}

TEST_P(Summarize, CellsLargerThanABlockInEitherDirection) {
  Random random(9);
  for (const Shape& shape : {Shape{1, 70'001}, {70'001, 1}, {20'001, 3}, {33, 9001}}) {
    const Tensor tensor = random_tensor(device(), DType::bf16, shape, random, false);
    for (const Summary summary : {Summary::extreme, Summary::rms}) {
      expect_naive_cells(tensor, Plane(shape, AxisChoice::usual(shape)), Bins::of_size(5000, 0, shape[0]),
                         Bins::of_size(4099, 0, shape[1]), summary);
    }
  }
}

TEST_P(Summarize, SumsNeitherOverflowNorVanish) {
  for (const auto& [dtype, size] :
       {std::pair(DType::f64, 1.5e308), {DType::f64, 1e-305}, {DType::f32, 3e38}, {DType::f32, 1e-40}}) {
    const Tensor tensor = tensor_of(device(), dtype, {size, size, size / 2, -size / 4});
    for (const Summary summary : {Summary::mean, Summary::rms}) {
      expect_naive_cells(tensor, Plane({4}, AxisChoice::usual({4})), Bins::of_size(1, 0, 1), Bins::of_size(4, 0, 4),
                         summary);
    }
  }
}

TEST_P(Summarize, OneOddValueIsFoundAndPinpointed) {
  Random random(10);
  const Shape shape{600, 700};
  const Plane plane(shape, AxisChoice::usual(shape));
  const Tensor noise = random_tensor(device(), DType::f32, shape, random, false);
  for (const double odd : {kNaN, kInfinity, -kInfinity, -5000.0}) {
    const Tensor tensor = dense_copy(noise);
    const PlanePoint point{random.between(0, 599), random.between(0, 699)};
    write_element(tensor, {point.row, point.column}, Element::nearest(DType::f32, odd));
    const std::vector<Landmark> marks =
        find_landmarks(plane.summarize(tensor, Bins::of_size(6, 0, 600), Bins::of_size(7, 0, 700), Summary::extreme));
    ASSERT_EQ(marks.size(), 1);
    EXPECT_EQ(marks[0].cell, (PlanePoint{point.row / 6, point.column / 7}));
    EXPECT_EQ(pinpoint(tensor, plane, Bins::of_size(600, 0, 600), Bins::of_size(700, 0, 700), Summary::mean), point);
  }
}

TEST_P(Summarize, ShadesAgreeWithTheScale) {
  Random random(11);
  const Tensor cells = random_tensor(device(), DType::f64, {40, 90}, random, true);
  const std::vector<double> values = values_of(cells);
  for (const ColorScale& scale :
       {ColorScale{-2, 5}, ColorScale{-4, 4, true, 1, 0.2, 0.2}, ColorScale{.low = -9, .high = 9, .log_knee = 0.1}}) {
    const std::vector<Shade> shades = download_shades(cells, scale);
    for (size_t i = 0; i < values.size(); ++i) ASSERT_EQ(shades[i], scale.shade(values[i]));
  }
}

}  // namespace
}  // namespace tensorloupe::test
