#include "ui/features/learn/controls.h"

#include "core/compute/initializers.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/state/actions.h"

namespace tensorloupe::ui {
namespace {

template <class Table>
std::vector<Option> options_of(const Table& table) {
  std::vector<Option> options;
  options.reserve(table.size());
  for (const auto& row : table) options.push_back({std::string(row.title), std::string(row.description)});
  return options;
}

// The options are in the order of the enumeration.
template <class Choice, class Control>
void choose(Choice& choice, float width, Control control) {
  int chosen = static_cast<int>(choice);
  ImGui::SetNextItemWidth(dp(width));
  if (control(chosen)) choice = static_cast<Choice>(chosen);
}

void next(float width) { continue_line(dp(width), dp(8)); }

void draw_tint(DiagramChoices& choices) {
  next(112);
  choose(choices.tint, 112,
         [](int& chosen) { return dropdown("Colour", options_of(kTints), chosen, "What the colours tell."); });
}

void draw_warp(DiagramChoices& choices) {
  const std::array options{Option{"Row", "32 threads along a row."}, Option{"Column", "32 threads down a column."},
                           Option{"Tile", "4 rows of 8 threads."}, Option{"Index", "Type your own kernel's index."}};
  next(216);
  int chosen = choices.is_typed ? 3 : static_cast<int>(choices.warp);
  ImGui::SetNextItemWidth(dp(216));
  if (segmented("warp", options, chosen)) {
    choices.is_typed = chosen == 3;
    if (!choices.is_typed) choices.warp = static_cast<WarpShape>(chosen);
  }
  next(84);
  choose(choices.memory, 84,
         [](int& picked) { return dropdown("Memories", options_of(kMemories), picked, "Which memory to show."); });
}

void draw_measure(Session& session) {
  next(100);
  action_button(session, "Measure", session.get<DiagramView>().is_measuring() ? "Measuring…" : nullptr, dp(100));
}

void draw_stack(DiagramChoices& choices) {
  Initializer& initializer = choices.stack.initializer;
  std::vector<Option> options;
  for (const InitializerInfo& row : all_initializers())
    options.push_back({std::string(row.name), std::string(row.formula)});
  int chosen = static_cast<int>(&info(initializer.kind) - all_initializers().data());
  ImGui::SetNextItemWidth(dp(124));
  if (dropdown("Stack initializer", options, chosen, "What fills the weights of every layer."))
    initializer = all_initializers()[chosen].kind;
  ImGui::SameLine();
  ImGui::AlignTextToFramePadding();
  label_text("×", colors().faint);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(dp(70));
  number_field("Stack scale", initializer.scale, "Multiplies every weight.", 1e-4);
  const std::array activations{Option{"Linear", "No activation."}, Option{"ReLU", "Negative values become 0."},
                               Option{"tanh", "Values are squeezed between −1 and 1."}};
  next(164);
  choose(choices.stack.activation, 164, [&](int& picked) { return segmented("activation", activations, picked); });
  next(90);
  toggle_button("Others", choices.compares_initializers, "Draw the usual initializers beside this one.");
}

}  // namespace

void draw_diagram_controls(Session& session) {
  DiagramChoices& choices = session.get<DiagramView>().choices;
  if (ImGui::GetContentRegionAvail().x >= dp(1020)) {
    choose(choices.topic, 440, [](int& chosen) { return segmented("topic", options_of(kTopics), chosen); });
  } else {
    choose(choices.topic, 112, [](int& chosen) {
      return dropdown("Topic", options_of(kTopics), chosen, "What the diagram is about.", key_for("Next topic"));
    });
  }
  if (choices.topic == Topic::addresses || choices.topic == Topic::bits) draw_tint(choices);
  if (choices.topic == Topic::addresses) {
    next(52);
    action_button(session, "Traversal path", "Path", dp(52));
    next(70);
    toggle_button("Sectors", choices.shows_sectors, "Mark where each 32-byte sector begins.", dp(70));
    next(66);
    action_button(session, "Replay the change", "Replay", dp(66));
  }
  if (choices.topic == Topic::access) draw_warp(choices);
  if (choices.topic == Topic::access && choices.is_typed) {
    next(56);
    ImGui::BeginDisabled(choices.is_task || choices.conceals);
    toggle_button("Fix it", choices.shows_fixes, "Find the least padding and a swizzle that remove the bank conflicts.",
                  dp(56));
    ImGui::EndDisabled();
  }
  if (choices.topic == Topic::access || choices.topic == Topic::bandwidth) draw_measure(session);
  next(76);
  action_button(session, "Export diagram…", "Export…", dp(76));
  if (choices.topic == Topic::signal) draw_stack(choices);
}

}  // namespace tensorloupe::ui
