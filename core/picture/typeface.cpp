#include "core/picture/typeface.h"

#include <ft2build.h>
#include FT_FREETYPE_H

#include <cmath>
#include <vector>

#include "core/base/embedded.h"
#include "core/base/text.h"
#include "core/picture/system_fonts.h"

namespace tensorloupe {
namespace {

void check(FT_Error error) {
  if (error != 0) fail("cannot draw text: FreeType error {}", error);
}

}  // namespace

struct Typeface::Faces {
  FT_Face add(FT_Face face) {
    list.emplace_back(face, FT_Done_Face);
    check(FT_Set_Pixel_Sizes(face, 0, pixels));
    return face;
  }

  FT_Face face_for(char32_t character) {
    for (const auto& face : list) {
      if (FT_Get_Char_Index(face.get(), character) != 0) return face.get();
    }
    const std::optional<SystemFont> font = system_font_for(character);
    FT_Face face = nullptr;
    if (!font || FT_New_Face(library.get(), font->path.c_str(), font->index, &face) != 0) return list.front().get();
    return add(face);
  }

  // Valid until the next call.
  FT_GlyphSlot glyph(char32_t character) {
    FT_Face face = face_for(character);
    check(FT_Load_Char(face, character, FT_LOAD_RENDER | FT_LOAD_TARGET_LIGHT | FT_LOAD_NO_BITMAP));
    return face->glyph;
  }

  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library{nullptr, FT_Done_FreeType};
  std::vector<std::unique_ptr<FT_FaceRec, decltype(&FT_Done_Face)>> list;
  FT_UInt pixels = 0;
};

Typeface::Typeface(std::string_view font_file, double pixels) : faces_(std::make_unique<Faces>()), pixels_(pixels) {
  FT_Library library = nullptr;
  check(FT_Init_FreeType(&library));
  faces_->library.reset(library);
  faces_->pixels = std::lround(pixels);
  for (const std::string_view file : {font_file, embedded::fallback_font()}) {
    FT_Face face = nullptr;
    check(FT_New_Memory_Face(library, reinterpret_cast<const FT_Byte*>(file.data()), std::ssize(file), 0, &face));
    faces_->add(face);
  }
}

Typeface::~Typeface() = default;

int Typeface::width(std::string_view text) const {
  int total = 0;
  while (!text.empty()) total += static_cast<int>(faces_->glyph(pop_character(text))->advance.x / 64);
  return total;
}

std::string Typeface::fitted(std::string_view text, int most_width) const {
  if (width(text) <= most_width) return std::string(text);
  std::string_view rest = text;
  const char* end = text.begin();
  for (int used = width("…");
       !rest.empty() && (used += static_cast<int>(faces_->glyph(pop_character(rest))->advance.x / 64)) <= most_width;) {
    end = rest.begin();
  }
  return std::string(text.begin(), end) + "…";
}

void Typeface::draw(Image& image, std::string_view text, double x, double middle, double align, Rgb color) const {
  auto pen = static_cast<int>(std::lround(x - align * width(text)));
  const auto baseline = static_cast<int>(std::lround(middle + 0.33 * pixels_));
  while (!text.empty()) {
    const FT_GlyphSlotRec& glyph = *faces_->glyph(pop_character(text));
    for (int row = 0; row < static_cast<int>(glyph.bitmap.rows); ++row) {
      for (int column = 0; column < static_cast<int>(glyph.bitmap.width); ++column) {
        image.blend(pen + glyph.bitmap_left + column, baseline - glyph.bitmap_top + row, color,
                    glyph.bitmap.buffer[row * glyph.bitmap.pitch + column] / 255.0);
      }
    }
    pen += static_cast<int>(glyph.advance.x / 64);
  }
}

}  // namespace tensorloupe
