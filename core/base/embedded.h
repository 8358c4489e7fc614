#pragma once

#include <string_view>

// Files built into the program; see cmake/embed.cmake.
namespace tensorloupe::embedded {

std::string_view label_font();
std::string_view strong_font();
std::string_view number_font();
std::string_view fallback_font();
std::string_view colormaps();
std::string_view lessons();

}  // namespace tensorloupe::embedded
