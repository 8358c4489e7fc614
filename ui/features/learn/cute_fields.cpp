#include "ui/features/learn/cute_fields.h"

#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

void draw_presets(DiagramChoices& choices) {
  const std::span<const CutePreset> presets = cute_presets();
  std::vector<Option> options{{"Your own"}};
  int chosen = 0;
  for (const CutePreset& preset : presets) {
    options.push_back({std::string(preset.name), std::string(preset.description)});
    if (chosen == 0 && preset.text == choices.cute.text && preset.typed().tile == choices.cute.tile)
      chosen = static_cast<int>(options.size()) - 1;
  }
  start_field("Preset", dp(176), true);
  if (!dropdown("Preset", options, chosen, "The fragments of mma and ldmatrix, and tiles in shared memory.") ||
      chosen == 0)
    return;
  choices.cute = presets[chosen - 1].typed();
  choices.shows_banks = choices.cute.vector > 1;
}

void draw_element(TypedLayout& cute, const CuteStudy* study) {
  constexpr std::array kTypes{DType::i8, DType::f16, DType::f32, DType::f64};
  const bool is_printed = study != nullptr && study->layout.element_bits;
  const int bits = info(is_printed ? study->typed.dtype : cute.dtype).encoding.bits;
  std::vector<Option> options;
  options.reserve(kTypes.size());
  for (const DType type : kTypes) options.push_back({counted(info(type).encoding.bits, "bit")});
  int chosen = static_cast<int>(std::ranges::find(options, counted(bits, "bit"), &Option::label) - options.begin());
  if (chosen == std::ssize(options)) options.push_back({counted(bits, "bit")});
  start_field("Element", dp(84));
  ImGui::BeginDisabled(is_printed);
  if (dropdown("Element", options, chosen, "The size of an element, which decides its bank.") &&
      chosen < std::ssize(kTypes)) {
    cute.dtype = kTypes.at(chosen);
    cute.vector = std::min<int64_t>(cute.vector, 128 / info(cute.dtype).encoding.bits);
  }
  ImGui::EndDisabled();
  load_dropdown(cute.vector, bits);
}

}  // namespace

void CuteFields::draw(Session& session) {
  DiagramView& diagram = session.get<DiagramView>();
  DiagramChoices& choices = diagram.choices;
  const std::shared_ptr<const CuteStudy> study = diagram.scene().cute;
  take_keyboard(session, "CuTe layout");
  code_field("CuTe layout", choices.cute.text, ImGui::GetContentRegionAvail().x, diagram.mistake());
  tooltip("A shape:stride as CuTe prints it, with or without Sw<3,3,3> o _0 o before it.");
  draw_presets(choices);
  tile_.draw("Tile", choices.cute.tile, "none",
             "Rows and columns, such as 16x8, if the layout is from (thread, value) to a tile.");
  if (choices.cute.tile.empty()) {
    draw_element(choices.cute, study.get());
    continue_line(dp(60), dp(12));
    toggle_button("Banks", choices.shows_banks, "Colour each cell by its bank, and not by its offset.", dp(60));
    if (study && !diagram.mistake() && !choices.conceals && study->has_conflict && study->cure) {
      continue_line(dp(56), dp(8));
      if (button("Fix it", "Put the swizzle that removes the conflicts before the layout.", {}, Emphasis::plain,
                 dp(56))) {
        CuteLayout fixed = study->layout;
        fixed.swizzle = study->cure->bits > 0 ? study->cure : std::nullopt;
        choices.cute = {fixed.text(), {}, study->typed.dtype, study->typed.vector};
      }
    }
  }
  draw_mistake(diagram.mistake());
}

}  // namespace tensorloupe::ui
