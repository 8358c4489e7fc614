#include "ui/gl/texture.h"

#include <glad/glad.h>

#include "core/base/text.h"

namespace tensorloupe::ui {
namespace {

struct GlFormat {
  GLint internal;
  GLenum layout;
  GLenum type;
};

GlFormat gl_format(Texture::Format format) {
  if (format == Texture::Format::rgb) return {GL_RGB8, GL_RGB, GL_UNSIGNED_BYTE};
  if (format == Texture::Format::shade) return {GL_R16UI, GL_RED_INTEGER, GL_UNSIGNED_SHORT};
  return {GL_R32I, GL_RED_INTEGER, GL_INT};
}

GlHandle new_texture() {
  GLuint name = 0;
  glGenTextures(1, &name);
  return {name, [](unsigned texture) { glDeleteTextures(1, &texture); }};
}

}  // namespace

Texture::Texture(Format format, PixelSize size) : handle_(new_texture()), format_(format), size_(size) {
  const GlFormat gl = gl_format(format);
  glBindTexture(GL_TEXTURE_2D, name());
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
  glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
  glTexImage2D(GL_TEXTURE_2D, 0, gl.internal, size.width, size.height, 0, gl.layout, gl.type, nullptr);
  if (const GLenum error = glGetError(); error != GL_NO_ERROR) {
    fail("OpenGL could not make a {}×{} texture (error {:#x})", size.width, size.height, error);
  }
}

Texture::Texture(const Image& image) : Texture(Format::rgb, {image.width(), image.height()}) {
  write(&image.at(0, 0), size_);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the texture.
void Texture::write(const void* texels, PixelSize size) {
  const GlFormat gl = gl_format(format_);
  glBindTexture(GL_TEXTURE_2D, name());
  glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
  glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, size.width, size.height, gl.layout, gl.type, texels);
}

}  // namespace tensorloupe::ui
