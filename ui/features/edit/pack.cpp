#include <set>

#include "core/base/portable.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class PackDialog final : public TensorForm {
 public:
  explicit PackDialog(const Session& session)
      : TensorForm(session, "Pack into one allocation", 560), filter_(session.filter) {}

  void draw(Session& session) override {
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Pack filter", filter_, "Filter tensors", Font::label);
    tooltip("Every word must occur in the name. Click a row to leave it out.");
    std::vector<size_t> listed;
    for (size_t i = 0; i < tensors().size(); ++i) {
      if (!tensors()[i].decoding && matches_filter(tensors()[i].name, filter_)) listed.push_back(i);
    }
    draw_list(listed);
    std::erase_if(listed, [&](size_t index) { return left_out_.contains(index); });
    int64_t bytes = 0;
    for (const size_t index : listed)
      bytes =
          saturating_sum(bytes, memory_bytes(tensors()[index].tensor.dtype, tensors()[index].tensor.layout.count()));
    wrapped_text(fmt("{} back to back, {} in all. Each is copied, so aliases part.",
                     counted(std::ssize(listed), "tensor"), short_bytes(bytes)),
                 colors().faint, Font::small);
    draw_tensor_buttons(session, "Pack", [&] {
      session.cache.check_room(bytes);
      edit::Pack pack;
      for (const size_t index : listed) pack.tensors.push_back(tensors()[index].name);
      session.workspace.apply(handle().document, pack);
    });
  }

 private:
  const std::vector<NamedTensor>& tensors() const { return handle().document->file().tensors; }

  void draw_list(const std::vector<size_t>& listed) {
    const float height = dp(24);
    ImGui::BeginChild("tensors", {0, height * static_cast<float>(std::min<size_t>(tensors().size(), 12))});
    ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
    ImGuiListClipper clipper;
    for (clipper.Begin(static_cast<int>(listed.size()), height); clipper.Step();) {
      for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) draw_row(listed[i], height);
    }
    ImGui::PopStyleVar();
    ImGui::EndChild();
  }

  void draw_row(size_t index, float height) {
    const NamedTensor& named = tensors()[index];
    const ListRow row = list_row(static_cast<int>(index), height, false);
    log_item("pack " + named.name);
    if (row.clicked && left_out_.erase(index) == 0) left_out_.insert(index);
    const bool chosen = !left_out_.contains(index);
    if (chosen) draw_icon(Icon::tick, {row.min.x + dp(10), row.middle()}, dp(14), colors().accent);
    const std::string facts = tensor_text(named.tensor);
    const float room = row.max.x - row.min.x - dp(44) - text_size(facts, Font::small_number).x;
    draw_text({row.min.x + dp(26), row.middle()}, {0, 0.5F}, elided(named.name, room, Font::label),
              chosen ? colors().text : colors().faint, Font::label);
    draw_text({row.max.x - dp(6), row.middle()}, {1, 0.5F}, facts, colors().faint, Font::small_number);
  }

  std::string filter_;
  std::set<size_t> left_out_;
};

}  // namespace

std::unique_ptr<Dialog> make_pack_dialog(const Session& session) { return std::make_unique<PackDialog>(session); }

}  // namespace tensorloupe::ui
