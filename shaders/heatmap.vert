#version 330 core

// One triangle that covers the viewport.
out vec2 place;  // 0 to 1, from the top left.

void main() {
  place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
  gl_Position = vec4(place.x * 2.0 - 1.0, 1.0 - place.y * 2.0, 0.0, 1.0);
}
