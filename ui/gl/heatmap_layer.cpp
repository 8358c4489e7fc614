#include "ui/gl/heatmap_layer.h"

#include <glad/glad.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/compute/memory.h"

namespace tensorloupe::embedded {
std::string_view heatmap_vertex_shader();
std::string_view heatmap_fragment_shader();
}  // namespace tensorloupe::embedded

namespace tensorloupe::ui {
namespace {

void attach_shader(GLuint program, GLenum stage, std::string_view source) {
  const GlHandle shader(glCreateShader(stage), [](unsigned name) { glDeleteShader(name); });
  const char* text = source.data();
  const auto length = static_cast<GLint>(source.size());
  glShaderSource(shader.get(), 1, &text, &length);
  glCompileShader(shader.get());
  glAttachShader(program, shader.get());
}

GlHandle build_program() {
  GlHandle program(glCreateProgram(), [](unsigned name) { glDeleteProgram(name); });
  attach_shader(program.get(), GL_VERTEX_SHADER, embedded::heatmap_vertex_shader());
  attach_shader(program.get(), GL_FRAGMENT_SHADER, embedded::heatmap_fragment_shader());
  glLinkProgram(program.get());
  GLint linked = GL_FALSE;
  glGetProgramiv(program.get(), GL_LINK_STATUS, &linked);
  if (linked == GL_FALSE) {
    std::array<char, 1024> log{};
    glGetProgramInfoLog(program.get(), log.size(), nullptr, log.data());
    fail("OpenGL could not build the heatmap shader: {}", std::string(log.data()));
  }
  return program;
}

GlHandle new_vertex_array() {
  GLuint name = 0;
  glGenVertexArrays(1, &name);
  return {name, [](unsigned array) { glDeleteVertexArrays(1, &array); }};
}

void write_cell_table(std::optional<Texture>& texture, const AxisCamera& axis, const Bins& bins) {
  if (!texture || texture->size().width != axis.pixels)
    texture.emplace(Texture::Format::integer, PixelSize{axis.pixels, 1});
  texture->write(axis.cell_of_each_pixel(bins).data(), texture->size());
}

}  // namespace

HeatmapLayer::HeatmapLayer(Route::Kind route)
    : route_(route),
      program_(build_program()),
      vertex_array_(new_vertex_array()),
      palette_(Texture::Format::rgb, {kShades, 1}) {}

void HeatmapLayer::write_shades(const Grid& grid, const ColorScale& scale) {
  const PixelSize size{static_cast<int>(grid.key.columns.cells), static_cast<int>(grid.key.rows.cells)};
  const PixelSize old = shades_ ? shades_->size() : PixelSize{};
  if (!shades_ || old.width < size.width || old.height < size.height) {
    // Registering with CUDA is slow, so the texture only grows, and in large steps.
    const auto grown = [](int had, int needed) { return std::max(had, (needed + 511) / 512 * 512); };
    interop_.reset();
    shades_.emplace(Texture::Format::shade, PixelSize{grown(old.width, size.width), grown(old.height, size.height)});
  }
  if (route_ == Route::Kind::interop && grid.cells.device() == Device::cuda) {
    if (!interop_) interop_ = share_with_cuda(*shades_);
    interop_->write(grid.cells, scale);
  } else {
    shades_->write(download_shades(grid.cells, scale).data(), size);
  }
}

void HeatmapLayer::draw(const std::shared_ptr<const Grid>& grid, const Coloring& coloring, const Camera& camera,
                        ImVec2 corner) {
  if (written_grid_.lock() != grid || written_scale_ != coloring.scale) {
    write_shades(*grid, coloring.scale);
    written_grid_ = grid;
    written_scale_ = coloring.scale;
  }
  palette_.write(coloring.colormap->palette.data(), palette_.size());
  write_cell_table(column_cells_, camera.x(), grid->key.columns);
  write_cell_table(row_cells_, camera.y(), grid->key.rows);
  corner_ = corner;
  size_ = {camera.x().pixels, camera.y().pixels};

  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddCallback([](const ImDrawList*,
                      const ImDrawCmd* command) { static_cast<HeatmapLayer*>(command->UserCallbackData)->render(); },
                   this);
  list.AddCallback(ImDrawCallback_ResetRenderState, nullptr);  // NOLINT(performance-no-int-to-ptr)
}

void HeatmapLayer::render() const {
  if (!shades_ || !column_cells_ || !row_cells_) return;
  const ImGuiIO& io = ImGui::GetIO();
  const ImVec2 from_bottom = ImVec2(corner_.x, io.DisplaySize.y - corner_.y) * io.DisplayFramebufferScale;
  glViewport(static_cast<int>(std::lround(from_bottom.x)), static_cast<int>(std::lround(from_bottom.y)) - size_.height,
             size_.width, size_.height);
  glDisable(GL_SCISSOR_TEST);
  glDisable(GL_BLEND);
  glUseProgram(program_.get());
  // Downwards, so that unit 0, which ImGui uses, ends up active.
  int unit = 4;
  for (const auto& [uniform, texture] : {std::pair("shades", &*shades_),
                                         {"palette", &palette_},
                                         {"column_cells", &*column_cells_},
                                         {"row_cells", &*row_cells_}}) {
    glActiveTexture(GL_TEXTURE0 + --unit);
    glBindTexture(GL_TEXTURE_2D, texture->name());
    glUniform1i(glGetUniformLocation(program_.get(), uniform), unit);
  }
  glBindVertexArray(vertex_array_.get());
  glDrawArrays(GL_TRIANGLES, 0, 3);
}

}  // namespace tensorloupe::ui
