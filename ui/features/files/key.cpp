#include "core/document/edit.h"
#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

class KeyDialog final : public Form {
 public:
  KeyDialog(std::shared_ptr<Document> document, std::string key)
      : Form(key.empty() ? "Add a key" : "Change a key", 620),
        document_(std::move(document)),
        key_(std::move(key)),
        is_new_(key_.empty()) {
    if (!is_new_) value_ = document_->file().metadata.at(key_);
  }

  void draw(Session& session) override {
    field_label("Key");
    if (is_new_) focus_next();
    text_field("Key", key_, "", Font::number, is_new_ ? 0 : ImGuiInputTextFlags_ReadOnly);
    field_label("Value");
    focus_next();
    text_field("Value", value_, "", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    if (document_->file().gguf)
      wrapped_text(is_new_ ? "A whole number becomes a u32 and another an f32, but for the text under general."
                           : "The key keeps its type.",
                   colors().faint, Font::small);
    draw_buttons("Set", [&] {
      session.workspace.apply(document_, edit::SetMetadata{key_, value_});
      return true;
    });
  }

 private:
  std::shared_ptr<Document> document_;
  std::string key_;
  std::string value_;
  bool is_new_;
};

}  // namespace

std::unique_ptr<Dialog> make_key_dialog(std::shared_ptr<Document> document, std::string key) {
  return std::make_unique<KeyDialog>(std::move(document), std::move(key));
}

}  // namespace tensorloupe::ui
