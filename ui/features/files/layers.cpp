#include "core/formats/tcnn/initialize.h"
#include "core/formats/tcnn/trainer.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

std::optional<int64_t> parse_dims(std::string_view text) {
  if (trimmed(text).empty()) return std::nullopt;
  const std::optional<int64_t> dims = parse_integer(trimmed(text));
  if (!dims) fail("Dims are whole numbers, not {}.", in_quotes(text));
  return dims;
}

class LayersDialog final : public Form {
 public:
  explicit LayersDialog(Session& session)
      : Form("Cut into layers", 640), document_(session.workspace.current().document), browser_(session, "") {}

  void draw(Session& session) override {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Config");
    focus_next();
    browser_.draw_name_field();
    for (const auto& [label, text] : {std::pair("Input dims", &input_dims_), {"Output dims", &output_dims_}}) {
      field_label(label);
      text_field(label, *text, "whatever fits", Font::number);
      tooltip("As given to tiny-cuda-nn when the network was made.");
    }
    wrapped_text("With no name, the config is the one in the file or beside it. The file opens again.", colors().faint,
                 Font::small);
    const auto cut = [&] {
      if (browser_.enter_if_folder()) return false;
      if (document_->is_modified()) fail("Save or undo your edits first, since the file opens again.");
      const OpenOptions options{.config = browser_.name.empty() ? "" : browser_.path(),
                                .input_dims = parse_dims(input_dims_),
                                .output_dims = parse_dims(output_dims_),
                                .guesses_dims = true};
      // Tried on what is open, so that a config that does not fit leaves the dialog up.
      TensorFile trial = document_->file();
      trial.notes.clear();
      trial.trainer = tcnn::read_tcnn(*trial.tree).trainer;
      tcnn::cut_into_layers(trial, options);
      if (!tcnn::has_layers(trial))
        fail("{}", trial.notes.empty() ? "Choose the network's config." : trial.notes.back());
      session.workspace.open(document_->path(), options);
      return true;
    };
    draw_buttons("Cut", cut, picked);
  }

 private:
  std::shared_ptr<Document> document_;
  FileBrowser browser_;
  std::string input_dims_;
  std::string output_dims_;
};

}  // namespace

std::unique_ptr<Dialog> make_layers_dialog(Session& session) { return std::make_unique<LayersDialog>(session); }

}  // namespace tensorloupe::ui
