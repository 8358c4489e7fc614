#version 330 core

uniform usampler2D shades;  // One palette index per cell.
uniform sampler2D palette;
// Each pixel's cell, or -1. The camera fills these in f64, so the picture agrees with hovering at any index.
uniform isampler2D column_cells;
uniform isampler2D row_cells;

in vec2 place;
out vec4 color;

int cell_at(isampler2D cells, float along) {
  return texelFetch(cells, ivec2(along * float(textureSize(cells, 0).x), 0), 0).r;
}

void main() {
  ivec2 cell = ivec2(cell_at(column_cells, place.x), cell_at(row_cells, place.y));
  if (cell.x < 0 || cell.y < 0) discard;
  int shade = int(texelFetch(shades, cell, 0).r);
  if (shade >= textureSize(palette, 0).x) discard;  // In a browser, it has not come yet.
  color = vec4(texelFetch(palette, ivec2(shade, 0), 0).rgb, 1.0);
}
