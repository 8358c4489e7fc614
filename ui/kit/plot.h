#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ui/kit/theme.h"

namespace tensorloupe::ui {

struct PlotSeries {
  void add(double x, double y) {
    xs.push_back(x);
    ys.push_back(y);
  }

  ImU32 color;
  enum Style : uint8_t { kLine, kDots } style = kLine;
  std::vector<double> xs = {};
  std::vector<double> ys = {};           // NaN leaves a gap.
  std::vector<std::string> labels = {};  // If any, one beside each point.
};

struct PlotPoint {
  bool operator==(const PlotPoint&) const = default;

  size_t series;
  size_t index;
};

// Curves and dots that fit their room. The pointer finds the nearest point.
struct Plot {
  // Returns the point that was clicked.
  std::optional<PlotPoint> draw(const char* name, ImVec2 size) const;

  std::vector<PlotSeries> series;
  std::function<std::string(double)> x_text;
  std::function<std::string(double)> y_text;
  std::function<std::string(PlotPoint)> describe;
  bool is_logarithmic = false;  // Then only values above 0 are drawn.
  std::optional<PlotPoint> chosen = {};
};

}  // namespace tensorloupe::ui
