#pragma once

#include "core/document/viewer.h"
#include "ui/heatmap/canvas.h"

// What is drawn round and over the heatmap.
namespace tensorloupe::ui {

void draw_rulers(const Canvas& canvas, const Plane& plane);
// The room that it needs right of the canvas.
float color_bar_width(const ColorScale& scale);
void draw_color_bar(const Canvas& canvas, const Coloring& coloring, const Statistics& statistics);

// Between tiles, and between cells when they are large.
void draw_borders(const Canvas& canvas, const Plane& plane);
// Between the blocks of a quantized tensor, and up close between the groups that share a scale.
void draw_block_borders(const Canvas& canvas, const Viewer& viewer);
void draw_landmarks(const Canvas& canvas, const Grid& grid, const Coloring& coloring);
void draw_selection(const Canvas& canvas, const Viewer& viewer, const Selection& selection);
void draw_cell_outline(const Canvas& canvas, PlanePoint point);

}  // namespace tensorloupe::ui
