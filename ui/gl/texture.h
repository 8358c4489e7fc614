#pragma once

#include <cstdint>
#include <utility>

#include "core/picture/image.h"

namespace tensorloupe::ui {

// Owns the name of any OpenGL object.
class GlHandle {
 public:
  GlHandle(unsigned name, void (*destroy)(unsigned)) : name_(name), destroy_(destroy) {}
  GlHandle(GlHandle&& other) noexcept : name_(std::exchange(other.name_, 0)), destroy_(other.destroy_) {}
  GlHandle& operator=(GlHandle&&) = delete;
  ~GlHandle() {
    if (name_ != 0) destroy_(name_);
  }

  unsigned get() const { return name_; }

 private:
  unsigned name_;
  void (*destroy_)(unsigned);
};

// Not filtered: texels stay sharp.
class Texture {
 public:
  enum class Format : uint8_t { rgb, shade, integer };

  Texture(Format format, PixelSize size);
  explicit Texture(const Image& image);

  unsigned name() const { return handle_.get(); }
  PixelSize size() const { return size_; }
  // Into the top left.
  void write(const void* texels, PixelSize size);

 private:
  GlHandle handle_;
  Format format_;
  PixelSize size_;
};

}  // namespace tensorloupe::ui
