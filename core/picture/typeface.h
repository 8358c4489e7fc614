#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/picture/image.h"

namespace tensorloupe {

// Draws text into images, with no display.
class Typeface {
 public:
  Typeface(std::string_view font_file, double pixels);
  ~Typeface();

  int width(std::string_view text) const;
  // Shortened with an ellipsis if it is wider.
  std::string fitted(std::string_view text, int most_width) const;
  // `middle` is half way up a digit. `align` is 0 for text that starts at x, 0.5 for centred, 1 for ending there.
  void draw(Image& image, std::string_view text, double x, double middle, double align, Rgb color) const;

 private:
  struct Faces;
  std::unique_ptr<Faces> faces_;
  double pixels_;
};

}  // namespace tensorloupe
