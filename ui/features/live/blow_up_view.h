#pragma once

#include "core/link/blow_up.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// The sentence, and what led up to it, by layer and step.
class BlowUpView {
 public:
  void draw(Session& session, const link::BlowUp& blow_up);

 private:
  int measure_ = 0;
};

// In the current document, which holds the evidence.
void show_first_bad(Session& session, const link::BlowUp& blow_up);

}  // namespace tensorloupe::ui
