#include <algorithm>

#include "core/base/remote_files.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class CopyDialog final : public Form {
 public:
  explicit CopyDialog(const Session& session)
      : Form("Copy into", 560),
        source_(subject_of(session).document, subject_of(session).tensors.front()),
        documents_(session.workspace.documents()) {
    const auto other = std::ranges::find_if(documents_, [&](const auto& each) { return each != source_.document; });
    chosen_ = other == documents_.end() ? 0 : static_cast<int>(other - documents_.begin());
    name_ = source_.named().weight_name() + (other == documents_.end() ? "_copy" : "");
  }

  void draw(Session& session) override {
    wrapped_text(fmt("{}, {}, of {}", printable(source_.name()), tensor_text(source_.state().whole),
                     printable(source_.document->title())),
                 colors().faint);
    std::vector<Option> options;
    options.reserve(documents_.size());
    for (const std::shared_ptr<Document>& each : documents_)
      options.push_back({each->title(), printable(address_or_path(each->path()))});
    field_label("Into");
    dropdown("Into", options, chosen_, "Any open document.");
    field_label("Name");
    focus_next();
    text_field("New name", name_, "", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    const std::shared_ptr<Document>& target = documents_[chosen_];
    if (std::ranges::count(target->file().tensors, name_, &NamedTensor::weight_name) > 0)
      report_problem("That document has this name already. Delete or rename its tensor first.");
    draw_buttons("Copy", [&] {
      const auto from = target == source_.document ? nullptr : std::make_shared<const Document>(*source_.document);
      session.workspace.apply(target, edit::Copy{{from, source_.name()}, name_});
      return true;
    });
  }

 private:
  TensorHandle source_;
  std::vector<std::shared_ptr<Document>> documents_;
  int chosen_ = 0;
  std::string name_;
};

}  // namespace

std::unique_ptr<Dialog> make_copy_dialog(const Session& session) { return std::make_unique<CopyDialog>(session); }

}  // namespace tensorloupe::ui
