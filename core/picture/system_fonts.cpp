#include "core/picture/system_fonts.h"

#include <fontconfig/fontconfig.h>

#include <memory>
#include <span>
#include <string_view>

#include "core/base/system.h"

namespace tensorloupe {
namespace {

template <class Object, void (*kDestroy)(Object*)>
using Owned = std::unique_ptr<Object, decltype([](Object* object) { kDestroy(object); })>;

// The library's own default is a path on the machine that built it.
FcConfig* load_config() {
  Owned<FcConfig, FcConfigDestroy> system(FcConfigCreate());
  const auto* path = reinterpret_cast<const FcChar8*>("/etc/fonts/fonts.conf");
  const bool is_loaded = system && environment_variable("FONTCONFIG_FILE").empty() &&
                         FcConfigParseAndLoad(system.get(), path, FcFalse) == FcTrue &&
                         FcConfigBuildFonts(system.get()) == FcTrue;
  const FcFontSet* fonts = is_loaded ? FcConfigGetFonts(system.get(), FcSetSystem) : nullptr;
  return fonts != nullptr && fonts->nfont > 0 ? system.release() : FcInitLoadConfigAndFonts();
}

// Every installed font, the most like a plain sans-serif first. Made once, and only if a character is missing.
struct Catalogue {
  Catalogue() : config(load_config()) {
    const Owned<FcPattern, FcPatternDestroy> pattern(FcNameParse(reinterpret_cast<const FcChar8*>("sans-serif")));
    if (!config || !pattern) return;
    FcConfigSubstitute(config.get(), pattern.get(), FcMatchPattern);
    FcDefaultSubstitute(pattern.get());
    FcResult result = FcResultMatch;
    fonts.reset(FcFontSort(config.get(), pattern.get(), FcFalse, nullptr, &result));
  }

  Owned<FcConfig, FcConfigDestroy> config;
  Owned<FcFontSet, FcFontSetDestroy> fonts;
};

std::string_view text_property(FcPattern* font, const char* name) {
  FcChar8* text = nullptr;
  return FcPatternGetString(font, name, 0, &text) == FcResultMatch ? reinterpret_cast<const char*>(text) : "";
}

bool flag_property(FcPattern* font, const char* name) {
  FcBool flag = FcFalse;
  return FcPatternGetBool(font, name, 0, &flag) == FcResultMatch && flag == FcTrue;
}

}  // namespace

std::optional<SystemFont> system_font_for(char32_t character) {
  static const Catalogue catalogue;
  if (!catalogue.fonts) return std::nullopt;
  for (FcPattern* font : std::span(catalogue.fonts->fonts, catalogue.fonts->nfont)) {
    FcCharSet* characters = nullptr;
    int index = 0;
    if (FcPatternGetCharSet(font, FC_CHARSET, 0, &characters) != FcResultMatch ||
        FcCharSetHasChar(characters, character) == FcFalse ||
        FcPatternGetInteger(font, FC_INDEX, 0, &index) != FcResultMatch) {
      continue;
    }
    // The window's rasterizer takes plain outlines only. The index's upper half numbers a variable font's instances.
    const bool is_variable = flag_property(font, FC_VARIABLE) || index > 0xFFFF;
    const std::string_view outlines = text_property(font, FC_FONTFORMAT);
    if (flag_property(font, FC_OUTLINE) && !flag_property(font, FC_COLOR) &&
        text_property(font, FC_FONT_WRAPPER) == "SFNT" &&
        (outlines == "TrueType" || (outlines == "CFF" && !is_variable))) {
      return SystemFont{text_property(font, FC_FILE), index & 0xFFFF};
    }
  }
  return std::nullopt;
}

}  // namespace tensorloupe
