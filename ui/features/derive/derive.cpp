#include "ui/features/derive/derive.h"

#include "core/document/results.h"
#include "core/inspect/spectrum_view.h"

namespace tensorloupe::ui {

Feature derive_feature() {
  return {.actions = {separated(tab_action("Debug", "Spectrum", kShift | ImGuiKey_F6,
                                           "Plot the matrix's singular values, and try a lower rank."))},
          .tabs = {{"Spectrum", 35, make_spectrum_panel, Activity::approximating}},
          .install = [](Session& session) { session.add<SpectrumView>(session.cache, session.queues.models); },
          .begin_frame =
              [](Session& session, bool holds_still) {
                if (!holds_still) follow_operands(session.workspace);
                if (activity_of(session) != Activity::approximating) session.get<SpectrumView>().rest();
              },
          .record = [](const Session& session,
                       SavedWorkspace& workspace) { workspace.screen["rank"] = session.get<SpectrumView>().rank; },
          .restore =
              [](Session& session, const SavedWorkspace& workspace) {
                session.get<SpectrumView>().rank = workspace.screen.value("rank", int64_t{0});
              }};
}

}  // namespace tensorloupe::ui
