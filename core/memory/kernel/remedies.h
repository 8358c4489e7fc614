#pragma once

#include "core/base/text.h"
#include "core/memory/kernel/kernel_access.h"

namespace tensorloupe {

// Changes of an array's layout that free all its accesses of bank conflicts.
struct Remedies {
  struct Rewrite {
    std::string source;  // All of it.
    std::string lines;   // The declaration, and the chosen access.
  };
  struct Padding {
    std::string text() const { return fmt("Rows of {} padded by {}", row, extra); }
    int64_t row;
    int64_t extra;  // Elements after each row.
  };

  std::optional<Padding> padding;
  std::optional<Rewrite> padded;
  std::optional<Swizzle> swizzle;  // Of no bits if there is no conflict.
  std::optional<Rewrite> swizzled;
  std::string obstacle;  // Why nothing is rewritten, as a sentence.
};

// For the array of the chosen site, without the access's own swizzle. Each rewrite has been read back and checked.
Remedies find_remedies(TypedAccess typed, const Backing& backing, OpenNames open_names);

}  // namespace tensorloupe
