#include "core/picture/camera.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tensorloupe {
namespace {

// A last, partial cell is drawn at full size, so it needs a little room.
constexpr int kSparePixels = 4;

double filling_step(const AxisCamera& axis) {
  return static_cast<double>(std::max<int64_t>(axis.extent, 1)) / std::max(axis.pixels - kSparePixels, 1);
}

double slack(const AxisCamera& axis) { return static_cast<double>(axis.extent) - axis.pixels * axis.step; }

// No gap on one side while the other is cut off.
void pull_into_frame(AxisCamera& axis) {
  const double spare = kSparePixels * axis.step / 2;
  axis.origin = slack(axis) <= 0 ? slack(axis) / 2 : std::clamp(axis.origin, -spare, slack(axis) + spare);
}

void keep_in_sight(AxisCamera& axis) {
  const double middle = axis.pixels * axis.step / 2;
  axis.origin = std::clamp(axis.origin, std::min(-middle, slack(axis)), std::max(0.0, slack(axis) + middle));
}

}  // namespace

std::optional<int64_t> AxisCamera::element_at(int pixel) const {
  const double position = position_at(pixel + 0.5);
  if (position < 0 || position >= static_cast<double>(divide_up(extent, bin_size()) * bin_size())) return std::nullopt;
  return nearest_element(pixel);
}

int64_t AxisCamera::nearest_element(int pixel) const {
  return std::max<int64_t>(0, std::min(static_cast<int64_t>(std::floor(position_at(pixel + 0.5))), extent - 1));
}

int64_t AxisCamera::bin_size() const {
  const auto least = static_cast<int64_t>(std::ceil(step));
  // Four sizes to an octave, so that most steps of a zoom need no new cells.
  const int64_t unit = int64_t{1} << std::max(0, static_cast<int>(std::bit_width(static_cast<uint64_t>(least))) - 3);
  return divide_up(least, unit) * unit;
}

Bins AxisCamera::visible_bins(int margin) const {
  const int64_t size = bin_size();
  return Bins::of_size(size, nearest_element(-margin) / size * size,
                       std::min(extent, (nearest_element(pixels - 1 + margin) / size + 1) * size));
}

std::vector<int32_t> AxisCamera::cell_of_each_pixel(const Bins& bins) const {
  std::vector<int32_t> cells(pixels, -1);
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const int64_t element = element_at(pixel).value_or(-1);
    if (element >= bins.first && element < bins.end) cells[pixel] = static_cast<int32_t>(bins.cell_of(element));
  }
  return cells;
}

void Camera::set_plane(const Plane& plane) {
  x_.extent = plane.columns();
  y_.extent = plane.rows();
  prefers_square_ = plane.has_tiles();
  fit();
}

void Camera::set_frame(int width, int height, double largest_cell) {
  for (auto [axis, pixels] : {std::pair(&x_, std::max(width, 1)), std::pair(&y_, std::max(height, 1))}) {
    if (axis->pixels == pixels) continue;
    // When panes come and go, what was all in sight stays so, and otherwise the middle stays in the middle.
    const bool was_all_in_sight = zoomed_apart_ && slack(*axis) <= 0;
    axis->origin += (std::exchange(axis->pixels, pixels) - pixels) * axis->step / 2;
    if (was_all_in_sight) axis->step = std::max(filling_step(*axis), 1 / largest_cell);
    pull_into_frame(*axis);
  }
  least_step_ = 1 / largest_cell;
  compute_fit();
  if (fitted_) fit(fit_mode_);
  if (const auto pose = std::exchange(wanted_pose_, std::nullopt)) take_pose(*pose);
  if (const auto region = std::exchange(wanted_region_, std::nullopt)) show_region(region->front(), region->back());
}

Camera::Pose Camera::pose() const {
  if (wanted_pose_ || fitted_) return wanted_pose_.value_or(Pose{true, fit_mode_});
  const auto share = [](const AxisCamera& axis, double elements) {
    return elements / static_cast<double>(axis.extent);
  };
  return {false,
          fit_mode_,
          zoomed_apart_,
          {share(x_, x_.position_at(x_.pixels / 2.0)), share(y_, y_.position_at(y_.pixels / 2.0))},
          {share(x_, x_.step), share(y_, y_.step)}};
}

void Camera::take_pose(const Pose& pose) {
  fit(pose.fit);
  if (pose.is_fitted || x_.extent == 0) return;
  fitted_ = false;
  for (const auto& [axis, fitted, side] : {std::tuple(&x_, &fitted_x_, 0), std::tuple(&y_, &fitted_y_, 1)}) {
    const auto extent = static_cast<double>(axis->extent);
    axis->step = std::max(std::min(pose.step.at(side) * extent, fitted->step), least_step_);
    axis->origin = std::clamp(pose.centre.at(side), -1.0, 2.0) * extent - axis->pixels * axis->step / 2;
    keep_in_sight(*axis);
  }
  // Dividing by the extents and multiplying again must not make square cells oblong.
  if (std::abs(x_.step - y_.step) < 1e-9 * x_.step) y_.step = x_.step;
  zoomed_apart_ = pose.is_zoomed_apart;
}

void Camera::show_region(Reach rows, Reach columns) {
  const auto step_for = [&](const AxisCamera& axis, Reach wanted) {
    return std::max(static_cast<double>(wanted.length()) / axis.pixels, least_step_);
  };
  const double coarser = std::max(step_for(y_, rows), step_for(x_, columns));
  fitted_ = false;
  // Square cells, unless that would show far more than was asked for.
  zoomed_apart_ = 2 * std::min(step_for(y_, rows), step_for(x_, columns)) < coarser;
  for (auto [axis, wanted, fitted] : {std::tuple(&y_, rows, &fitted_y_), std::tuple(&x_, columns, &fitted_x_)}) {
    axis->step = std::min(zoomed_apart_ ? step_for(*axis, wanted) : coarser, fitted->step);
    axis->origin = (static_cast<double>(wanted.first + wanted.end) - axis->pixels * axis->step) / 2;
    pull_into_frame(*axis);
  }
}

void Camera::compute_fit() {
  fitted_x_ = x_;
  fitted_y_ = y_;
  fitted_x_.step = std::max(filling_step(x_), least_step_);
  fitted_y_.step = std::max(filling_step(y_), least_step_);
  const double square = std::max(fitted_x_.step, fitted_y_.step);
  const double filled = std::min(fitted_x_.step, fitted_y_.step) / square;
  // The shape of a cell matters only once cells can be told apart.
  const double least_filled = prefers_square_ ? 0.2 : square < 1.0 / 12 ? 0 : square < 1.0 / 3 ? 0.5 : 0.95;
  const bool suits_square = filled > least_filled && y_.extent > 1;
  if (fit_mode_ == Fit::square || (fit_mode_ == Fit::automatic && suits_square))
    fitted_x_.step = fitted_y_.step = square;
  pull_into_frame(fitted_x_);
  pull_into_frame(fitted_y_);
}

void Camera::fit(Fit how) {
  fit_mode_ = how;
  compute_fit();
  x_ = fitted_x_;
  y_ = fitted_y_;
  fitted_ = true;
  zoomed_apart_ = false;
}

void Camera::pan(double dx, double dy) {
  if (dx == 0 && dy == 0) return;
  fitted_ = false;
  for (auto [axis, pixels] : {std::pair(&x_, dx), std::pair(&y_, dy)}) {
    axis->origin -= pixels * axis->step;
    keep_in_sight(*axis);
  }
}

void Camera::zoom(double factor, double about_x, double about_y) {
  double step_x = x_.step / factor;
  double step_y = y_.step / factor;
  if (!zoomed_apart_ && factor > 1) {
    const double coarser = std::max(step_x, step_y);
    step_x = std::min(x_.step, coarser);
    step_y = std::min(y_.step, coarser);
  }
  set_steps(step_x, step_y, about_x, about_y);
}

void Camera::zoom_axes(double factor_x, double factor_y, double about_x, double about_y) {
  zoomed_apart_ = true;
  set_steps(x_.step / factor_x, y_.step / factor_y, about_x, about_y);
}

void Camera::set_steps(double step_x, double step_y, double about_x, double about_y) {
  const auto set = [&](AxisCamera& axis, double wanted, double most, double about) {
    const double step = std::clamp(wanted, least_step_, most);
    axis.origin = axis.position_at(about) - about * step;
    const bool outward = wanted > axis.step;
    axis.step = step;
    outward ? pull_into_frame(axis) : keep_in_sight(axis);
  };
  set(x_, step_x, fitted_x_.step, about_x);
  set(y_, step_y, fitted_y_.step, about_y);
  fitted_ = false;
  if (x_.step == fitted_x_.step && y_.step == fitted_y_.step) fit(fit_mode_);
}

void Camera::look_at_line(bool is_row, int64_t line, double line_pixels) {
  fit();
  AxisCamera& axis = is_row ? y_ : x_;
  if (axis.step <= 1 / line_pixels) return;
  fitted_ = false;
  zoomed_apart_ = true;
  axis.step = std::max(1 / line_pixels, least_step_);
  axis.origin = static_cast<double>(line) + 0.5 - axis.pixels * axis.step / 2;
  pull_into_frame(axis);
  AxisCamera& along = is_row ? x_ : y_;
  along.step = std::max(filling_step(along), least_step_);
  pull_into_frame(along);
}

void Camera::look_at(PlanePoint point, double cell_pixels) {
  const double step = std::max(std::min({x_.step, y_.step, 1 / cell_pixels}), least_step_);
  fitted_ = zoomed_apart_ = false;
  for (auto [axis, element] : {std::pair(&x_, point.column), std::pair(&y_, point.row)}) {
    axis->step = step;
    axis->origin = static_cast<double>(element) + 0.5 - axis->pixels * step / 2;
    pull_into_frame(*axis);
  }
}

}  // namespace tensorloupe
