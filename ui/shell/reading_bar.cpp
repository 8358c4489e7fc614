#include <array>

#include "core/tensor/block_types.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

void draw_part_choice(Session& session) {
  std::vector<Option> options;
  for (const ComplexPartInfo& part : all_complex_parts())
    options.push_back(
        {std::string(part.label), fmt("{} {} steps through them.", part.description, key_for("Next complex part"))});
  auto chosen = static_cast<int>(session.viewer().display().part);
  ImGui::SetNextItemWidth(dp(330));
  if (segmented("Part", options, chosen))
    change_display(session, [&](DisplaySettings& display) { display.part = static_cast<ComplexPart>(chosen); });
}

// Returns whether the other was chosen.
bool draw_stored_or_decoded(bool is_decoded) {
  const std::string key = fmt(" {} switches.", key_for("Stored or decoded"));
  const std::array options{Option{"Stored", "The codes and scales as the file has them." + key},
                           Option{"Decoded", "The weight that they stand for." + key}};
  int chosen = is_decoded ? 1 : 0;
  ImGui::SetNextItemWidth(dp(160));
  return segmented("Reading", options, chosen);
}

std::string caption_for(const TensorHandle& tensor) {
  const TensorFile& file = tensor.document->file();
  const LazyTensor& whole = tensor.state().whole;
  std::vector<std::string> facts;
  if (!file.tensors[tensor.index()].label.empty()) facts.push_back(file.tensors[tensor.index()].label);
  if (const Shape& shape = whole.layout.shape; file.gguf && shape.size() > 1) {
    facts.push_back(fmt("{} outermost first, as in PyTorch; GGUF lists [{}]", shape_text(shape),
                        join(Shape(shape.rbegin(), shape.rend()), ", ")));
  }
  if (is_block_type(whole.dtype)) {
    const BlockType& type = block_type(whole.dtype);
    facts.push_back(
        fmt("decoded from blocks of {}, {} bits a value", type.elements, short_real(8.0 * type.bytes / type.elements)));
  }
  return join(facts, "  ·  ");
}

}  // namespace

void draw_reading_bar(Session& session) {
  const TensorHandle tensor = session.viewer().tensor();
  const bool has_parts = is_complex(tensor.state().whole.dtype);
  const bool has_counterpart = tensor.document->counterpart(tensor.index()).has_value();
  const std::string caption = caption_for(tensor);
  bool switches = false;
  if (has_parts) draw_part_choice(session);
  if (has_counterpart)
    switches = draw_stored_or_decoded(tensor.document->file().tensors[tensor.index()].decoding != nullptr);
  if (!caption.empty()) {
    if (has_parts || has_counterpart) {
      ImGui::SameLine(0, dp(10));
      ImGui::AlignTextToFramePadding();
    }
    label_text(elided(caption, ImGui::GetContentRegionAvail().x, Font::small), colors().faint, Font::small);
  }
  log_text("caption", caption);
  if (switches) action_named("Stored or decoded").perform(session);
}

}  // namespace tensorloupe::ui
