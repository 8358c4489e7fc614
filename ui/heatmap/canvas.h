#pragma once

#include <imgui.h>

#include <cmath>
#include <optional>

#include "core/picture/camera.h"

namespace tensorloupe::ui {

// Where the camera's picture is on screen. The camera counts framebuffer pixels; ImGui's units may be larger.
struct Canvas {
  // Far outside the picture it stops, to stay within a float's precision.
  float screen_x(double column) const { return min.x + to_units(camera.x().pixel_at(column)); }
  float screen_y(double row) const { return min.y + to_units(camera.y().pixel_at(row)); }
  ImVec2 corner_of(PlanePoint point) const {
    return {screen_x(static_cast<double>(point.column)), screen_y(static_cast<double>(point.row))};
  }
  ImVec2 cell_size() const { return {to_units(1 / camera.x().step), to_units(1 / camera.y().step)}; }
  float to_units(double pixels) const {
    return static_cast<float>(std::fmax(-1e5, std::fmin(std::round(pixels), 1e5))) / pixels_per_unit;
  }

  // The part of the canvas that the tensor covers.
  ImVec2 content_min() const { return {std::fmax(min.x, screen_x(0)), std::fmax(min.y, screen_y(0))}; }
  ImVec2 content_max() const {
    const ImVec2 end = corner_of({camera.y().extent, camera.x().extent});
    return {std::fmin(max.x, end.x), std::fmin(max.y, end.y)};
  }

  ImVec2 pixel_at(ImVec2 screen) const { return (screen - min) * pixels_per_unit; }
  std::optional<PlanePoint> point_at(ImVec2 screen) const {
    const ImVec2 pixel = pixel_at(screen);
    const std::optional<int64_t> row = camera.y().element_at(static_cast<int>(pixel.y));
    const std::optional<int64_t> column = camera.x().element_at(static_cast<int>(pixel.x));
    return row && column ? std::optional(PlanePoint{*row, *column}) : std::nullopt;
  }
  PlanePoint nearest_point(ImVec2 screen) const {
    const ImVec2 pixel = pixel_at(screen);
    return {camera.y().nearest_element(static_cast<int>(pixel.y)),
            camera.x().nearest_element(static_cast<int>(pixel.x))};
  }

  const Camera& camera;
  ImVec2 min;
  ImVec2 max;
  float pixels_per_unit;
};

}  // namespace tensorloupe::ui
