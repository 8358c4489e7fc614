#pragma once

#include <cstdint>
#include <optional>

namespace tensorloupe::ui {

struct FrameNotes;

// Decides how long the window may sleep, and which frames reach the screen. ImGui takes a few frames to settle after a
// change. They are cheap to lay out, but painting them takes the GPU or the cores from a program that is being watched.
class Pacer {
 public:
  enum class Frame : uint8_t { skipped, passing, final };

  // Before each frame, with the notes of the last. In seconds; none means until something happens.
  std::optional<double> begin_wait(const FrameNotes& notes);
  // Once the frame is laid out.
  Frame judge(const FrameNotes& notes, bool had_input);

 private:
  static constexpr int kSettlingFrames = 3;

  int frames_owed_ = kSettlingFrames;
  int skipped_in_a_row_ = 0;
  bool was_busy_ = false;
};

}  // namespace tensorloupe::ui
