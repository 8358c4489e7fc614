#include <algorithm>
#include <sstream>

#include "ui/features/look/look.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/form.h"

namespace tensorloupe::ui {
namespace {

// "17, 5", "[17 5]" or "-1, -1".
Index parse_index(std::string text, const Shape& shape) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("[](),").find(c) != std::string_view::npos; }, ' ');
  std::istringstream words(text);
  Index index;
  for (std::string word; words >> word;) {
    const std::optional<int64_t> number = parse_integer(word);
    if (!number) fail("{} is not a whole number.", in_quotes(word));
    index.push_back(*number < 0 && index.size() < shape.size() && *number >= -shape[index.size()]
                        ? *number + shape[index.size()]
                        : *number);
  }
  if (index.size() != shape.size())
    fail("Shape {} needs {}, not {}.", shape_text(shape), counted(std::ssize(shape), "number"), index.size());
  return index;
}

class GoToDialog final : public Form {
 public:
  GoToDialog() : Form("Go to index", 420) {}

  void draw(Session& session) override {
    const Shape shape = session.viewer().tensor() ? session.viewer().tensor().state().view.shape() : Shape{0};
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Index", text_, join(Index(shape.size(), 0), ", ").c_str(), Font::number);
    wrapped_text(fmt("Within {}. Negative numbers count from the end.", shape_text(shape)), colors().faint,
                 Font::small);
    draw_buttons("Go", [&] {
      go_to(session, parse_index(text_, shape));
      return true;
    });
  }

 private:
  std::string text_;
};

}  // namespace

std::unique_ptr<Dialog> make_go_to_dialog() { return std::make_unique<GoToDialog>(); }

}  // namespace tensorloupe::ui
