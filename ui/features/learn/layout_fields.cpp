#include "ui/features/learn/layout_fields.h"

#include "core/base/text.h"
#include "core/document/edit.h"
#include "ui/features/learn/fields.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/frame_log.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

struct FieldInfo {
  const char* name;
  float least_width;
  const char* tip;
};
constexpr auto kFields = std::to_array<FieldInfo>({
    {"Shape", 62, "With as many elements, a reshape. Otherwise the same memory under another shape. Enter applies it."},
    {"Strides", 62,
     "Elements from one index to the next along each axis. 0 repeats, and a negative one runs backwards."},
    {"Offset", 44, "The address of the first element, in elements."},
    {"Pitch", 44, "Elements from one row, or column, to the next. Changing it copies the tensor."},
});

int64_t whole_number(std::string_view text, std::string_view what) {
  const std::optional<int64_t> number = parse_integer(trimmed(text));
  if (!number) fail("the {} must be a whole number, not {}", what, in_quotes(text));
  return *number;
}

}  // namespace

LayoutFields::Texts LayoutFields::texts_of(const MemoryModel& model) {
  const Layout& layout = model.addressing().layout();
  Texts texts{layout.shape.empty() ? "scalar" : join(layout.shape, ", ")};
  if (model.addressing().map()) return texts;
  texts[kStrides] = join(layout.strides, ", ");
  texts[kOffset] = std::to_string(layout.offset);
  const Layout& whole = model.laid_out().whole.layout;
  if (whole.rank() < 2 || model.copied_from()) return texts;
  const Order order = whole.nearest_order();
  if (const std::optional<int64_t> pitch = pitch_of(whole); pitch || whole.is_dense(order))
    texts[kPitch] =
        std::to_string(pitch.value_or(order == Order::row_major ? whole.shape.back() : whole.shape.front()));
  return texts;
}

void LayoutFields::apply(Session& session, const MemoryModel& model, Field entered) const {
  const Texts old = texts_of(model);
  if (entered == kPitch) {
    const int64_t pitch = whole_number(texts_[kPitch], "pitch");
    if (texts_[kPitch] != old[kPitch])
      ui::apply(session, edit::LayOut{session.viewer().tensor().name(), "", {}, pitch});
    return;
  }
  Layout layout = model.addressing().layout();
  const Shape shape = parse_sizes(texts_[kShape], "a shape; write it like 3, 4");
  const bool keeps_strides = texts_[kStrides] == old[kStrides];
  const bool is_open = std::ranges::count(shape, -1) > 0;
  if (keeps_strides && texts_[kOffset] == old[kOffset] && (is_open || element_count(shape) == layout.count())) {
    change_view(session, [&](View& view) { view.reshape(shape); }, "Reshape to " + join(shape, ", "));
    return;
  }
  if (!model.addressing().map()) {
    layout.offset = whole_number(texts_[kOffset], "offset");
    layout.strides = keeps_strides && shape.size() != layout.shape.size()
                         ? Layout::dense(shape).strides
                         : parse_sizes(texts_[kStrides], "a list of strides; write it like 4, 1");
  }
  layout.shape = shape;
  ui::apply(session, edit::Restride{session.viewer().tensor().name(), model.laid_out().view.text(), layout});
}

void LayoutFields::attempt(const std::function<void()>& change) {
  try {
    error_.clear();
    change();
  } catch (const Error& error) {
    error_ = fmt("Refused: {}.", error.what());
  }
}

void LayoutFields::draw_scheme(Session& session, const LaidOutTensor& laid_out) {
  const std::span<const SchemeInfo> schemes = all_layout_schemes();
  const std::optional<Scheme> current = scheme_of(laid_out);
  std::vector<Option> options;
  for (const SchemeInfo& row : schemes) options.push_back({std::string(row.title), std::string(row.description)});
  if (!current) options.push_back({"Strided", "Its strides follow none of these."});
  int chosen = current ? static_cast<int>(*current) : static_cast<int>(schemes.size());
  // Under a view, the strides beside it are not those of this layout.
  start_field(laid_out.view.text().empty() ? "Layout" : "Whole tensor", dp(134));
  bool is_changed =
      dropdown("Layout", options, chosen, "How the whole tensor lies in memory. Changing it copies the tensor.") &&
      chosen < std::ssize(schemes) && schemes[chosen].scheme != current;
  if (current == Scheme::tiled) {
    start_field("Tile", dp(62));
    is_changed |= text_field("Tile", tile_, "4x4", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("Rows and columns of one tile. Enter applies it.");
  }
  if (!is_changed) return;
  attempt([&] {
    const SchemeInfo& row = schemes[chosen];
    const Shape tile = row.scheme == Scheme::tiled ? parse_shape(tile_) : Shape();
    ui::apply(session, edit::LayOut{session.viewer().tensor().name(), std::string(row.name), tile});
  });
}

void LayoutFields::draw(Session& session) {
  const std::shared_ptr<const MemoryModel> model = session.get<DiagramView>().scene().model;
  const std::optional<IndexMap>& map = model->laid_out().map;
  if (model_.lock() != model || ImGui::IsKeyPressed(ImGuiKey_Escape)) {
    model_ = model;
    texts_ = texts_of(*model);
    tile_ = map && map->kind() == IndexMap::Kind::tiled ? join(map->tile(), "x") : join(IndexMap::usual_tile(), "x");
    error_.clear();
  }
  const bool conceals = session.get<DiagramView>().choices.conceals;
  ImGui::BeginDisabled(conceals);
  ImGui::BeginGroup();
  for (const Field field : {kShape, kStrides, kOffset, kPitch}) {
    if (field == kPitch) draw_scheme(session, model->laid_out());
    if (field != kShape && model->addressing().map()) continue;
    const FieldInfo& row = kFields.at(field);
    std::string hidden = "?";
    std::string& text = conceals && field != kShape ? hidden : texts_.at(field);
    start_field(row.name, std::clamp(text_size(text, Font::number).x + dp(26), dp(row.least_width), dp(220)),
                field == kShape);
    if (text_field(row.name, text, "–", Font::number, ImGuiInputTextFlags_AutoSelectAll))
      attempt([&] { apply(session, *model, field); });
    tooltip(row.tip);
  }
  ImGui::EndGroup();
  // What was typed and not applied stays only while the user moves between these fields.
  if (ImGui::IsMouseClicked(ImGuiMouseButton_Left) &&
      !ImGui::IsMouseHoveringRect(ImGui::GetItemRectMin(), ImGui::GetItemRectMax()))
    model_.reset();
  ImGui::EndDisabled();
  if (error_.empty()) return;
  wrapped_text(error_, colors().error);
  log_text("layout error", error_);
}

}  // namespace tensorloupe::ui
