#include <algorithm>
#include <sstream>

#include "core/inspect/token_labels.h"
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
    const auto tokens = session.get<TokenLabels>().of(session.viewer().tensor(), session.viewer().state().view);
    const auto labelled = std::ranges::find_if(tokens, [](const auto& each) { return each.has_value(); });
    const bool is_token = labelled != tokens.end() && text_.find_first_not_of("0123456789-[](), ") != std::string::npos;
    wrapped_text(fmt("Within {}. Negative numbers count from the end.{}", shape_text(shape),
                     labelled != tokens.end() ? " Or type a token; put one of digits in quotes." : ""),
                 colors().faint, Font::small);
    const bool is_picked = is_token && draw_matches(**labelled);
    const auto go = [&] {
      if (!is_token) {
        go_to(session, parse_index(text_, shape));
        return true;
      }
      if (matches_.empty()) fail("No token in this view has that text.");
      const auto axis = static_cast<int>(labelled - tokens.begin());
      session.viewer().go_to_line(axis, matches_[chosen_], dp(18) * ImGui::GetIO().DisplayFramebufferScale.x);
      return true;
    };
    draw_buttons("Go", go, is_picked);
  }

 private:
  // Returns whether one was clicked.
  bool draw_matches(const AxisTokens& tokens) {
    constexpr size_t kMostListed = 8;
    if (std::exchange(searched_, text_) != text_) {
      const bool is_quoted =
          text_.size() > 2 && text_.front() == text_.back() && (text_.front() == '"' || text_.front() == '\'');
      matches_ = tokens.search(is_quoted ? text_.substr(1, text_.size() - 2) : text_);
      chosen_ = 0;
    }
    const size_t listed = std::min(matches_.size(), kMostListed);
    if (ImGui::IsKeyPressed(ImGuiKey_DownArrow) && chosen_ + 1 < listed) ++chosen_;
    if (ImGui::IsKeyPressed(ImGuiKey_UpArrow) && chosen_ > 0) --chosen_;
    bool is_picked = false;
    for (size_t i = 0; i < listed; ++i) {
      const ListRow row = list_row(static_cast<int>(i), dp(22), i == chosen_);
      draw_text({row.min.x + dp(6), row.middle()}, {0, 0.5F}, tokens.label(matches_[i]), colors().text, Font::label);
      draw_text({row.max.x - dp(6), row.middle()}, {1, 0.5F}, std::to_string(matches_[i]), colors().faint,
                Font::small_number);
      log_item("token " + tokens.label(matches_[i]));
      if (row.clicked) std::tie(chosen_, is_picked) = std::pair(i, true);
    }
    if (matches_.size() > listed)
      label_text(fmt("and {} more", with_commas(static_cast<int64_t>(matches_.size() - listed))), colors().faint,
                 Font::small);
    return is_picked;
  }

  std::string searched_;
  std::vector<int64_t> matches_;
  size_t chosen_ = 0;
  std::string text_;
};

}  // namespace

std::unique_ptr<Dialog> make_go_to_dialog() { return std::make_unique<GoToDialog>(); }

}  // namespace tensorloupe::ui
