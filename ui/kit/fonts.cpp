#include "ui/kit/fonts.h"

#include <imgui.h>
#include <imgui_internal.h>

#include <algorithm>
#include <utility>

#include "core/base/embedded.h"
#include "core/base/system.h"
#include "core/base/text.h"
#include "core/picture/system_fonts.h"

namespace tensorloupe::ui {
namespace {

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c & 0x80) == 0; });
}

Fonts& current() { return *static_cast<Fonts*>(ImGui::GetIO().Fonts->UserData); }

// With `into`, it only supplies the characters which that font lacks.
ImFont* add_font(std::string_view file, ImFont* into = nullptr, int index = 0) {
  ImFontConfig config;
  config.FontDataOwnedByAtlas = false;
  config.MergeMode = into != nullptr;
  config.DstFont = into;
  config.FontNo = index;
  return ImGui::GetIO().Fonts->AddFontFromMemoryTTF(const_cast<char*>(file.data()), static_cast<int>(file.size()),
                                                    kLabelSize, &config);
}

bool is_in_every_font(char32_t character) {
  return std::ranges::all_of(ImGui::GetIO().Fonts->Fonts,
                             [&](ImFont* font) { return font->IsGlyphInFont(static_cast<ImWchar>(character)); });
}

}  // namespace

Fonts::Fonts() {
  ImGui::GetIO().Fonts->UserData = this;
  for (const std::string_view file : {embedded::label_font(), embedded::strong_font(), embedded::number_font()})
    add_font(embedded::fallback_font(), add_font(file));
}

Fonts::~Fonts() { ImGui::GetIO().Fonts->UserData = nullptr; }

void Fonts::want(std::string_view text) {
  if (is_ascii(text)) return;
  Fonts& fonts = current();
  while (!text.empty()) {
    const char32_t character = pop_character(text);
    if (character >= 0x80 && !fonts.is_drawable_.contains(character)) fonts.wanted_.insert(character);
  }
}

std::string Fonts::drawable(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  want(text);
  std::string result;
  while (!text.empty()) {
    const char32_t character = pop_character(text);
    const auto known = current().is_drawable_.find(character);
    if (known == current().is_drawable_.end() || known->second) {
      append_character(result, character);
    } else {
      result += fmt("\\u{{{:x}}}", static_cast<unsigned>(character));
    }
  }
  return result;
}

bool Fonts::add_font_for(char32_t character) {
  // ImGui counts a font's sources in four bits.
  constexpr size_t kMostFiles = 12;
  const std::optional<SystemFont> font = files_.size() < kMostFiles ? system_font_for(character) : std::nullopt;
  if (!font) return false;
  const auto [entry, is_new] = files_.try_emplace({font->path.string(), font->index});
  if (!is_new) return false;
  try {
    const InputFile file(font->path);
    entry->second = file.read_text(0, file.size());
  } catch (const Error&) {
    return false;
  }
  ImFontAtlas* atlas = ImGui::GetIO().Fonts;
  for (ImFont* into : atlas->Fonts) {
    add_font(entry->second, into, font->index);
    ImFontAtlasFontDiscardBakes(atlas, into, 0);  // They remember that the character was missing.
  }
  return is_in_every_font(character);
}

void Fonts::add_missing() {
  for (const char32_t character : std::exchange(wanted_, {}))
    is_drawable_[character] =
        character <= IM_UNICODE_CODEPOINT_MAX && (is_in_every_font(character) || add_font_for(character));
}

}  // namespace tensorloupe::ui
