#pragma once

#include "core/inspect/token_labels.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// What the picture of one pane is drawn from.
struct Stage {
  Stage(Session& whole, size_t place)
      : session(whole),
        viewer(whole.panes.at(place).viewer),
        diff_view(whole.panes.at(place).diff_view),
        cache(whole.cache),
        frame(whole.frame),
        preferences(whole.preferences),
        pane(place) {}

  bool has_focus() const { return session.panes.focus() == pane; }
  // For the frame log, in which the pane in focus goes by the plain names.
  std::string logged(std::string_view name) const {
    return (has_focus() ? "" : "pane " + std::to_string(pane + 1) + " ") + std::string(name);
  }

  Session& session;
  Viewer& viewer;
  DiffView& diff_view;
  TensorCache& cache;
  FrameNotes& frame;
  const Preferences& preferences;
  size_t pane;
  std::vector<std::optional<AxisTokens>> tokens;  // By the view's axes.
};

}  // namespace tensorloupe::ui
