#include <algorithm>
#include <array>

#include "core/derive/spectrum.h"
#include "ui/features/runs/runs.h"
#include "ui/features/runs/timeline_grid.h"
#include "ui/state/actions.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

void draw_invitation(Session& session) {
  action_button(session, "Open checkpoints…", nullptr, 0, true);
  ImGui::SameLine();
  action_button(session, "Watch", "Watch this file");
  wrapped_text(
      "Scrub through a folder of checkpoints with the view held still, and see where values first went "
      "non-finite or began to blow up. Or watch a file while training writes it.",
      colors().faint);
}

void draw_scrubber(TrainingRun& run) {
  const std::vector<Step>& steps = run.history().steps();
  auto step = static_cast<int>(run.step());
  ImGui::SetNextItemWidth(std::clamp(ImGui::GetContentRegionAvail().x - dp(680), dp(140), dp(320)));
  if (ImGui::SliderInt("##step", &step, 0, static_cast<int>(steps.size()) - 1, "", ImGuiSliderFlags_NoInput))
    run.go_to(step);
  const std::string name = steps.empty() ? "" : steps[run.step()].path.filename().string();
  draw_text((ImGui::GetItemRectMin() + ImGui::GetItemRectMax()) / 2, {0.5F, 0.5F},
            elided(name, ImGui::GetItemRectSize().x - dp(8), Font::label), colors().text, Font::label);
  log_item("step");
  log_text("step", name);
  tooltip(fmt("Which of the {} to show.", counted(std::ssize(steps), "checkpoint")), "[ and ]");
  ImGui::SameLine();
}

class TimelinePanel final : public Panel {
 public:
  bool is_brief(const Session& session) const override { return !session.get<TrainingRun>().document(); }

  void draw(Session& session) override {
    TrainingRun& run = session.get<TrainingRun>();
    if (!run.document()) return draw_invitation(session);
    if (run.has_checkpoints()) draw_scrubber(run);
    action_button(session, "Watch");
    ImGui::SameLine();
    action_button(session, "Show the change", "Change");
    continue_line(dp(310), dp(14));
    draw_choices(session);
    draw_state(session);
    tab_ == kUnmoved ? draw_unmoved(session) : grid_.draw(session);
  }

 private:
  static constexpr int kUnmoved = 3;

  static std::vector<const StepValues*> unmoved(const TrainingRun& run) {
    std::vector<const StepValues*> still;
    if (run.history().steps().empty()) return still;
    for (const StepValues& values : run.history().steps()[run.step()].tensors) {
      if (!values.moved) still.push_back(&values);
    }
    return still;
  }

  void draw_choices(Session& session) {
    const std::array options{
        Option{"Growth", "Each layer's RMS against its first step. A dot marks where trouble begins."},
        Option{"Movement", "How much each layer changed since the step before."},
        Option{"Spectra", "A figure of each matrix's singular values, against its first step. It takes a while."},
        Option{"Unmoved", "The tensors that are just as they were a step before."}};
    ImGui::SetNextItemWidth(dp(310));
    segmented("Timeline", options, tab_);
    if (tab_ == kUnmoved) return;
    grid_.shows = static_cast<TimelineGrid::Shows>(tab_);
    if (grid_.shows == TimelineGrid::Shows::spectra) {
      session.get<TrainingRun>().want_spectra();
      std::vector<Option> figures;
      for (const SpectrumFigure& figure : all_spectrum_figures())
        figures.push_back({std::string(figure.name), std::string(figure.description)});
      continue_line(dp(132), dp(6));
      ImGui::SetNextItemWidth(dp(132));
      dropdown("Figure", figures, grid_.figure, "What the colours show.");
    }
    continue_line(dp(72), dp(6));
    toggle_button("Tensors", grid_.lists_tensors, "A row for each tensor, not the worst of each layer.");
    ImGui::SameLine(0, dp(12));
    ImGui::GetContentRegionAvail().x > dp(160) ? grid_.draw_legend(session) : ImGui::Dummy({0, 0});
  }

  void draw_state(Session& session) {
    TrainingRun& run = session.get<TrainingRun>();
    RunHistory& history = run.history();
    if (history.is_busy()) {
      session.frame.busy = true;
      history.is_paused = draw_progress_line("Reading the steps", history.fraction());
      return;
    }
    if (history.is_paused) {
      history.is_paused = !button("Read the other steps", "Go on where it was stopped.");
      return;
    }
    if (std::exchange(summarized_, history.version()) != history.version())
      summary_ = timeline_summary(history.steps(), history.tracks());
    std::string text = history.steps().empty() ? "" : summary_;
    if (!run.has_checkpoints() && !history.steps().empty())
      text = fmt("{}: {}.", history.steps().back().path.string(), step_summary(history.steps().back()));
    if (run.has_checkpoints() && !history.steps().empty() && !history.steps()[run.step()].problem.empty())
      text = history.steps()[run.step()].problem;
    const bool has_trouble =
        std::ranges::any_of(history.tracks(), [](const Track& t) { return t.first_trouble().has_value(); });
    wrapped_text(text, has_trouble ? colors().warning : colors().text);
    log_text("timeline", text);
  }

  void draw_unmoved(Session& session) {
    static constexpr auto kColumns = std::to_array<TableColumn>({{"", -1}});
    const std::vector<const StepValues*> still = unmoved(session.get<TrainingRun>());
    if (still.empty()) label_text("No tensor is just as it was a step before.", colors().faint);
    const auto cells = [&](size_t row) { return std::vector<TableCell>{{still[row]->name, colors().text}}; };
    if (const auto picked = table_.draw("unmoved", kColumns, still.size(), cells))
      select_in_run(session, still[*picked]->name);
  }

  int tab_ = 0;
  TimelineGrid grid_;
  Table table_;
  uint64_t summarized_ = 0;
  std::string summary_;
};

}  // namespace

std::unique_ptr<Panel> make_timeline_panel() { return std::make_unique<TimelinePanel>(); }

}  // namespace tensorloupe::ui
