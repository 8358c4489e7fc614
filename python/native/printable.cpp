#include "core/base/text.h"

// In place of core's, which needs a Unicode library. The names here are the program's own, not a file's.
std::string tensorloupe::printable(std::string_view text) { return std::string(text); }
