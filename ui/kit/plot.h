#pragma once

#include <cmath>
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
  enum Style : uint8_t { kLine, kDots, kBars } style = kLine;
  std::vector<double> xs = {};
  std::vector<double> ys = {};           // NaN leaves a gap.
  std::vector<std::string> labels = {};  // If any, one beside each point.
};

struct PlotPoint {
  bool operator==(const PlotPoint&) const = default;

  size_t series;
  size_t index;
};

// A line across the plot.
struct PlotLevel {
  double y;
  std::string label;
};

// Curves, dots and bars that fit their room. The pointer finds the nearest point.
struct Plot {
  // Returns the point that was clicked.
  std::optional<PlotPoint> draw(const char* name, ImVec2 size) const;

  std::vector<PlotSeries> series;
  std::function<std::string(double)> x_text;
  std::function<std::string(double)> y_text;
  std::function<std::string(PlotPoint)> describe;
  bool is_logarithmic = false;  // Then only values above 0 are drawn.
  std::optional<PlotPoint> chosen = {};
  bool follows_drag = false;  // The pointer then goes by x alone, and chooses for as long as it is held.
  double floor = -HUGE_VAL;   // The plot need not reach lower.
  std::vector<PlotLevel> levels = {};
  std::string caption = {};
};

// A line, or where several values share a place their band, that fills a rectangle exactly and takes no input.
// Heights run from 0 to 1.
struct Trace {
  void add(double x, double low, double high);
  // For what has no height, such as NaN.
  void add_gap(double x, ImU32 color);
  // The levels' labels go right of it.
  void draw(const char* name, ImVec2 min, ImVec2 max) const;

  double first;
  double end;
  bool has_dots = false;
  std::vector<PlotLevel> levels = {};
  PlotSeries line = {};
  std::vector<std::pair<double, ImU32>> gaps = {};
};

}  // namespace tensorloupe::ui
