#pragma once

#include "core/compute/streaming.h"
#include "core/inspect/token_labels.h"
#include "core/viewing/viewer.h"
#include "ui/heatmap/canvas.h"
#include "ui/state/session.h"

// What is drawn round and over the heatmap.
namespace tensorloupe::ui {

// The least pixels between ticks.
double ruler_spacing(const Canvas& canvas, const Plane& plane, bool of_rows);
float row_ruler_width(const Plane& plane);
void draw_rulers(const Canvas& canvas, const Plane& plane, bool with_rows);
// Left of `edge`, or above it, within so many design pixels.
inline constexpr float kTokenRoom = 92;
void draw_token_ruler(const Canvas& canvas, const Plane& plane, bool of_rows, const AxisTokens& tokens, float edge);
// A bar for each row's or column's norm, which grows from `start` towards `end` on the screen's other axis.
void draw_profile(const Canvas& canvas, const Plane& plane, const LineNorms& norms, bool of_rows, float start,
                  float end);
// The room that it needs right of the canvas.
float color_bar_width(const ColorScale& scale);
void draw_color_bar(const Canvas& canvas, const Coloring& coloring, const Statistics& statistics);

// Between tiles, and between cells when they are large.
void draw_borders(const Canvas& canvas, const Plane& plane);
// Between the blocks of a quantized tensor, and up close between the groups that share a scale.
// `block` gives their size, if the tensor's type does not.
void draw_block_borders(const Canvas& canvas, const Viewer& viewer, const LazyTensor& tensor, int64_t block);

// Between the chunks that several ranks saved.
void draw_rank_borders(const Canvas& canvas, const Viewer& viewer);

struct BorderStyle {
  ImU32 color;
  float thickness;
  bool may_hide_values = false;  // Otherwise a line that could is only a tick at either edge.
};
// Between each `elements` of the layout's memory. Returns how many lines it drew.
int draw_borders_of(const Canvas& canvas, const Viewer& viewer, const Layout& layout, int64_t elements,
                    BorderStyle style);
void draw_landmarks(const Canvas& canvas, const Grid& grid, const Coloring& coloring);
void draw_selection(const Canvas& canvas, const Viewer& viewer, const Selection& selection);
// The boxes are in the view's indices.
void draw_outlines(const Canvas& canvas, const Viewer& viewer, std::span<const Slab> boxes);
void draw_notes(const Canvas& canvas, const Viewer& viewer);
// Covers what a grid still lacks, so that nobody takes it for zeros.
void draw_unread(const Canvas& canvas, const Grid& grid);
void draw_threads(const Canvas& canvas, const Viewer& viewer, std::span<const ThreadMark> threads);
void draw_cell_outline(const Canvas& canvas, PlanePoint point);

}  // namespace tensorloupe::ui
