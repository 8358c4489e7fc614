#include "core/formats/surgery.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

class RenameDialog final : public Form {
 public:
  explicit RenameDialog(Session& session)
      : Form("Rename", 760),
        subject_(subject_of(session)),
        preview_(session.queues.statistics),
        file_(std::make_shared<const TensorFile>(subject_.document->file())),
        old_name_(is_group() ? subject_.group : file_->tensors[subject_.tensors.front()].weight_name()),
        new_name_(old_name_) {}

  void draw(Session& session) override {
    ImGui::SetNextItemWidth(dp(260));
    const bool switched = segmented("Which",
                                    std::array{Option{is_group() ? "This group" : "This tensor", "Type the new name."},
                                               Option{"By pattern", "Replace a regular expression in every name."}},
                                    by_pattern_);
    field_label(by_pattern_ == 1 ? "Find" : "New name");
    switched ? ImGui::SetKeyboardFocusHere() : focus_next();
    if (by_pattern_ == 1) {
      text_field("Find", pattern_, R"(^h\.(\d+)\.)", Font::number);
      field_label("Replace by");
      text_field("Replace by", replacement_, R"(layers.\1.)", Font::number);
    } else {
      text_field("New name", new_name_, "", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    }
    draw_preview(session);
    draw_buttons("Rename", [&] {
      if (by_pattern_ == 0 && new_name_ == old_name_) return true;
      session.workspace.apply(subject_.document, rule());
      // Undo goes to the current document.
      if (document(session) != subject_.document)
        session.workspace.select(
            {subject_.document, subject_.document->place_of(subject_.document->history().back().tensor)});
      return true;
    });
  }

 private:
  struct Preview {
    std::vector<NewName> names;
    std::string clash;
  };

  bool is_group() const { return !subject_.group.empty(); }

  edit::Rename rule() const {
    if (by_pattern_ == 1) return {pattern_, replacement_};
    return {pattern_for(old_name_, !is_group()), replacement_for(new_name_)};
  }

  void draw_preview(Session& session) {
    const edit::Rename wanted = rule();
    preview_.request({wanted.pattern, wanted.replacement}, [file = file_, wanted] {
      std::vector<NewName> names =
          wanted.pattern.empty() ? std::vector<NewName>() : names_by_pattern(*file, wanted.pattern, wanted.replacement);
      std::string clash = clash_among(*file, names);
      if (clash.empty()) clash = warning_about(*file, names);
      return Preview{std::move(names), std::move(clash)};
    });
    preview_.poll(session.frame.deadline);
    session.frame.busy = session.frame.busy || preview_.is_busy();
    const Preview none;
    const Preview& preview = preview_.result() == nullptr || preview_.has_failed() ? none : *preview_.result();
    report_problem(preview_.has_failed() ? preview_.error() : preview.clash);
    const std::string summary = preview.names.empty()
                                    ? "No name changes."
                                    : fmt("{} of {} will change.", with_commas(std::ssize(preview.names)),
                                          counted(std::ssize(file_->tensors), "name"));
    label_text(summary, colors().faint, Font::small);
    log_text("outcome", summary);
    ImGui::BeginChild("names", {0, dp(22 * 10)});
    ImGui::PushStyleVarY(ImGuiStyleVar_ItemSpacing, 0);
    ImGuiListClipper clipper;
    for (clipper.Begin(static_cast<int>(preview.names.size()), dp(22)); clipper.Step();) {
      for (int i = clipper.DisplayStart; i < clipper.DisplayEnd; ++i) draw_row(i, preview.names[i]);
    }
    ImGui::PopStyleVar();
    ImGui::EndChild();
  }

  void draw_row(int number, const NewName& change) const {
    const std::string& before = file_->tensors[change.tensor].name;
    const ListRow row = list_row(number, dp(22), false);
    tooltip(fmt("{}\n{}", printable(before), printable(change.name)));
    const float middle = (row.min.x + row.max.x) / 2;
    const float room = middle - row.min.x - dp(18);
    draw_text({row.min.x + dp(4), row.middle()}, {0, 0.5F}, elided(before, room, Font::small_number), colors().faint,
              Font::small_number);
    draw_text({middle, row.middle()}, {0.5F, 0.5F}, "→", colors().faint, Font::small_number);
    draw_text({middle + dp(14), row.middle()}, {0, 0.5F}, elided(change.name, room, Font::small_number), colors().text,
              Font::small_number);
    log_text("new name of " + before, change.name);
  }

  Subject subject_;
  Latest<std::pair<std::string, std::string>, Preview> preview_;
  std::shared_ptr<const TensorFile> file_;
  std::string old_name_;
  std::string new_name_;
  std::string pattern_;
  std::string replacement_;
  int by_pattern_ = 0;
};

}  // namespace

std::unique_ptr<Dialog> make_rename_dialog(Session& session) { return std::make_unique<RenameDialog>(session); }

}  // namespace tensorloupe::ui
