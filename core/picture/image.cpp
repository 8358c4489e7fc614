#include "core/picture/image.h"

#include <png.h>

#include <algorithm>
#include <cmath>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

PixelSize PixelSize::parse(std::string_view text) {
  constexpr int64_t kLongest = 16384;
  const Shape sides = in_context("size", [&] { return parse_shape(text); });
  if (sides.size() != 2 || std::ranges::min(sides) < 1 || std::ranges::max(sides) > kLongest) {
    fail("size {} must be WIDTHxHEIGHT, each from 1 to {}", in_quotes(text), kLongest);
  }
  return {static_cast<int>(sides[0]), static_cast<int>(sides[1])};
}

void Image::blend(int x, int y, Rgb color, double opacity) {
  if (x < 0 || y < 0 || x >= width() || y >= height()) return;
  const auto mix = [&](uint8_t under, uint8_t over) {
    return static_cast<uint8_t>(std::lround(under + (over - under) * opacity));
  };
  Rgb& pixel = at(x, y);
  pixel = {mix(pixel.red, color.red), mix(pixel.green, color.green), mix(pixel.blue, color.blue)};
}

void Image::fill(int x, int y, int width, int height, Rgb color) {
  paste(x, y, Image({std::max(width, 0), std::max(height, 0)}, color));
}

void Image::paste(int x, int y, const Image& other) {
  for (int row = std::max(y, 0); row < std::min(y + other.height(), height()); ++row) {
    for (int column = std::max(x, 0); column < std::min(x + other.width(), width()); ++column)
      at(column, row) = other.at(column - x, row - y);
  }
}

void Image::ring(double x, double y, double radius, double thickness, Rgb color) {
  const double outer = radius + thickness;
  for (auto row = static_cast<int>(y - outer); row <= y + outer; ++row) {
    for (auto column = static_cast<int>(x - outer); column <= x + outer; ++column) {
      const double off_line = std::abs(std::hypot(column + 0.5 - x, row + 0.5 - y) - radius);
      blend(column, row, color, std::clamp(thickness / 2 + 0.5 - off_line, 0.0, 1.0));
    }
  }
}

std::vector<std::byte> Image::png() const {
  static_assert(sizeof(Rgb) == 3);
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(width()),
                   .height = static_cast<png_uint_32>(height()),
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};  // Filters gain nothing on flat colours or noise.
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::vector<std::byte> encoded(bytes);
  if (png_image_write_to_memory(&header, encoded.data(), &bytes, 0, pixels_.data(), 0, nullptr) == 0)
    fail("cannot encode the PNG: {}", static_cast<const char*>(header.message));
  encoded.resize(bytes);
  return encoded;
}

void Image::save_png(const std::filesystem::path& path) const {
  in_context(printable(path.string()), [&] {
    if (lower_case(path.extension().string()) != ".png")
      fail("pictures are saved as PNG, so the name must end in .png");
    const std::vector<std::byte> encoded = png();
    OutputFile out(path);
    out.write(encoded);
    out.commit();
  });
}

}  // namespace tensorloupe
