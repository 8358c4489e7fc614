#include <algorithm>

#include "core/document/edit.h"
#include "core/document/metadata_rows.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

// Keeps its line breaks, for a chat template or a licence.
std::string tooltip_text(std::string_view value) {
  constexpr size_t kLongest = 1200;
  std::vector<std::string> lines;
  std::string_view rest = value.substr(0, kLongest);
  for (; !rest.empty() && lines.size() < 24; rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1))
    lines.push_back(printable(rest.substr(0, rest.find('\n'))));
  return fmt("{}{}\nClick to copy; right-click to change.", join(lines, "\n"),
             value.size() > kLongest || !rest.empty() ? "…" : "");
}

std::string on_one_line(std::string_view value) {
  constexpr size_t kLongest = 1000;
  std::string line;
  for (const char& c : value.substr(0, kLongest)) line += c == '\n' ? "↵" : std::string_view(&c, 1);
  return value.size() > kLongest ? line + "…" : line;
}

class MetadataPanel final : public Panel {
 public:
  void draw(Session& session) override {
    const std::shared_ptr<Document> document = session.workspace.current().document;
    if (!document) return;
    draw_filter(session);
    if (!search_ || searched_.lock() != document) search_.emplace(session.queues.picture);
    searched_ = document;
    search_->request_made_by({filter_, document->roster()}, [&] {
      // A copy, without the tensors, since the user may edit or close the document meanwhile.
      const TensorFile& file = document->file();
      return [about = TensorFile{.metadata = file.metadata, .notes = file.notes, .long_lists = file.long_lists},
              filter = filter_] { return find_metadata(about, filter); };
    });
    search_->poll(session.frame.deadline);
    session.frame.busy = session.frame.busy || search_->is_busy();
    if (search_->result() != nullptr) draw_rows(*search_->result());
    draw_menu(session, document);
  }

 private:
  void draw_filter(Session& session) {
    take_keyboard(session, "Metadata filter");
    ImGui::SetNextItemWidth(-dp(96));
    text_field("Metadata filter", filter_, "Search keys and values", Font::label, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("Every word must occur in the key or the value. Long lists, such as a vocabulary, are searched too.");
    ImGui::SameLine();
    action_button(session, "Add a metadata key…", "Add a key…", -FLT_MIN);
  }

  void draw_menu(Session& session, const std::shared_ptr<Document>& document) {
    if (std::exchange(opens_menu_, false) && document->file().metadata.contains(menu_key_)) ImGui::OpenPopup("key");
    if (!ImGui::BeginPopup("key")) return;
    if (ImGui::MenuItem("Change…", nullptr, false, !document->file().long_lists.contains(menu_key_)))
      session.requests.dialog = make_key_dialog(document, menu_key_);
    log_item("Context/Change…");
    if (ImGui::MenuItem("Remove"))
      session.jobs.attempt([&] { session.workspace.apply(document, edit::SetMetadata{menu_key_}); });
    log_item("Context/Remove");
    ImGui::EndPopup();
  }

  void draw_rows(const MetadataRows& found) {
    log_text("metadata rows", std::to_string(found.rows.size()));
    if (!found.rows.empty())
      log_text("first metadata", fmt("{} = {}", found.rows.front().key, found.rows.front().value.substr(0, 200)));
    if (found.rows.empty())
      label_text(filter_.empty() ? "This file has no metadata." : "Nothing matches.", colors().faint);
    ImGui::BeginChild("rows");
    ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
    ImGuiListClipper clipper;
    for (clipper.Begin(static_cast<int>(found.rows.size()), dp(22)); clipper.Step();) {
      for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) draw_row(i, found.rows[i]);
    }
    ImGui::PopStyleVar();
    if (found.further_matches > 0) label_text(fmt("and {} more", with_commas(found.further_matches)), colors().faint);
    ImGui::EndChild();
  }

  void draw_row(int number, const MetadataRow& entry) {
    const ListRow row = list_row(number, dp(22), false);
    log_item("key " + entry.key);
    if (ImGui::IsItemClicked(ImGuiMouseButton_Right)) std::tie(opens_menu_, menu_key_) = std::pair(true, entry.key);
    if (row.clicked) ImGui::SetClipboardText(entry.value.c_str());
    if (ImGui::IsItemHovered()) tooltip(tooltip_text(entry.value));
    const float width = row.max.x - row.min.x - dp(8);
    const float left = row.min.x + dp(4);
    if (entry.key.empty()) {
      draw_text({left, row.middle()}, {0, 0.5F}, elided(entry.value, width, Font::label), colors().warning,
                Font::label);
      return;
    }
    const float key_width = std::floor(std::min(width * 0.45F, dp(340)));
    draw_text({left, row.middle()}, {0, 0.5F}, elided(entry.key, key_width - dp(12), Font::label), colors().faint,
              Font::label);
    draw_text({left + key_width, row.middle()}, {0, 0.5F},
              elided(on_one_line(entry.value), width - key_width, Font::number), colors().text, Font::number);
  }

  std::string filter_;
  std::string menu_key_;
  bool opens_menu_ = false;
  std::weak_ptr<Document> searched_;

  std::optional<Latest<std::pair<std::string, uint64_t>, MetadataRows>> search_;
};

}  // namespace

std::unique_ptr<Panel> make_metadata_panel() { return std::make_unique<MetadataPanel>(); }

}  // namespace tensorloupe::ui
