#pragma once

#include <memory>
#include <vector>

#include "ui/state/session.h"

namespace tensorloupe::ui {

// The tabs below the heatmap, and the panel of the one that is open.
class DrawerPanel final : public Panel {
 public:
  DrawerPanel();
  void draw(Session& session) override;
  bool is_brief(const Session& session) const override;
  static float closed_height();

 private:
  std::vector<std::unique_ptr<Panel>> panels_;  // One for each of all_tabs().
};

}  // namespace tensorloupe::ui
