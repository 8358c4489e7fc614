#include "ui/state/file_browser.h"

#include <algorithm>

#include "core/base/remote_files.h"
#include "core/base/system.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

namespace fs = std::filesystem;

std::string file_name_for(std::string name, std::string_view extension) {
  std::ranges::replace(name, '/', '_');
  return printable(name) + std::string(extension);
}

FileBrowser::FileBrowser(Session& session, std::string initial_name, For purpose)
    : name(std::move(initial_name)), listing_(session.queues.folders) {
  const std::shared_ptr<Document>& document = session.workspace.current().document;
  std::error_code error;
  enter(document && !document->path().empty() && !is_stand_in(document->path()) ? document->path().parent_path()
                                                                                : fs::current_path(error));
  for (const fs::path& other : {fs::current_path(error), fs::path(environment_variable("HOME"))}) {
    if (purpose == For::writing && is_in_hub_cache(folder_ / "file")) enter(other);
  }
}

void FileBrowser::enter(const fs::path& folder) {
  folder_ = folder.lexically_normal();
  if (!folder_.has_filename()) folder_ = folder_.parent_path();
  listing_.reset();
  entered_ = true;
}

std::vector<FileBrowser::Entry> FileBrowser::list(const fs::path& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    report_progress(0, 1);
    std::error_code unreadable;
    const bool looks_like_tensors = is_tensor_extension(extension_of(entry->path()));
    const Group group = entry->is_directory(unreadable) ? Group::folder
                        : looks_like_tensors            ? Group::tensors
                                                        : Group::other;
    std::string entry_name = entry->path().filename().string();
    if (!entry_name.starts_with('.'))
      entries.push_back({std::move(entry_name), group, static_cast<int64_t>(entry->file_size(unreadable))});
  }
  if (error) fail("Cannot list this folder: {}", error.message());
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.group != b.group ? a.group < b.group : natural_less(a.name, b.name);
  });
  return entries;
}

bool FileBrowser::draw_list(Session& session, int lines) {
  if (icon_button("Parent folder", Icon::up, "Go to the parent folder.")) enter(folder_.parent_path());
  ImGui::SameLine();
  ImGui::AlignTextToFramePadding();
  label_text(elided(folder_.string(), ImGui::GetContentRegionAvail().x, Font::label), colors().faint);

  ImGui::PushStyleColor(ImGuiCol_ChildBg, colors().canvas);
  // On a low screen the list gives way, so that the dialog's buttons stay in sight.
  const float share = std::clamp((ImGui::GetMainViewport()->Size.y - dp(340)) / dp(300), 0.3F, 1.0F);
  const float height = std::floor(dp(24) * static_cast<float>(lines) * share);
  ImGui::BeginChild("entries", {0, height}, ImGuiChildFlags_AlwaysUseWindowPadding);
  ImGui::PopStyleColor();
  if (std::exchange(entered_, false)) ImGui::SetScrollY(0);
  listing_.request(folder_, [folder = folder_] { return list(folder); });
  listing_.poll(session.frame.deadline);
  session.frame.busy = session.frame.busy || listing_.is_busy();
  if (listing_.is_busy()) wrapped_text("Reading the folder…", colors().faint);
  if (listing_.has_failed()) wrapped_text(listing_.error(), colors().error);
  const std::span<const Entry> entries = listing_.is_current() ? *listing_.result() : std::span<const Entry>();
  ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
  std::optional<Entry> opened;
  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(entries.size()), dp(24));
  while (clipper.Step()) {
    for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) {
      const Entry& entry = entries[i];
      const ListRow row = list_row(i, dp(24), entry.name == name);
      log_item("file " + entry.name);
      if (row.clicked && !entry.is_folder()) name = entry.name;
      if (ImGui::IsItemHovered() && ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left)) opened = entry;
      draw_icon(entry.is_folder() ? Icon::folder : Icon::file, {row.min.x + dp(8), row.middle()}, dp(15),
                entry.is_folder() ? colors().accent : colors().faint);
      draw_text({row.min.x + dp(24), row.middle()}, {0, 0.5F},
                elided(entry.name, row.max.x - row.min.x - dp(100), Font::label),
                entry.group == Group::other ? colors().faint : colors().text, Font::label);
      if (!entry.is_folder() && entry.bytes >= 0)
        draw_text({row.max.x, row.middle()}, {1, 0.5F}, short_bytes(entry.bytes), colors().faint, Font::small_number);
    }
  }
  ImGui::PopStyleVar();
  ImGui::EndChild();
  if (opened && opened->is_folder()) enter(folder_ / opened->name);
  if (opened && !opened->is_folder()) name = opened->name;
  return opened && !opened->is_folder();
}

void FileBrowser::draw_name_field() {
  text_field("Name", name, "A name, or a whole path", Font::label, ImGuiInputTextFlags_AutoSelectAll);
  if (!is_asking_to_replace()) return;
  const std::string warning =
      fmt("This file exists{}. Confirm again to replace it.", loss_.empty() ? "" : ", and " + loss_);
  wrapped_text(warning, loss_.empty() ? colors().warning : colors().error);
  log_text("replacing", warning);
}

fs::path FileBrowser::path() const {
  if (is_address(trimmed(name))) return trimmed(name);
  if (name == "~" || name.starts_with("~/")) return environment_variable("HOME") + name.substr(1);
  return name.empty() ? folder_ : folder_ / name;
}

bool FileBrowser::enter_if_folder() {
  std::error_code error;
  if (name.empty() || !fs::is_directory(path(), error)) return false;
  enter(path());
  name.clear();
  return true;
}

bool FileBrowser::confirm_replacing(const std::string& loss) {
  if (name.empty()) fail("Type a name for the file.");
  std::error_code error;
  if (!fs::is_directory(path().parent_path(), error))
    fail("There is no folder {}.", in_quotes(path().parent_path().string()));
  check_outside_hub_cache(path());
  const bool knows_loss = std::exchange(loss_, loss) == loss;
  return !fs::exists(path(), error) || (std::exchange(warned_, path()) == path() && knows_loss);
}

}  // namespace tensorloupe::ui
