#include "ui/heatmap/readout.h"

#include "core/compute/memory.h"
#include "core/compute/summarize.h"
#include "ui/heatmap/overlays.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

Bins cell_around(const AxisCamera& axis, int64_t element) {
  const int64_t size = axis.bin_size();
  const int64_t first = element / size * size;
  return Bins::of_size(size, first, std::min(first + size, axis.extent));
}

std::string place_text(const TensorHandle& tensor, const Index& source_index) {
  const LazyTensor& whole = tensor.state().whole;
  const int64_t bit = whole.layout.offset_of(source_index) * info(whole.dtype).encoding.bits;
  std::string text = "byte " + with_commas(bit / 8);
  if (info(whole.dtype).encoding.bits < 8) text += fmt(" bit {}", bit % 8);
  const std::optional<int64_t> start = whole.storage->file_offset();
  if (start && !tensor.document->was_saved()) text += fmt(" (in file {})", with_commas(*start + bit / 8));
  return text;
}

}  // namespace

void Readout::draw(Session& session, const Canvas& canvas, std::optional<PlanePoint> point) {
  if (!point) {
    probe_.reset();
    return;
  }
  const Viewer& viewer = session.viewer;
  const TensorState& state = viewer.tensor().state();
  const GridKey key{state.shown, viewer.plane(), viewer.display().summary, cell_around(canvas.camera.y(), point->row),
                    cell_around(canvas.camera.x(), point->column)};
  probe_.request(key, [&cache = session.cache, key] {
    const Tensor tensor = cache.load(key.tensor);
    const Index index = key.plane.index_at(pinpoint(tensor, key.plane, key.rows, key.columns, key.summary));
    return Probe{index, read_element(tensor, index),
                 download_values(key.plane.summarize(tensor, key.rows, key.columns, key.summary)).front()};
  });
  probe_.poll(session.frame.deadline);
  session.frame.busy = session.frame.busy || probe_.is_busy();
  draw_cell_outline(canvas, *point);
  if (probe_.answer() == nullptr) return;

  const auto& [probed, probe] = *probe_.answer();
  const Index source_index = state.view.source_index(probe.index);
  const std::string headline = fmt("[{}] = {}", join(probe.index, ", "), to_text(probe.element));
  const std::string storage = fmt("{}  {}", bits_text(probe.element), place_text(viewer.tensor(), source_index));
  session.frame.hovered = probe.index;
  session.frame.hover_text = headline + "  " + storage;

  ImGui::BeginTooltip();
  label_text(headline, colors().text, Font::number);
  label_text(storage, colors().faint, Font::small_number);
  if (!state.view.text().empty())
    label_text(fmt("[{}] of the whole tensor", join(source_index, ", ")), colors().faint, Font::small_number);
  const int64_t rows = probed.rows.end - probed.rows.first;
  const int64_t columns = probed.columns.end - probed.columns.first;
  if (rows * columns > 1) {
    const bool averaged = probed.summary == Summary::mean || probed.summary == Summary::rms;
    const std::string_view name = info(probed.summary).name;
    label_text(averaged
                   ? fmt("the extreme of {}×{} elements with {} {}", rows, columns, name, short_real(probe.summary))
                   : fmt("the {} of {}×{} elements", name, rows, columns),
               colors().faint, Font::small_number);
  }
  ImGui::EndTooltip();
}

}  // namespace tensorloupe::ui
