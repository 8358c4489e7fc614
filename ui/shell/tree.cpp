#include <algorithm>

#include "core/base/portable.h"
#include "core/base/remote_files.h"
#include "core/document/name_tree.h"
#include "core/inspect/comparison.h"
#include "core/inspect/document_checks.h"
#include "core/live/live_programs.h"
#include "core/live/live_source.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"
#include "ui/state/thumbnails.h"

namespace tensorloupe::ui {
namespace {

struct Outline {
  std::shared_ptr<Document> document() const { return owner.lock(); }

  std::weak_ptr<Document> owner;
  std::vector<TreeRow> rows;
  std::vector<bool> expanded;
  bool open = true;
  uint64_t arrangement = 0;
  uint64_t lineage = 0;
};

// A mark for the worst among the tensors of some rows: in the comparison while that shows, and else in the findings.
void draw_badge(const Session& session, const Document& document, std::span<const TreeRow> rows, ImVec2 centre) {
  const bool is_comparing = activity_of(session) == Activity::comparing || session.diff_view().counterpart();
  const std::span<const PairReport* const> pairs =
      is_comparing ? session.get<Comparison>().pairs_by_tensor(document) : std::span<const PairReport* const>();
  const CheckedDocument* checked = pairs.empty() ? session.get<DocumentChecks>().result_for(document) : nullptr;
  if (pairs.empty() && (checked == nullptr || checked->report.findings.empty())) return;
  Severity worst = Severity::note;
  for (const TreeRow& row : rows) {
    const size_t tensor = row.tensor.value_or(SIZE_MAX);
    if (tensor < pairs.size() && pairs[tensor] != nullptr && pairs[tensor]->standing == Standing::different)
      worst = Severity::error;
    if (checked != nullptr && tensor < checked->worst.size())
      worst = std::min(worst, checked->worst[tensor].value_or(worst));
  }
  if (worst == Severity::note) return;
  ImGui::GetWindowDrawList()->AddCircleFilled(centre, dp(5.5F), colors().panel);
  ImGui::GetWindowDrawList()->AddCircleFilled(centre, dp(4), severity_color(worst));
  log_text("badge " + rows.front().label, severity_name(worst));
}

class TreePanel final : public Panel {
 public:
  void draw(Session& session) override {
    draw_filter(session);
    update_outlines(session);
    ImGui::SetCursorPosX(0);
    ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, dp(12, 0));
    ImGui::BeginChild("rows", {ImGui::GetWindowWidth(), 0}, ImGuiChildFlags_AlwaysUseWindowPadding);
    ImGui::PopStyleVar();
    revealing_ = session.workspace.current().document != revealed_document_.lock() ||
                 session.workspace.current().index() != revealed_index_;
    revealed_document_ = session.workspace.current().document;
    revealed_index_ = session.workspace.current().index();
    for (Outline& outline : outlines_) {
      ImGui::PushID(&outline);
      draw_outline(session, outline);
      ImGui::PopID();
    }
    for (const Action::Context context : {Action::kOnTensor, Action::kOnGroup})
      draw_context_menu(session, context, menu_ == context);
    menu_.reset();
    ImGui::EndChild();
    thumbnails_.sweep();
  }

 private:
  void draw_filter(Session& session) {
    take_keyboard(session, "Filter");
    ImGui::SetNextItemWidth(-FLT_MIN);
    const bool entered = text_field("Filter", session.filter, "Filter tensors", Font::label,
                                    ImGuiInputTextFlags_AutoSelectAll | ImGuiInputTextFlags_EscapeClearsAll);
    tooltip("Every word must occur in the name. Enter shows the first match.", key_for("Filter tensors"));
    if (!entered) return;
    update_outlines(session);
    for (const Outline& outline : outlines_) {
      const auto first = std::ranges::find_if(outline.rows, [](const TreeRow& row) { return row.tensor.has_value(); });
      if (first == outline.rows.end()) continue;
      session.workspace.select({outline.document(), first->tensor.value_or(0)});
      return;
    }
  }

  void update_outlines(const Session& session) {
    const bool refilter = std::exchange(filter_, session.filter) != session.filter;
    const auto is_up_to_date = [](const Outline& outline, const std::shared_ptr<Document>& document) {
      return outline.document() == document && outline.arrangement == document->arrangement();
    };
    if (!refilter && std::ranges::equal(outlines_, session.workspace.documents(), is_up_to_date)) return;
    std::vector<Outline> old = std::exchange(outlines_, {});
    for (const std::shared_ptr<Document>& document : session.workspace.documents()) {
      const auto kept = refilter ? old.end() : std::ranges::find(old, document->lineage(), &Outline::lineage);
      if (kept != old.end() && is_up_to_date(*kept, document)) {
        outlines_.push_back(std::move(*kept));
        continue;
      }
      std::vector<TreeRow> rows = build_name_tree(document->file().tensors, filter_);
      // A short list starts open, and so does the one group that holds most of a long list.
      std::vector<bool> expanded(rows.size());
      for (size_t i = 0; i < rows.size(); ++i) expanded[i] = rows.size() <= 24 || rows[i].end - i > rows.size() * 3 / 4;
      for (size_t i = 0; kept != old.end() && i < std::min(rows.size(), kept->rows.size()); ++i) {
        if (rows[i].label == kept->rows[i].label) expanded[i] = kept->expanded[i];
      }
      outlines_.push_back(
          {document, std::move(rows), std::move(expanded), true, document->arrangement(), document->lineage()});
    }
    revealed_document_.reset();
  }

  static void draw_document_row(Session& session, Outline& outline) {
    const std::shared_ptr<Document> document = outline.document();
    ImGui::SetNextItemAllowOverlap();
    const ListRow row = list_row(-1, dp(30), false);
    int64_t elements = 0;
    for (size_t i = 0; i < outline.rows.size(); i = outline.rows[i].end)
      elements = saturating_sum(elements, outline.rows[i].elements);
    const TensorFile& file = document->file();
    tooltip(fmt("{}\n{}, {}\nIn a formula it is {}.",
                printable(document->path().empty() ? document->title() : address_or_path(document->path())),
                file.format, counted(std::ssize(file.tensors), "tensor"), document->letter()));
    if (row.clicked) outline.open = !outline.open;
    draw_icon(outline.open ? Icon::expanded : Icon::collapsed, {row.min.x + dp(6), row.middle()}, dp(14),
              colors().faint);
    const std::string count = short_count(elements);
    const float right = row.max.x - 2 * ImGui::GetFrameHeight();
    float left = row.min.x + dp(18);
    if (session.workspace.documents().size() > 1) {
      const ImVec2 half(text_size(document->letter(), Font::small_number).x / 2 + dp(5), dp(8));
      const ImVec2 centre(left + half.x, row.middle());
      ImGui::GetWindowDrawList()->AddRectFilled(centre - half, centre + half, colors().control, dp(4));
      draw_text(centre, {0.5F, 0.5F}, document->letter(), colors().accent, Font::small_number);
      left += 2 * half.x + dp(5);
    }
    log_text("file " + document->letter(), document->title());
    const float room = right - left - dp(8) - text_size(count, Font::small).x;
    draw_text({left, row.middle()}, {0, 0.5F},
              elided((document->is_modified() ? "• " : "") + document->title(), room, Font::strong), colors().text,
              Font::strong);
    draw_text({right, row.middle()}, {1, 0.5F}, count, colors().faint, Font::small);
    ImGui::SetCursorScreenPos({right + dp(3), row.middle() - ImGui::GetFrameHeight() / 2});
    const bool is_current = session.workspace.current().document == document;
    if (icon_button("Show metadata", Icon::file, "The file's keys and notes.", key_for("Metadata"),
                    is_current && session.preferences.tab == "Metadata")) {
      if (!is_current) session.workspace.select({document, most_telling_tensor(file)});
      if (is_current || session.preferences.tab != "Metadata") toggle_tab(session, "Metadata");
    }
    ImGui::SameLine(0, 0);
    if (icon_button("Close document", Icon::close, "Close the document.", key_for("Close")))
      close_document(session, document);
    ImGui::SetCursorScreenPos({row.min.x, row.max.y});
    ImGui::Dummy({0, 0});
  }

  static void draw_group_row(Outline& outline, size_t index, const ListRow& row, float left) {
    const TreeRow& group = outline.rows[index];
    if (row.clicked) outline.expanded[index] = !outline.expanded[index];
    draw_icon(outline.expanded[index] ? Icon::expanded : Icon::collapsed, {left + dp(6), row.middle()}, dp(14),
              colors().faint);
    draw_text({left + dp(18), row.middle()}, {0, 0.5F}, elided(group.label, row.max.x - left - dp(70), Font::label),
              colors().text, Font::label);
    draw_text({row.max.x, row.middle()}, {1, 0.5F}, short_count(group.elements), colors().faint, Font::small);
    log_item("group " + group.label);
  }

  void draw_tensor_row(Session& session, const TensorHandle& handle, const std::string& label, const ListRow& row,
                       float left) {
    const LazyTensor& tensor = handle.state().whole;
    if (row.clicked) session.workspace.select(handle);
    log_item("tensor " + handle.name());
    const auto others = std::ssize(handle.document->sharing_memory(handle.index())) - 1;
    const std::string& remark = handle.document->file().tensors[handle.index()].label;
    const Damage* damage = tensor.storage->damage();
    if (damage != nullptr && damage->is_awaited) {
      session.frame.listed.push_back(handle);  // For its thumbnail.
      damage = nullptr;
    }
    tooltip(fmt("{}{}\n{}, {}{}", printable(handle.name()),
                damage != nullptr ? "\n" + damage->reason
                : remark.empty()  ? ""
                                  : "\n" + printable(remark),
                counted(tensor.layout.count(), "element"), short_bytes(tensor.file_bytes()),
                others > 0 ? "\nShares an allocation with " + counted(others, "other") : ""));
    const LiveSource* source =
        handle.document->roster() == 0 ? session.get<LivePrograms>().source_of(handle.document) : nullptr;
    if (source != nullptr && source->is_due_for_a_glance(handle.index())) session.frame.listed.push_back(handle);
    const ImVec2 corner(left, row.middle() - dp(16));
    thumbnails_.draw(session, {handle.document->lineage(), handle.id}, tensor, corner, dp(32),
                     source != nullptr                             ? Thumbnails::Source::live
                     : is_stand_in(handle.document->file().source) ? Thumbnails::Source::remote
                                                                   : Thumbnails::Source::local);
    // An old picture must not vouch for a tensor that may since have blown up.
    const std::optional<int64_t> old_step = source != nullptr ? source->outdated_since(handle.index()) : std::nullopt;
    if (old_step)
      ImGui::GetWindowDrawList()->AddRectFilled(corner, corner + dp(32, 32), faded(colors().panel, 0.65F), dp(4));
    left += dp(41);
    const bool modified = handle.document->is_modified(handle.index());
    const float room = row.max.x - left - (modified ? dp(12) : 0);
    if (others > 0) {
      const TensorHandle& current = session.workspace.current();
      const bool is_alias = current && current != handle && tensor.overlaps(current.state().whole);

      draw_icon(Icon::link, {row.max.x - dp(20), row.middle() + dp(8)}, dp(13),
                is_alias ? colors().accent : faded(colors().faint, 0.7F));
      log_text("link " + handle.name(), is_alias ? "overlaps" : "shares");
    }

    const std::string shown_label = elided(label, room, Font::label);
    draw_text({left, row.middle()}, {0, 1}, shown_label, colors().text, Font::label);
    log_text("label " + handle.name(), shown_label);
    std::string facts = fmt("{} {}", info(tensor.dtype).name, shape_text(tensor.layout.shape));
    if (remark.starts_with("for ")) facts = remark;
    if (old_step) facts = "as of step " + with_commas(*old_step);
    if (damage != nullptr)
      facts = damage->missing_bytes > 0 ? "lacks " + counted(damage->missing_bytes, "byte") : "cannot be read";
    draw_text({left, row.middle() + dp(2)}, {0, 0}, elided(facts, room - (others > 0 ? dp(30) : 0), Font::small_number),
              damage != nullptr ? colors().error : colors().faint, Font::small_number);
    log_text("about " + handle.name(), facts);
    if (modified)
      ImGui::GetWindowDrawList()->AddCircleFilled({row.max.x - dp(4), row.middle()}, dp(3), colors().accent);
  }

  void open_menu(Session& session, const Outline& outline, size_t index) {
    const TreeRow& row = outline.rows[index];
    Subject subject{outline.document()};
    for (size_t member = index; member < std::max(row.end, index + 1); ++member) {
      if (outline.rows[member].tensor) subject.tensors.push_back(*outline.rows[member].tensor);
    }
    if (!row.tensor) {
      const std::string& first = subject.document->file().tensors[subject.tensors.front()].name;
      const std::string& last = subject.document->file().tensors[subject.tensors.back()].name;
      const std::string shared(first.begin(), std::ranges::mismatch(first, last).in1);
      subject.group = shared.substr(0, shared.find_last_of("./") + 1);
    }
    menu_ = row.tensor ? Action::kOnTensor : Action::kOnGroup;
    session.menu_subject = std::move(subject);
  }

  static void expand_around(Outline& outline, size_t tensor) {
    const auto at = static_cast<size_t>(std::ranges::find(outline.rows, std::optional(tensor), &TreeRow::tensor) -
                                        outline.rows.begin());
    outline.open = true;
    for (size_t i = 0; i < at; ++i) {
      if (outline.rows[i].end > at) outline.expanded[i] = true;
    }
  }

  void draw_outline(Session& session, Outline& outline) {
    const std::shared_ptr<Document> document = outline.document();
    if (!document || outline.arrangement != document->arrangement()) return;
    const TensorHandle current = session.workspace.current();
    if (revealing_ && current.document == document) expand_around(outline, current.index());
    draw_document_row(session, outline);
    if (!outline.open) return;
    if (outline.rows.empty()) label_text(filter_.empty() ? "No tensors" : "No name matches", colors().faint);

    // Rows differ in height, so those off screen are stepped over here rather than by ImGui's clipper.
    const float start = ImGui::GetCursorPosY();
    const float top = ImGui::GetScrollY();
    const float bottom = top + ImGui::GetWindowHeight();
    float y = start;
    for (size_t i = 0; i < outline.rows.size(); i = outline.expanded[i] ? i + 1 : outline.rows[i].end) {
      const TreeRow& item = outline.rows[i];
      const float height = dp(item.tensor ? 40 : 26);
      const bool selected = current.document == document && item.tensor == current.index();
      if (selected && revealing_ && (y < top || y + height > bottom)) ImGui::SetScrollY(y - (bottom - top) / 2);
      if (y + height > top && y < bottom) {
        ImGui::SetCursorPosY(y);
        const ListRow row = list_row(static_cast<int>(i), height, selected);
        if (ImGui::IsItemClicked(ImGuiMouseButton_Right)) open_menu(session, outline, i);
        const float left = row.min.x + dp(4) + dp(12) * static_cast<float>(item.depth);
        item.tensor ? draw_tensor_row(session, {document, *item.tensor}, item.label, row, left)
                    : draw_group_row(outline, i, row, left);
        draw_badge(session, *document, std::span(outline.rows).subspan(i, std::max(item.end, i + 1) - i),
                   item.tensor ? ImVec2(left + dp(31), row.min.y + dp(6)) : ImVec2(row.max.x - dp(58), row.middle()));
      }
      y += height;
    }
    ImGui::SetCursorPosY(y);
    ImGui::Dummy(dp(0, 2));
  }

  std::vector<Outline> outlines_;
  std::string filter_;
  std::optional<Action::Context> menu_;  // One that is to open.
  Thumbnails thumbnails_;
  std::weak_ptr<Document> revealed_document_;
  size_t revealed_index_ = 0;
  bool revealing_ = false;
};

}  // namespace

std::unique_ptr<Panel> make_tree_panel() { return std::make_unique<TreePanel>(); }

}  // namespace tensorloupe::ui
