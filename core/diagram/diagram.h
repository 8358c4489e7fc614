#pragma once

#include <filesystem>

#include "core/diagram/sheet.h"

namespace tensorloupe {

Sheet draw_diagram(const Scene& scene, const Ink& ink, float width, float height);

// On white, under a title, with whatever the scene still lacks read or worked out first. PNG or SVG.
void export_diagram(Scene scene, TensorCache& cache, PixelSize size, const std::filesystem::path& path);

// One file for each topic.
void draw_addresses(Sheet& sheet, Rect area);
void draw_bits(Sheet& sheet, Rect area);
void draw_access(Sheet& sheet, Rect area);
void draw_fixes(Sheet& sheet, Rect area);
void draw_cute(Sheet& sheet, Rect area);
// The room in which every cell has its label. Empty if there are too many for one picture.
std::optional<Point> room_for_cute(const CuteStudy& study);
void draw_bandwidth(Sheet& sheet, Rect area);
void draw_byte_maps(Sheet& sheet, Rect area);
void draw_signal(Sheet& sheet, Rect area);

}  // namespace tensorloupe
