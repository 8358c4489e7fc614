#include "core/compute/initializers.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

class InitPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const InitSettings before = session.get<InitSettings>();
    if (draw_init_controls(session.get<InitSettings>()) && !applied_) applied_ = before;
    // A drag applies on every frame, but typing only once it ends.
    const bool typing = ImGui::GetIO().WantTextInput && ImGui::IsAnyItemActive();
    if (applied_ && !typing) {
      apply_change(session, *applied_);
      applied_.reset();
    }
    if (!ImGui::IsAnyItemActive()) ++gesture_;
    if (std::exchange(scene_, session.viewer().scene()) != scene_) error_.clear();
    if (!error_.empty()) wrapped_text(error_, colors().error, Font::small);

    const Viewer& viewer = session.viewer();
    const View& view = viewer.tensor().state().view;
    const char* label = view.text().empty() ? "Re-initialize" : "Re-initialize view";
    if (viewer.plane().rows() * viewer.plane().columns() < element_count(view.shape()))
      label = "Re-initialize all slices";
    if (viewer.targets_selection()) label = "Re-initialize selection";
    if (const Shape shape = viewer.target().shape();
        info(session.get<InitSettings>().initializer.kind).gain != nullptr && element_count(shape) > 0) {
      const auto [in, out] = fans_of(shape);
      fact("Fans", fmt("{} in, {} out", with_commas(in), with_commas(out)), colors().text);
      ImGui::Dummy({0, 0});
    }
    action_button(session, "Re-initialize", label, -FLT_MIN, invites_edits(activity_of(session)));
    if (action_named("Re-initialize network").is_enabled(session))
      action_button(session, "Re-initialize network", nullptr, -FLT_MIN);
  }

 private:
  void apply_change(Session& session, const InitSettings& old) {
    error_.clear();
    if (session.get<InitSettings>() == old || !action_named("Re-initialize").is_enabled(session)) return;
    const Initializer& now = session.get<InitSettings>().initializer;
    try {
      reinitialize(session,
                   now.kind != old.initializer.kind ? RangeAfter::refit
                   : now == old.initializer         ? RangeAfter::refit_then_hold
                                                    : RangeAfter::hold,
                   gesture_);
    } catch (const Error& error) {
      error_ = error.what();  // Shown in place: a drag may pass through a bad value.
    }
  }

  std::optional<InitSettings> applied_;
  uint64_t gesture_ = 1;
  uint64_t scene_ = 0;
  std::string error_;
};

}  // namespace

bool draw_init_controls(InitSettings& settings) {
  Initializer& initializer = settings.initializer;
  std::vector<Option> options;
  for (const InitializerInfo& kind : all_initializers())
    options.push_back({std::string(kind.name), std::string(kind.formula)});
  auto chosen = static_cast<int>(&info(initializer.kind) - all_initializers().data());
  field_label("Fill with");
  bool changed = dropdown("Initializer", options, chosen, info(initializer.kind).formula);
  initializer.kind = all_initializers()[chosen].kind;

  field_label("Seed");
  ImGui::BeginDisabled(!is_random(initializer.kind));
  changed |= ImGui::DragScalar("##Seed", ImGuiDataType_U64, &settings.seed, 0.25F);
  log_item("Seed");
  tooltip("Seeds pcg32, as tiny-cuda-nn does. Drag, or click to type.", key_for("Next seed"));
  ImGui::EndDisabled();

  field_label("Scale");
  changed |= number_field("Scale", initializer.scale, "Multiplies every value.", 1e-4);
  if (initializer.kind == Init::uniform) {
    field_label("Between");
    ImGui::SetNextItemWidth((ImGui::GetContentRegionAvail().x - ImGui::GetStyle().ItemSpacing.x) / 2);
    changed |= number_field("Low", initializer.low, "The lower bound.", 0.005);
    ImGui::SameLine();
    ImGui::SetNextItemWidth(-FLT_MIN);
    changed |= number_field("High", initializer.high, "The upper bound.", 0.005);
  }
  return changed;
}

std::unique_ptr<Panel> make_init_panel() { return std::make_unique<InitPanel>(); }

}  // namespace tensorloupe::ui
