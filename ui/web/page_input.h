#pragma once

#include <deque>

#include "core/formats/json/fields.h"
#include "ui/kit/surface.h"

namespace tensorloupe::ui {

// The page's keys, pointer, size and clipboard, as ImGui's.
class PageInput {
 public:
  PageInput();
  PageInput(const PageInput&) = delete;
  PageInput& operator=(const PageInput&) = delete;
  ~PageInput() = default;

  // Fails if it is not one of input.js's events.
  void take(const Json& event);
  // Lets go of all keys and buttons.
  void start_over();

  // The number of the last event that ImGui has acted on. The page predicts the effect of the later ones.
  int64_t last_handled();
  std::optional<std::string> take_copied() { return std::exchange(copied_, std::nullopt); }

  PixelSize size = kUsualSize;
  float scale = 1;
  bool is_hidden = false;

 private:
  struct Queued {
    int64_t number;
    unsigned next_in_imgui;
  };

  std::deque<Queued> queued_;
  int64_t last_handled_ = 0;
  std::optional<std::string> copied_;
  std::string pasted_;
  bool is_paste_fresh_ = false;
};

}  // namespace tensorloupe::ui
