#include "ui/shell/pacer.h"

#include "ui/state/session.h"

namespace tensorloupe::ui {

std::optional<double> Pacer::begin_wait(const FrameNotes& notes) {
  constexpr double kWithoutVerticalSync = 0.004;
  if (notes.is_animating) return kWithoutVerticalSync;
  if (frames_owed_ > 0) return 0;
  frames_owed_ = notes.busy ? 1 : kSettlingFrames;
  if (notes.busy) return 0.1;
  return notes.has_timer ? std::optional(0.5) : std::nullopt;
}

Pacer::Frame Pacer::judge(const FrameNotes& notes, bool had_input) {
  frames_owed_ = had_input || (was_busy_ && !notes.busy) ? kSettlingFrames : frames_owed_ - 1;
  was_busy_ = notes.busy;
  // A stream of changes may keep it from ever settling.
  const bool is_skipped =
      frames_owed_ > 0 && !had_input && !notes.is_animating && skipped_in_a_row_ < 2 * kSettlingFrames;
  skipped_in_a_row_ = is_skipped ? skipped_in_a_row_ + 1 : 0;
  if (is_skipped) return Frame::skipped;
  return frames_owed_ <= 0 && !notes.busy ? Frame::final : Frame::passing;
}

}  // namespace tensorloupe::ui
