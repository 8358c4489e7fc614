#pragma once

#include <cstdint>

namespace tensorloupe {

// The job at hand. It decides what the current tensor is set against, what a running program sends, and which
// controls stand out.
enum class Activity : uint8_t {
  looking,
  studying_memory,
  checking,
  comparing,
  quantizing,
  approximating,
  following_steps
};

// Otherwise a running program need only send what is in sight.
inline bool needs_every_tensor(Activity activity) {
  return activity == Activity::checking || activity == Activity::comparing || activity == Activity::quantizing;
}

// Otherwise an edit would spoil what is being measured.
inline bool invites_edits(Activity activity) {
  return activity == Activity::looking || activity == Activity::studying_memory;
}

}  // namespace tensorloupe
