#include "ui/features/learn/kernel_fields.h"

#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

// `shown` is an ImGui format.
bool stepper(const std::string& name, int64_t& value, int64_t least, int64_t most, const std::string& shown,
             std::string_view tip) {
  const float side = dp(18);
  start_field(name, dp(84) + 2 * side);
  const int64_t before = value;
  ImGui::PushID(name.c_str());
  ImGui::PushStyleVarX(ImGuiStyleVar_FramePadding, 0);
  const auto step = [&](const char* sign, const char* word, int by) {
    ImGui::PushItemFlag(ImGuiItemFlags_ButtonRepeat, true);
    if (ImGui::Button(sign, {side, 0})) value = std::clamp(value + by, std::min(least, value), std::max(most, value));
    ImGui::PopItemFlag();
    log_item(fmt("{} {}", word, name));
  };
  step("‹", "previous", -1);
  ImGui::SameLine(0, dp(1));
  ImGui::SetNextItemWidth(dp(82));
  ImGui::PushStyleColor(ImGuiCol_SliderGrab, faded(colors().accent, 0.35F));
  ImGui::PushStyleColor(ImGuiCol_SliderGrabActive, faded(colors().accent, 0.5F));
  ImGui::SliderScalar("##value", ImGuiDataType_S64, &value, &least, &most, shown.c_str(),
                      shown == "%lld" ? ImGuiSliderFlags_None : ImGuiSliderFlags_NoInput);
  ImGui::PopStyleColor(2);
  log_item(name + " slider");
  log_text(name + " slider", std::to_string(value));
  tooltip(tip);
  ImGui::SameLine(0, dp(1));
  step("›", "next", 1);
  ImGui::PopStyleVar();
  ImGui::PopID();
  return value != before;
}

void draw_sliders(TypedAccess& typed, const KernelStudy& kernel, const Shape& tensor, bool is_task) {
  int64_t warp = std::min(typed.warp, kernel.warps - 1);
  if (kernel.warps > 1 &&
      stepper("Warp", warp, 0, kernel.warps - 1, "%lld", "Which 32 threads of the block are drawn."))
    typed.warp = warp;
  for (size_t i = 0; i < kernel.loops.size(); ++i) {
    const KernelStudy::Loop& loop = kernel.loops[i];
    const int64_t last = std::max<int64_t>(loop.trips - 1, 0);
    int64_t iteration = std::min(typed.iterations.contains(loop.name) ? typed.iterations.at(loop.name) : 0, last);
    ImGui::PushID(static_cast<int>(i));
    if (stepper(loop.name, iteration, 0, last, loop.counter ? std::to_string(*loop.counter) : "–",
                fmt("Iteration {} of {}. The number is {} in the warp's first thread.", iteration + 1, loop.trips,
                    loop.name)))
      typed.iterations[loop.name] = iteration;
    ImGui::PopID();
  }
  const int64_t longest = std::clamp<int64_t>(tensor.empty() ? 0 : 2 * std::ranges::max(tensor), 64, INT32_MAX);
  ImGui::BeginDisabled(is_task);
  std::vector<std::string> guessed;
  for (const auto& [name, likely, is_guessed] : kernel.constants) {
    if (is_guessed) guessed.push_back(name);
    int64_t value = std::clamp<int64_t>(typed.constants.contains(name) ? typed.constants.at(name) : likely,
                                        -(1LL << 60), 1LL << 60);
    const bool is_small = name.size() == 1 ? name.front() >= 'i' && name.front() <= 'l' : name.starts_with("blockIdx");
    if (stepper(name, value, 0, is_small ? 63 : longest, "%lld",
                "The code gives this no value, so choose one. Ctrl+click to type it."))
      typed.constants[name] = value;
  }
  ImGui::EndDisabled();
  if (guessed.empty()) return;
  const std::string note = fmt("{} {} guessed", join(guessed, ", "), guessed.size() == 1 ? "is" : "are");
  continue_line(text_size(note, Font::label).x, dp(12));
  ImGui::AlignTextToFramePadding();
  label_text(note, colors().warning);
  log_text("guessed", note);
}

void look_at_block(Viewer& viewer, const KernelStudy& kernel) {
  if (kernel.cells.shape() != viewer.tensor().state().view.shape() || element_count(kernel.cells.shape()) == 0) return;
  const Index first = kernel.cost.first_cell(kernel.cells.shape().size());
  viewer.go_to(first, 1);
  viewer.selection().reset();
  const PlanePoint corner = viewer.plane().point_of(first);
  Reach rows{corner.row, corner.row + 1};
  Reach columns{corner.column, corner.column + 1};
  const auto include = [&](const Index& cell) {
    const PlanePoint point = viewer.plane().point_of(cell);
    rows = {std::min(rows.first, point.row), std::max(rows.end, point.row + 1)};
    columns = {std::min(columns.first, point.column), std::max(columns.end, point.column + 1)};
  };
  for (const AccessCost::Thread& thread : kernel.cost.threads) std::ranges::for_each(thread.cells, include);
  for (const auto& [cell, warp] : kernel.elsewhere) include(cell);
  // Square, which keeps the cells so.
  const int64_t side = std::max(rows.length(), columns.length());
  const bool is_compact = side <= 64;
  viewer.camera().look_at_region({rows.first, is_compact ? rows.first + side : rows.end},
                                 {columns.first, is_compact ? columns.first + side : columns.end});
}

void draw_sites(TypedAccess& typed, std::span<const std::string> sites, int64_t shown) {
  if (sites.size() < 2) return;
  std::vector<Option> options;
  options.reserve(sites.size());
  for (const std::string& site : sites) options.push_back({site});
  int chosen = static_cast<int>(std::clamp<int64_t>(typed.site.value_or(shown), 0, std::ssize(options) - 1));
  start_field("Access", dp(220));
  if (dropdown("Which access", options, chosen, "Which of the code's accesses is drawn.")) typed.site = chosen;
}

}  // namespace

void KernelFields::draw(Session& session) {
  DiagramView& diagram = session.get<DiagramView>();
  DiagramChoices& choices = diagram.choices;
  TypedAccess& typed = choices.typed;
  const std::shared_ptr<const KernelStudy> kernel = diagram.scene().kernel;
  const float room = ImGui::GetContentRegionAvail().x;
  const bool is_beside = room >= dp(900);
  take_keyboard(session, "Kernel");
  code_field("Kernel", typed.source, is_beside ? std::floor(room * 0.5F) : room, diagram.mistake());
  tooltip(
      "C, from a formula such as tx*32 + ty to a whole kernel. An array is the tensor on show, unless the code "
      "declares its size.");
  if (is_beside) ImGui::SameLine(0, dp(12));
  ImGui::BeginGroup();
  ImGui::BeginDisabled(choices.is_task);
  block_.draw("Block", typed.block, "32x8", "Threads along x, y and z. A warp is 32 of them, with x running fastest.",
              true);
  if (!kernel || !kernel->has_cast)
    load_dropdown(typed.vector, info(kernel ? kernel->dtype : diagram.scene().model->dtype()).encoding.bits);
  draw_sites(typed, diagram.sites(), kernel && !diagram.mistake() ? kernel->typed.site.value() : 0);
  ImGui::EndDisabled();
  if (kernel) draw_sliders(typed, *kernel, diagram.scene().model->shape(), choices.is_task);
  if (kernel && kernel->is_tensor && !diagram_replaces_heatmap(session)) {
    continue_line(dp(72), dp(12));
    if (button("Zoom in", "Bring the block's elements into sight on the heatmap.", {}, Emphasis::plain, dp(72)))
      look_at_block(session.viewer(), *kernel);
  }
  ImGui::EndGroup();
  draw_mistake(diagram.mistake());
  if (!choices.shows_fixes) replaced_.clear();
  if (!choices.shows_fixes || choices.topic != Topic::access || !kernel || diagram.mistake()) return;
  // Above the columns that they belong to.
  const float left = ImGui::GetCursorPosX();
  ImGui::BeginDisabled(replaced_.empty());
  if (button("Undo the fix", "Bring your own code back.")) {
    typed.source = std::move(replaced_.back());
    replaced_.pop_back();
  }
  ImGui::EndDisabled();
  float share = 0;
  for (const auto& [fix, use, copy] : {std::tuple(&kernel->padded, "Use the padding", "Copy padded"),
                                       {&kernel->swizzled, "Use the swizzle", "Copy swizzled"}}) {
    share += 1.0F / 3;
    if (!*fix) continue;
    ImGui::SameLine();
    ImGui::SetCursorPosX(std::max(ImGui::GetCursorPosX(), left + dp(12) + (room - dp(10)) * share));
    if (button(use, "Rewrite the code above, at every access to this array."))
      replaced_.push_back(std::exchange(typed.source, (*fix)->rewrite.source));
    ImGui::SameLine();
    if (!button(copy, "Copy the rewritten code.")) continue;
    ImGui::SetClipboardText((*fix)->rewrite.source.c_str());
    session.jobs.notify("Copied the code.");
  }
}

}  // namespace tensorloupe::ui
