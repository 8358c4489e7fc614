#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace tensorloupe::ui {

inline constexpr float kLabelSize = 16;

// The embedded fonts, joined by the system's as text turns out to need them. There is one, as long as ImGui's context.
class Fonts {
 public:
  Fonts();
  Fonts(const Fonts&) = delete;
  Fonts& operator=(const Fonts&) = delete;
  ~Fonts();

  // Call with any text that is about to be drawn.
  static void want(std::string_view text);
  // Spells out the characters that no font has, so that two names never look the same.
  static std::string drawable(std::string_view text);

  bool has_missing() const { return !wanted_.empty(); }
  // Between frames.
  void add_missing();

 private:
  bool add_font_for(char32_t character);

  std::set<char32_t> wanted_;
  std::map<char32_t, bool> is_drawable_;
  std::map<std::pair<std::string, int>, std::string> files_;  // Their contents, by path and index.
};

}  // namespace tensorloupe::ui
