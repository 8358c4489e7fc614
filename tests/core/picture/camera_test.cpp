#include "core/picture/camera.h"

#include <set>

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

Camera camera_for(const Shape& shape, int width, int height) {
  Camera camera;
  camera.set_frame(width, height, 180);
  camera.set_plane(Plane(shape, AxisChoice::usual(shape)));
  return camera;
}

TEST(Camera, FittedEveryCellIsOnSomePixel) {
  Random random(16);
  for (int trial = 0; trial < 500; ++trial) {
    const Shape shape{random.between(1, int64_t{1} << random.between(1, 24)),
                      random.between(1, int64_t{1} << random.between(1, 24))};
    const Camera camera =
        camera_for(shape, static_cast<int>(random.between(50, 2000)), static_cast<int>(random.between(50, 2000)));
    for (const AxisCamera& axis : {camera.x(), camera.y()}) {
      const Bins bins = axis.visible_bins(0);
      const std::vector<int32_t> cells = axis.cell_of_each_pixel(bins);
      std::set<int32_t> shown(cells.begin(), cells.end());
      shown.erase(-1);
      ASSERT_EQ(std::pair(bins.first, bins.end), std::pair(int64_t{0}, axis.extent));
      ASSERT_EQ(std::ssize(shown), bins.cells) << shape_text(shape);
    }
  }
}

TEST(Camera, ZoomingInKeepsTheElementUnderThePointer) {
  Camera camera = camera_for({50257, 768}, 900, 800);
  const double row = camera.y().position_at(123.5);
  const double column = camera.x().position_at(700.5);
  for (int notch = 0; notch < 60; ++notch) camera.zoom(1.3, 700.5, 123.5);
  EXPECT_NEAR(camera.y().position_at(123.5), row, 1e-6);
  EXPECT_NEAR(camera.x().position_at(700.5), column, 1e-6);
  EXPECT_TRUE(camera.has_square_cells());
  EXPECT_EQ(camera.x().step, 1.0 / 180);
  for (int notch = 0; notch < 60; ++notch) camera.zoom(1 / 1.3, 5, 5);
  EXPECT_TRUE(camera.is_fitted());
}

TEST(Camera, ATallMatrixFillsThePaneAndAxesZoomApart) {
  Camera camera = camera_for({50257, 768}, 900, 800);
  EXPECT_GT(camera.x().pixel_at(768) - camera.x().pixel_at(0), 890);
  EXPECT_GT(camera.y().pixel_at(50257) - camera.y().pixel_at(0), 790);
  const AxisCamera columns = camera.x();
  camera.zoom_axes(1, 4, 10, 10);
  EXPECT_EQ(camera.x().step, columns.step);
  EXPECT_EQ(camera.y().step, camera.fitted_y().step / 4);
}

TEST(Camera, ReachesSingleElementsBeyond32Bits) {
  Camera camera = camera_for({int64_t{1} << 36}, 1000, 100);
  const int64_t target = (int64_t{1} << 35) + 12345;
  camera.look_at({0, target}, 64);
  EXPECT_EQ(camera.x().element_at(500), target);
  EXPECT_EQ(camera.x().element_at(564), target + 1);
}

TEST(Plane, TilesHoldEveryElementOnce) {
  Random random(17);
  for (int trial = 0; trial < 200; ++trial) {
    const Shape shape = random.shape(5, 8);
    AxisChoice axes = AxisChoice::usual(shape);
    axes.tiled = true;
    const Plane plane(shape, axes);
    ASSERT_EQ(plane.rows() * plane.columns(), element_count(shape));
    for (int64_t i = 0; i < element_count(shape); ++i)
      ASSERT_EQ(plane.index_at(plane.point_of(unravel(i, shape))), unravel(i, shape));
  }
}

TEST(Plane, ADragAcrossTilesSelectsWholeKernels) {
  const Shape shape{4, 4, 3, 3};
  const Plane plane(shape, AxisChoice::usual(shape));
  EXPECT_EQ(plane.box_around({7, 4}, {2, 8}).narrow(View(shape)).text(), "[0:3, 1:3, :, :]");
  EXPECT_EQ(plane.box_around({4, 4}, {5, 4}).narrow(View(shape)).text(), "[1:2, 1:2, 1:3, 1:2]");
}

TEST(Plane, KernelsAreTiledAndLargeSlicesScrubbed) {
  EXPECT_TRUE(AxisChoice::usual({64, 3, 7, 7}).tiled);
  EXPECT_FALSE(AxisChoice::usual({12, 1024, 1024}).tiled);
  const Plane pointwise({128, 64, 1, 1}, AxisChoice::usual({128, 64, 1, 1}));
  EXPECT_EQ(std::pair(pointwise.rows(), pointwise.columns()), (std::pair<int64_t, int64_t>(128, 64)));
}

}  // namespace
}  // namespace tensorloupe::test
