#include "ui/features/derive/derive.h"
#include "ui/features/edit/edit.h"
#include "ui/features/files/files.h"
#include "ui/features/inspect/inspect.h"
#include "ui/features/learn/learn.h"
#include "ui/features/live/live.h"
#include "ui/features/look/look.h"
#include "ui/features/runs/runs.h"
#include "ui/shell/parts.h"

namespace tensorloupe::ui {

void install_features(Session& session) {
  const Feature help{{{"Help", "Find a command…", kCtrl | ImGuiKey_P, "Run any command by typing part of its name.",
                       nullptr, [](Session& s) { s.requests.dialog = make_palette_dialog(); }},
                      {"Help", "Keys and mouse…", ImGuiKey_F1, "List every key.", nullptr,
                       [](Session& s) { s.requests.dialog = make_help_dialog(); }}}};
  // Within a menu, their actions come in this order.
  register_features({edit_feature(), look_feature(), files_feature(), inspect_feature(), derive_feature(),
                     runs_feature(), live_feature(), learn_feature(), help});
  for (const Feature& feature : all_features()) {
    if (feature.install != nullptr) feature.install(session);
  }
}

}  // namespace tensorloupe::ui
