#pragma once

#include <imgui.h>

#include <memory>
#include <vector>

#include "ui/state/session.h"

namespace tensorloupe::ui {

// Lays the panels out in the window.
class Shell {
 public:
  Shell();

  // Between ImGui's NewFrame and Render.
  void draw(Session& session);

 private:
  struct OpenSection {
    const char* title;
    std::unique_ptr<Panel> panel;
    bool open = true;
  };

  void drop_stale_filter(Session& session);
  void draw_panes(Session& session, float height);
  void draw_middle(Session& session, ImVec2 corner, ImVec2 size);
  void draw_inspector(Session& session);
  void draw_dialog(Session& session);

  std::unique_ptr<Panel> tree_, toolbar_, heatmap_, welcome_, drawer_, lesson_;
  std::vector<OpenSection> sections_;
  std::unique_ptr<Dialog> dialog_;
  std::unique_ptr<Dialog> closed_dialog_;  // Until the frame that it last drew, textures and all, has been rendered.
  std::vector<std::string> filtered_;      // The documents that were open when the filter was last typed.
  std::string filter_;
  bool narrow_ = false;
  float lesson_width_ = 350;
  float memory_share_ = 0.58F;
  float toolbar_height_ = 0;
};

}  // namespace tensorloupe::ui
