// The Debug menu.
#include "ui/actions.h"
#include "ui/debug_commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/panels/live.h"

namespace tensorloupe::ui {
namespace {

constexpr ImGuiKeyChord kCtrl = ImGuiMod_Ctrl;
constexpr ImGuiKeyChord kShift = ImGuiMod_Shift;

bool has_document(const Session& s) { return s.workspace.current().document != nullptr; }
bool has_tensor(const Session& s) { return static_cast<bool>(s.workspace.current()); }
bool is_comparing(const Session& s) { return s.diff_view.is_active(); }
bool has_steps(const Session& s) { return s.run.has_checkpoints(); }
bool has_list(const Session& s) {
  const Drawer tab = s.preferences.drawer;
  return tab == Drawer::findings || tab == Drawer::compare || tab == Drawer::quantize || tab == Drawer::live;
}

void begin_repair(Session& s) {
  if (s.frame.suggested_repair) return s.frame.suggested_repair();
  s.next_dialog = make_repair_dialog(s, {.replacement = 0});
}

template <Drawer kTab>
Action tab_action(const char* name, ImGuiKeyChord key, std::string_view description, bool starts_group) {
  return {"Debug",
          name,
          key,
          description,
          has_document,
          [](Session& s) { toggle_drawer(s, kTab); },
          [](const Session& s) { return s.preferences.drawer == kTab; },
          starts_group};
}

}  // namespace

// clang-format off
std::vector<Action> debug_actions() {
  return {
    tab_action<Drawer::findings>("Findings", ImGuiKey_F5, "Check every value of the document for faults.", false),
    tab_action<Drawer::map>("Model map", ImGuiKey_F6, "Show a statistic by layer and role, so that the odd one stands out.", false),
    {"Debug", "Next in the list", ImGuiKey_J, "Show the next finding, pair or tensor below the heatmap.",
     has_list, [](Session& s) { s.wanted_list_step = 1; }},
    {"Debug", "Previous in the list", kShift | ImGuiKey_J, "Show the previous finding, pair or tensor.",
     has_list, [](Session& s) { s.wanted_list_step = -1; }},
    {"Debug", "Repair…", kCtrl | ImGuiKey_J, "Replace NaN and infinities, clamp, scale, or set rows to the mean of the rest.",
     is_editable, begin_repair},

    tab_action<Drawer::compare>("Compare", ImGuiKey_F7, "Pair two documents' tensors, and explain each difference.", true),
    {"Debug", "Compare with a file…", kCtrl | ImGuiKey_D, "Open another file, and compare this document with it.",
     has_document, [](Session& s) { s.next_dialog = make_open_dialog(s, OpenFor::comparing); }},
    {"Debug", "Pin as A", kShift | ImGuiKey_B, "Compare the selection, or else the view, with whatever you show next.",
     has_tensor, pin_current_view},
    tab_action<Drawer::quantize>("Quantize", ImGuiKey_F8, "Preview what quantizing would do.", false),
    {"Debug", "Flip A and B", ImGuiKey_X, "Show one side at a time, in the same place.", is_comparing, flip_sides},
    {"Debug", "Difference alone", kShift | ImGuiKey_X, "Switch between the difference and all three pictures.",
     is_comparing, flip_difference},
    {"Debug", "Go to largest error", kShift | ImGuiKey_E, "Zoom to where the two differ most.",
     [](const Session& s) { return s.diff_view.worst_place().has_value(); }, go_to_largest_error},

    tab_action<Drawer::timeline>("Timeline", ImGuiKey_F9, "Follow a model through its checkpoints or saves.", true),
    {"Debug", "Open checkpoints…", kCtrl | ImGuiKey_T, "Open a folder of checkpoints as a timeline.",
     nullptr, [](Session& s) { s.next_dialog = make_open_dialog(s, OpenFor::checkpoints); }},
    {"Debug", "Watch", ImGuiKey_W, "Show each new save of the file or folder once it is whole.",
     [](const Session& s) { return s.run.is_watching() || (has_document(s) && !s.workspace.current().document->path().empty()); },
     toggle_watching, [](const Session& s) { return s.run.is_watching(); }},
    {"Debug", "Next step", ImGuiKey_RightBracket, "Show the next checkpoint.", has_steps, [](Session& s) { step_run(s, 1); }},
    {"Debug", "Previous step", ImGuiKey_LeftBracket, "Show the previous checkpoint.", has_steps, [](Session& s) { step_run(s, -1); }},
    {"Debug", "Show the change", kShift | ImGuiKey_W, "Set the tensor against the step or save before.",
     [](const Session& s) { return s.run.document() != nullptr; },
     [](Session& s) {
       s.preferences.show_change = !s.preferences.show_change;
       s.preferences.drawer = Drawer::timeline;
     },
     [](const Session& s) { return s.preferences.show_change; }},

    tab_action<Drawer::live>("Live", ImGuiKey_F12, "Follow the tensors of a running program.", true),
    {"Debug", "Pause", ImGuiKey_Period, "Hold a running program's tensors still. The program goes on.",
     [](const Session& s) { return s.live.is_paused || current_source(s) != nullptr; },
     [](Session& s) { s.live.is_paused = !s.live.is_paused; }, [](const Session& s) { return s.live.is_paused; }},
    {"Debug", "Fetch all", kShift | ImGuiKey_Period, "Take every tensor from one step and pause, to save or compare them.",
     [](const Session& s) { return current_source(s) != nullptr && current_source(s)->takes_requests(); },
     [](Session& s) { s.live.fetch_all(s.workspace.current().document); }},
  };
}
// clang-format on

}  // namespace tensorloupe::ui
