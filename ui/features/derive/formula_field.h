#pragma once

#include <imgui.h>

#include "core/inspect/formula_entry.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// Takes a view of the current tensor, or a formula. It answers each key with the result's shape, or the mistake.
class FormulaField {
 public:
  void draw(Session& session, float width);
  // Below the toolbar, once Enter has been refused.
  void draw_error() const;

 private:
  static int on_event(ImGuiInputTextCallbackData* data);
  void review(const Session& session);
  void complete(ImGuiInputTextCallbackData& data);
  void recall(ImGuiInputTextCallbackData& data, int step);
  void submit(Session& session);
  void underline(ImVec2 min, ImVec2 max) const;
  void draw_help(ImVec2 corner, float width);

  std::string text_;
  size_t cursor_ = 0;
  bool is_typing_ = false;
  bool was_refused_ = false;
  uint64_t scene_ = 0;

  std::optional<std::pair<std::string, size_t>> reviewed_;
  std::string preview_;
  std::optional<FormulaError> mistake_;
  Completions completions_;
  std::optional<size_t> chosen_;  // With the arrows. Tab takes the first otherwise.
  bool was_clicked_ = false;
  std::pair<ImVec2, ImVec2> list_;  // Where the choices are on screen.

  std::vector<std::string> history_;
  size_t recalled_ = 0;  // Counted back from the end.
};

}  // namespace tensorloupe::ui
