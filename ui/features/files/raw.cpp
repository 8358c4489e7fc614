#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/form.h"
#include "ui/state/reading_fields.h"

namespace tensorloupe::ui {
namespace {

class RawDialog final : public Form {
 public:
  RawDialog(Session& session, std::filesystem::path path, std::string reason)
      : Form("Open as raw data", 760),
        path_(std::move(path)),
        reason_(std::move(reason)),
        bytes_(InputFile(path_).size()),
        fields_(session, likely_dtype(bytes_), Order::row_major, [this](const Reading& reading) {
          const LazyTensor tensor = open_tensor_file(path_, options_for(reading)).tensors.front().tensor;
          return Reinterpreted{tensor, std::max<int64_t>(bytes_ - tensor.file_bytes(), 0)};
        }) {}

  void draw(Session& session) override {
    if (!reason_.empty()) wrapped_text(reason_ + ".", colors().warning);
    log_text("reason", reason_);
    wrapped_text(fmt("Say what the {} of {} hold.", counted(bytes_, "byte"), printable(path_.filename().string())),
                 colors().faint);
    fields_.draw(session, [&] { focus_next(); });
    report_problem(fields_.problem());
    draw_buttons("Open", [&] {
      if (!fields_.problem().empty()) throw Error(fields_.problem());
      session.workspace.open(path_, options_for(fields_.reading()));
      return true;
    });
  }

 private:
  static OpenOptions options_for(const Reading& reading) { return {.raw = true, .reading = reading}; }

  std::filesystem::path path_;
  std::string reason_;
  int64_t bytes_;
  ReadingFields fields_;
};

}  // namespace

std::unique_ptr<Dialog> make_raw_dialog(Session& session, std::filesystem::path path, std::string reason) {
  return std::make_unique<RawDialog>(session, std::move(path), std::move(reason));
}

}  // namespace tensorloupe::ui
