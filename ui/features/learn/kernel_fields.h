#pragma once

#include "core/memory/kernel/study.h"
#include "ui/features/learn/fields.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// The lines of the memory panel that take a kernel's index, its block, and a slider for each thing that may vary.
class KernelFields {
 public:
  void draw(Session& session);

 private:
  ShapeField block_;
  std::vector<std::string> replaced_;  // By fixes, for going back.
};

}  // namespace tensorloupe::ui
