#pragma once

#include <filesystem>
#include <vector>

#include "core/picture/colormap.h"

namespace tensorloupe {

struct PixelSize {
  static PixelSize parse(std::string_view text);  // 800x600

  int width = 0;
  int height = 0;
};

class Image {
 public:
  Image() = default;
  Image(PixelSize size, Rgb color) : size_(size), pixels_(static_cast<size_t>(size.width) * size.height, color) {}

  int width() const { return size_.width; }
  int height() const { return size_.height; }
  Rgb& at(int x, int y) { return pixels_[static_cast<size_t>(y) * size_.width + x]; }
  const Rgb& at(int x, int y) const { return pixels_[static_cast<size_t>(y) * size_.width + x]; }

  // These are clipped to the image.
  void blend(int x, int y, Rgb color, double opacity);
  void fill(int x, int y, int width, int height, Rgb color);
  void paste(int x, int y, const Image& other);
  void ring(double x, double y, double radius, double thickness, Rgb color);

  std::vector<std::byte> png() const;
  void save_png(const std::filesystem::path& path) const;

 private:
  PixelSize size_;
  std::vector<Rgb> pixels_;
};

}  // namespace tensorloupe
