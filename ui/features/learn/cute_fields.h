#pragma once

#include "ui/features/learn/fields.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// The line of the memory panel that takes a CuTe layout.
class CuteFields {
 public:
  void draw(Session& session);

 private:
  ShapeField tile_;
};

}  // namespace tensorloupe::ui
