#pragma once

#include <optional>

#include "core/memory/kernel/typed_access.h"

namespace tensorloupe {

// Asks for a cheaper index that still does the work of the given one.
struct IndexTask {
  enum class Keeps : uint8_t {
    elements,  // The block, over all its iterations, reads the same.
    rows,      // Each thread stays in its row.
    cells,     // Each thread has the same subscripts.
  };

  // Why the source is no answer, as a sentence. Empty if it is one.
  std::string objection(const std::string& source) const;

  TypedAccess given;
  Backing backing;
  Keeps keeps = Keeps::elements;
  std::optional<int64_t> wavefronts;  // The most, for any warp and iteration.
  std::optional<int64_t> sectors;
  std::optional<int64_t> bytes;  // Of the array.
};

}  // namespace tensorloupe
