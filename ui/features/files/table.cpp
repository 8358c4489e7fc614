#include <array>

#include "ui/features/files/files.h"
#include "ui/kit/widgets.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

class TableDialog final : public Form {
 public:
  TableDialog(std::string reason, std::function<void(const TableDialect&)> read)
      : Form("Read a table", 560), reason_(std::move(reason)), read_(std::move(read)) {}

  void draw(Session& /*session*/) override {
    if (!reason_.empty()) wrapped_text(reason_, colors().warning);
    log_text("reason", reason_);
    const Option automatic{"Auto", "Work it out from the text."};
    field_label("Separator");
    segmented("Separator",
              std::array{automatic, Option{"Comma", "As in CSV."}, Option{"Semicolon", "As beside decimal commas."},
                         Option{"Tab", "As in TSV, and cells copied from a spreadsheet."},
                         Option{"Spaces", "As np.savetxt writes."}},
              separator_);
    field_label("Decimals");
    segmented(
        "Decimals",
        std::array{automatic, Option{"1.5", "Commas separate thousands."}, Option{"1,5", "Points separate thousands."}},
        decimal_mark_);
    field_label("Header");
    text_field("Header rows", header_rows_, "Auto", Font::number);
    tooltip("How many rows come before the values.");
    unit_label("rows");
    draw_buttons("Read", [&] {
      read_(chosen());
      return true;
    });
  }

 private:
  TableDialect chosen() const {
    TableDialect dialect;
    if (separator_ > 0) dialect.separator = std::string_view(",;\t ")[separator_ - 1];
    if (decimal_mark_ > 0) dialect.decimal_mark = decimal_mark_ == 1 ? '.' : ',';
    if (trimmed(header_rows_).empty()) return dialect;
    dialect.header_rows = parse_integer(trimmed(header_rows_));
    if (dialect.header_rows.value_or(-1) < 0) fail("The header must be a number of rows, such as 0 or 1.");
    return dialect;
  }

  std::string reason_;
  std::function<void(const TableDialect&)> read_;
  int separator_ = 0;
  int decimal_mark_ = 0;
  std::string header_rows_;
};

}  // namespace

std::unique_ptr<Dialog> make_table_dialog(std::string reason, std::function<void(const TableDialect&)> read) {
  return std::make_unique<TableDialog>(std::move(reason), std::move(read));
}

}  // namespace tensorloupe::ui
