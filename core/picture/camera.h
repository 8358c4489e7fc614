#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/compute/bins.h"
#include "core/picture/plane.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

// Between pixels and element positions along one side of the picture. Drawing and hovering both go through it.
struct AxisCamera {
  double position_at(double pixel) const { return origin + pixel * step; }
  double pixel_at(double position) const { return (position - origin) / step; }
  std::optional<int64_t> element_at(int pixel) const;
  int64_t nearest_element(int pixel) const;
  int64_t first_visible() const { return nearest_element(0); }
  int64_t end_visible() const { return nearest_element(pixels - 1) + 1; }

  // Elements per cell: enough that every cell covers a pixel. All cells are equal and counted from element 0, so
  // noise does not beat into false stripes, and panning does not shimmer.
  int64_t bin_size() const;
  // The cells on screen, and `margin` pixels' worth on each side.
  Bins visible_bins(int margin) const;
  // For each pixel, its cell among `bins`, or -1.
  std::vector<int32_t> cell_of_each_pixel(const Bins& bins) const;

  bool operator==(const AxisCamera&) const = default;

  int64_t extent = 0;
  int pixels = 1;
  double origin = 0;
  double step = 1;  // Elements per pixel.
};

// Pan and zoom over a plane. All lengths are in framebuffer pixels.
class Camera {
 public:
  enum class Fit : uint8_t { automatic, square, stretch };

  // Where it looks, whatever the plane and the frame: across, then down, as shares of the plane.
  struct Pose {
    bool operator==(const Pose&) const = default;

    bool is_fitted = true;
    Fit fit = Fit::automatic;
    bool is_zoomed_apart = false;
    std::array<double, 2> centre{};
    std::array<double, 2> step{};  // For each pixel.
  };
  Pose pose() const;
  // It takes effect once the frame's size is known.
  void set_pose(const Pose& pose) { wanted_pose_ = pose; }

  // Starts afresh, and stays fitted until the user moves it.
  void set_plane(const Plane& plane);
  // `largest_cell` limits zooming in.
  void set_frame(int width, int height, double largest_cell);
  void fit(Fit how = Fit::automatic);
  bool is_fitted() const { return fitted_; }
  bool has_square_cells() const { return x_.step == y_.step; }

  void pan(double dx, double dy);
  // Cells first become square, then grow together, unless the axes were zoomed apart.
  void zoom(double factor, double about_x, double about_y);
  void zoom_axes(double factor_x, double factor_y, double about_x, double about_y);
  // Centres an element, with cells at least `cell_pixels` wide.
  void look_at(PlanePoint point, double cell_pixels);
  // Centres a row or column, at least `line_pixels` thick and with its whole length in sight.
  void look_at_line(bool is_row, int64_t line, double line_pixels);

  // Shows at least these rows and columns, once the frame's size is known.
  void look_at_region(Reach rows, Reach columns) { wanted_region_ = {rows, columns}; }

  const AxisCamera& x() const { return x_; }
  const AxisCamera& y() const { return y_; }
  // As they would be if fitted.
  const AxisCamera& fitted_x() const { return fitted_x_; }
  const AxisCamera& fitted_y() const { return fitted_y_; }

 private:
  void compute_fit();
  void take_pose(const Pose& pose);
  void show_region(Reach rows, Reach columns);
  void set_steps(double step_x, double step_y, double about_x, double about_y);

  AxisCamera x_, y_, fitted_x_, fitted_y_;
  std::optional<std::array<Reach, 2>> wanted_region_;
  std::optional<Pose> wanted_pose_;
  double least_step_ = 1;
  bool prefers_square_ = false;
  Fit fit_mode_ = Fit::automatic;
  bool fitted_ = true;
  bool zoomed_apart_ = false;
};

}  // namespace tensorloupe
