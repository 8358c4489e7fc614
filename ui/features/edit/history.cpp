#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

class HistoryPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.viewer().tensor().document;
    const std::span<const Document::Step> steps = document->history();
    log_text("history", fmt("{} of {}", document->steps_done(), steps.size()));
    ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
    // Latest first, so that it is in sight.
    for (size_t done = steps.size() + 1; done-- > 0;) {
      const bool changes_tensor = done > 0 && (done == steps.size() || steps[done].tensor != steps[done - 1].tensor);
      if (changes_tensor && !steps[done - 1].tensor_name.empty() && document->file().tensors.size() > 1) {
        ImGui::Dummy(dp(0, 4));
        label_text(elided(steps[done - 1].tensor_name, ImGui::GetContentRegionAvail().x, Font::small), colors().faint,
                   Font::small);
      }
      const ListRow row = list_row(static_cast<int>(done), dp(22), done == document->steps_done());
      if (!ImGui::IsItemVisible()) continue;
      const std::string label = done == 0 ? "As opened" : steps[done - 1].label;
      log_item(fmt("step {}", done));
      if (done > 0)
        tooltip(fmt("{}: {}\nClick to return to this step.", printable(steps[done - 1].tensor_name), label));
      draw_text({row.min.x, row.middle()}, {0, 0.5F}, elided(label, row.max.x - row.min.x, Font::label),
                done <= document->steps_done() ? colors().text : colors().faint, Font::label);
      if (row.clicked) step_history(session, done);
    }
    ImGui::PopStyleVar();
  }
};

}  // namespace

std::unique_ptr<Panel> make_history_panel() { return std::make_unique<HistoryPanel>(); }

}  // namespace tensorloupe::ui
