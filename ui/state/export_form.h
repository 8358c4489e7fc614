#pragma once

#include "ui/kit/surface.h"
#include "ui/kit/widgets.h"
#include "ui/state/file_browser.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {

// The sequel of a job that has written it.
inline Jobs::Sequel announce_export(Session& session, const std::filesystem::path& path) {
  return [&session, path] {
    session.jobs.notify("Exported " + printable(path.string()));
    session.surface->hand_over(path);
  };
}

// With no usual size, it asks for none.
class ExportForm : public Form {
 public:
  ExportForm(Session& session, const char* heading, const std::string& name, const char* usual_size)
      : Form(heading, 640),
        browser_(session, name, FileBrowser::For::writing),
        usual_size_(usual_size),
        size_(usual_size != nullptr ? usual_size : "1x1") {}

  void draw(Session& session) final {
    const bool picked = browser_.draw_list(session, 9);
    field_label("Name");
    focus_next();
    browser_.draw_name_field();
    if (usual_size_ != nullptr) {
      field_label("Size");
      text_field("Size", size_, usual_size_, Font::number);
      tooltip("Width and height in pixels.");
    }
    draw_options();
    draw_buttons(browser_.is_asking_to_replace() ? "Replace" : "Export", [&] { return confirm(session); }, picked);
  }

 private:
  virtual void draw_options() = 0;
  virtual void check(const Session& session, const std::filesystem::path& path) const = 0;
  virtual void start(Session& session, const std::filesystem::path& path, PixelSize size) const = 0;

  bool confirm(Session& session) {
    if (browser_.enter_if_folder()) return false;
    check(session, browser_.path());
    const PixelSize size = PixelSize::parse(size_);
    if (!browser_.confirm_replacing()) return false;
    start(session, browser_.path(), size);
    return true;
  }

  FileBrowser browser_;
  const char* usual_size_;
  std::string size_;
};

}  // namespace tensorloupe::ui
