#include "ui/state/reading_fields.h"

#include <algorithm>

#include "core/compute/memory.h"
#include "core/picture/still.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

constexpr float kFieldsWidth = 300;
constexpr float kPictureHeight = 250;

void number_line(const char* label, const char* name, std::string& text, const std::string& hint,
                 std::string_view tip) {
  field_label(label);
  text_field(name, text, hint.c_str(), Font::number, ImGuiInputTextFlags_AutoSelectAll);
  tooltip(tip);
}

// Cells stay square unless that would leave a sliver.
PixelSize picture_size(const Plane& plane, PixelSize room) {
  const double ratio = static_cast<double>(plane.columns()) / static_cast<double>(plane.rows());
  const double width = std::clamp(room.height * ratio, room.width / 4.0, static_cast<double>(room.width));
  const double height = std::clamp(room.width / ratio, room.height / 4.0, static_cast<double>(room.height));
  return {std::max(static_cast<int>(width), 1), std::max(static_cast<int>(height), 1)};
}

}  // namespace

ReadingFields::ReadingFields(Session& session, DType dtype, Order order, Interpret interpret)
    : interpret_(std::move(interpret)),
      dtype_(is_block_type(dtype) ? DType::u8 : dtype),
      usual_order_(order),
      order_(order),
      preview_(session.queues.picture) {}

Reading ReadingFields::reading() const {
  Reading result = text_.parse();
  result.dtype = dtype_;
  if (result.strides) result.pitch.reset();
  if (!result.strides && order_ != usual_order_) result.order = order_;
  return result;
}

void ReadingFields::draw(Session& session, const std::function<void()>& before_shape) {
  const float height = dp(kPictureHeight + 66);
  ImGui::Dummy(dp(0, 2));
  ImGui::BeginChild("fields", {dp(kFieldsWidth), height});
  draw_fields(before_shape);
  ImGui::EndChild();
  update();
  ImGui::SameLine(0, dp(18));
  ImGui::BeginChild("preview", {0, height}, ImGuiChildFlags_None, ImGuiWindowFlags_NoScrollbar);
  draw_preview(session);
  ImGui::EndChild();
}

void ReadingFields::draw_fields(const std::function<void()>& before_shape) {
  const Layout layout = result_ ? result_->tensor.layout : Layout();
  dtype_dropdown(dtype_, nullptr);
  before_shape();
  number_line("Shape", "As shape", text_.shape, join(layout.shape, "x"),
              "Such as 64x32. One size may be -1: as many as there are bytes for.");
  number_line("Offset", "As offset", text_.offset,
              with_commas(result_ ? layout.offset * element_size(result_->tensor.dtype) : 0),
              "The byte at which the first element lies, such as 128 or 0x80.");
  unit_label("bytes");
  ImGui::BeginDisabled(!trimmed(text_.strides).empty());
  order_buttons(order_);
  number_line("Pitch", "As pitch", text_.pitch, "no gaps", "Bytes from the start of one row, or column, to the next.");
  unit_label("bytes");
  ImGui::EndDisabled();
  number_line("Or strides", "As strides", text_.strides, join(layout.strides, ", "),
              "In elements, one for each axis. They may be zero or negative.");
  unit_label("elements");
  if (!result_) return;
  ImGui::Dummy(dp(0, 4));
  fact("Becomes", tensor_text(result_->tensor), colors().text);
  fact("Left out", counted(result_->bytes_left_out, "byte"),
       result_->bytes_left_out > 0 ? colors().warning : colors().text);
}

void ReadingFields::update() {
  try {
    const Reading now = reading();
    if (interpreted_ == now) return;
    interpreted_ = now;
    result_ = interpret_(now);
    problem_.clear();
  } catch (const Error& error) {
    interpreted_.reset();
    result_.reset();
    problem_ = error.what();
  }
}

ReadingFields::Preview ReadingFields::render(const Tensor& tensor, PixelSize room, bool dark) {
  const StillRequest request = StillRequest::of_everything("", tensor, {.dark_background = dark});
  StillHeatmap still = render_heatmap(request, picture_size(request.plane, room), CellSizes::equal);
  std::vector<std::string> first;
  for (int64_t i = 0; i < std::min<int64_t>(tensor.layout.count(), 4); ++i)
    first.push_back(to_text(read_element(tensor, unravel(i, tensor.layout.shape))));
  const Statistics& statistics = still.statistics;
  const int64_t faults = statistics.count - statistics.finite();
  return {std::move(still.image), "begins " + join(first, ", "),
          statistics.finite() == 0 ? "" : fmt("from {} to {}", to_text(statistics.min), to_text(statistics.max)),
          faults == 0 ? "" : fmt("{} NaN or infinite", with_commas(faults))};
}

void ReadingFields::draw_preview(Session& session) {
  const ImVec2 corner = ImGui::GetCursorScreenPos();
  const ImVec2 room(ImGui::GetContentRegionAvail().x, dp(kPictureHeight));
  const float scale = ImGui::GetIO().DisplayFramebufferScale.x;
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(corner, corner + room, colors().canvas);
  ImGui::Dummy(room);
  if (!result_ || result_->tensor.layout.count() == 0) return;

  const LazyTensor& tensor = result_->tensor;
  // A slow picture of what was typed a moment ago is of no use.
  if (preview_.is_busy() && requested_ != tensor) preview_.cancel();
  requested_ = tensor;
  preview_.request(tensor, [&cache = session.cache, tensor, dark = session.viewer().display().dark_background,
                            size = PixelSize{static_cast<int>(room.x * scale), static_cast<int>(room.y * scale)}] {
    return render(cache.open(tensor), size, dark);
  });
  preview_.poll(session.frame.deadline);
  session.frame.busy = session.frame.busy || preview_.is_busy();
  if (preview_.has_failed()) wrapped_text(preview_.error(), colors().error, Font::small);
  if (preview_.answer() == nullptr || preview_.has_failed()) return;

  const auto& [shown, preview] = *preview_.answer();
  if (std::exchange(uploaded_, shown) != shown) texture_ = session.surface->make_bitmap(preview.image);
  const ImVec2 size =
      ImVec2(static_cast<float>(preview.image.width()), static_cast<float>(preview.image.height())) / scale;
  const ImVec2 min = corner + ImVec2(std::floor((room.x - size.x) / 2), std::floor((room.y - size.y) / 2));
  list.AddImage(texture_->id(), min, min + size, {0, 0}, {1, 1},
                faded(IM_COL32_WHITE, preview_.is_current() ? 1 : 0.4F));
  log_area("preview", min, min + size);
  label_text(elided(preview.first_values, room.x, Font::small_number), colors().text, Font::small_number);
  label_text(elided(preview.range, room.x, Font::small_number), colors().faint, Font::small_number);
  label_text(preview.faults, colors().warning, Font::small_number);
  log_text("preview", preview.first_values);
}

}  // namespace tensorloupe::ui
