#include <algorithm>
#include <cmath>

#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"

namespace tensorloupe::ui {
namespace {

struct ByteSpan {
  size_t tensor;
  float left;
  float right;
};

// Widest first, so that a small alias lies on top of what it is part of.
std::vector<ByteSpan> spans_of(const TensorHandle& current, float left, float width) {
  const auto total = static_cast<double>(std::max<int64_t>(current.state().whole.storage->bytes(), 1));
  const auto x_of = [&](int64_t byte) {
    return std::round(left + width * static_cast<float>(static_cast<double>(byte) / total));
  };
  std::vector<ByteSpan> spans;
  for (const size_t tensor : current.document->sharing_memory(current.index())) {
    const Reach bytes = current.document->state(tensor).whole.byte_reach();
    const float start = std::min(x_of(bytes.first), left + width - dp(3));
    if (bytes.length() > 0) spans.push_back({tensor, start, std::max(x_of(bytes.end), start + dp(3))});
  }
  std::ranges::stable_sort(spans, std::greater(), [](const ByteSpan& span) { return span.right - span.left; });
  return spans;
}

}  // namespace

void draw_shared_memory(Session& session) {
  const TensorHandle current = session.viewer().tensor();
  const std::span<const size_t> sharers = current.document->sharing_memory(current.index());
  if (sharers.size() < 2) return;
  const LazyTensor& whole = current.state().whole;
  const auto is_alias = [&](size_t tensor) {
    return tensor != current.index() && whole.overlaps(current.document->state(tensor).whole);
  };
  const int64_t aliases = std::ranges::count_if(sharers, is_alias);
  const std::string caption = aliases > 0 ? fmt("Overlaps {}", counted(aliases, "other tensor"))
                                          : fmt("In one allocation with {}", counted(std::ssize(sharers) - 1, "other"));
  log_text("sharing", caption);

  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const float height = dp(16);
  draw_icon(Icon::link, corner + ImVec2(dp(7), height / 2), dp(14), aliases > 0 ? colors().accent : colors().faint);
  draw_text(corner + ImVec2(dp(20), height / 2), {0, 0.5F}, caption, colors().faint, Font::small);
  ImGui::SetCursorScreenPos(corner + ImVec2(std::max(dp(196), text_size(caption, Font::small).x + dp(30)), 0));
  const bool clicked =
      ImGui::InvisibleButton("allocation", {std::max(ImGui::GetContentRegionAvail().x, dp(40)), height});
  log_item("allocation");
  const ImVec2 min = ImGui::GetItemRectMin();
  const ImVec2 max = ImGui::GetItemRectMax();

  const std::vector<ByteSpan> spans = spans_of(current, min.x, max.x - min.x);
  const ByteSpan* pointed = nullptr;
  const float pointer = ImGui::GetMousePos().x;
  for (const ByteSpan& span : spans) {
    if (ImGui::IsItemHovered() && pointer >= span.left && pointer < span.right) pointed = &span;
  }
  ImDrawList& list = *ImGui::GetWindowDrawList();
  const auto draw_span = [&](const ByteSpan& span, ImU32 color, float inset) {
    list.AddRectFilled({span.left, min.y + inset}, {span.right - dp(1), max.y - inset}, color, dp(2));
  };
  for (const ByteSpan& span : spans) {
    if (!is_alias(span.tensor))
      draw_span(span,
                span.tensor == current.index() ? colors().accent
                : &span == pointed             ? colors().faint
                                               : colors().control_hovered,
                0);
  }
  for (const ByteSpan& span : spans) {
    if (span.tensor == current.index()) draw_span(span, colors().accent, 0);
  }
  for (const ByteSpan& span : spans) {
    if (is_alias(span.tensor)) draw_span(span, &span == pointed ? colors().text : colors().faint, dp(5));
  }
  if (pointed == nullptr) return;
  const TensorHandle other{current.document, pointed->tensor};
  const Reach bytes = other.state().whole.byte_reach();
  tooltip(fmt("{}\nBytes {} to {} of {}", printable(other.name()), with_commas(bytes.first), with_commas(bytes.end),
              with_commas(whole.storage->bytes())));
  if (!clicked) return;
  session.workspace.select(other);
}

}  // namespace tensorloupe::ui
