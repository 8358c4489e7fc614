#include "ui/heatmap/readout.h"

#include "core/compute/memory.h"
#include "core/compute/summarize.h"
#include "core/tensor/block_types.h"

#include "core/formats/distributed/chunks.h"
#include "core/memory/bit_fields.h"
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
  const int64_t offset = whole.layout.offset_of(source_index);
  const bool has_blocks = is_block_type(whole.dtype);
  const int64_t block = has_blocks ? offset / block_type(whole.dtype).elements : 0;
  const int64_t bit = has_blocks ? block * block_type(whole.dtype).bytes * 8 : offset * info(whole.dtype).encoding.bits;
  std::string text = fmt("{}byte {}", has_blocks ? fmt("block {} at ", with_commas(block)) : "", with_commas(bit / 8));
  if (info(whole.dtype).encoding.bits < 8) text += fmt(" bit {}", bit % 8);
  const std::optional<int64_t> start = whole.storage->file_offset();
  if (start && !tensor.document->was_saved()) text += fmt(" (in file {})", with_commas(*start + bit / 8));
  return text;
}

std::string comparison_text(const Index& index, Element own, Element other, bool other_is_a) {
  const auto [a, b] = other_is_a ? std::pair(other, own) : std::pair(own, other);
  return fmt("[{}]  A {}  B {}  B − A {}", join(index, ", "), to_text(a), to_text(b),
             short_real(b.value() - a.value()));
}

// Null unless the tensor is a decoded weight whose values each have a code.
std::function<std::string(const Index&)> terms_finder(const TensorHandle& tensor) {
  const std::shared_ptr<const Decoding>& decoding = tensor.named().decoding;
  if (!decoding || !decoding->terms_at) return nullptr;
  const TensorFile& file = tensor.document->file();
  std::vector<LazyTensor> parts;
  for (const std::string& name : decoding->parts) {
    const auto part = std::ranges::find(file.tensors, name, &NamedTensor::name);
    if (part == file.tensors.end()) return nullptr;
    parts.push_back(part->tensor);
  }
  return [decoding, parts, view = tensor.state().view](const Index& index) {
    return decoding->terms_at(parts, view.source_index(index));
  };
}

std::string rank_text(const TensorHandle& tensor, Index index) {
  const Chunking* chunking = tensor.named().chunking.get();
  const Chunking::Box* box =
      chunking != nullptr && chunking->whole == tensor.state().whole.layout.shape ? chunking->box_of(index) : nullptr;
  if (box == nullptr) return "";
  std::ranges::transform(index, box->origin, index.begin(), std::minus());
  return fmt("[{}] of rank {}'s chunk", join(index, ", "), box->rank);
}

}  // namespace

void Readout::draw(Stage& stage, const Canvas& canvas, std::optional<PlanePoint> point, const LazyTensor* pointed_at) {
  if (!point) {
    probe_.reset();
    return;
  }
  const Viewer& viewer = stage.viewer;
  const TensorState& state = viewer.tensor_state();
  const std::optional<DiffView::Pictures>& pictures = stage.diff_view.pictures();
  const Key key{{*pointed_at, viewer.plane(), viewer.display().summary, cell_around(canvas.camera.y(), point->row),
                 cell_around(canvas.camera.x(), point->column)},
                viewer.drawn(),
                pictures ? std::optional(pictures->other) : std::nullopt};
  probe_.request(key, [&cache = stage.cache, key, shown = state.shown, terms_at = terms_finder(viewer.tensor())] {
    const GridKey& cell = key.cell;
    const Tensor pointed = cache.open(cell.tensor, TensorCache::Use::once);
    const Tensor own = cache.open(key.own, TensorCache::Use::once);
    const Index index = cell.plane.index_at(pinpoint(pointed, cell.plane, cell.rows, cell.columns, cell.summary));
    return Probe{
        index,
        read_element(own, index),
        download_values(cell.plane.summarize(pointed, cell.rows, cell.columns, cell.summary)).front(),
        read_element(cache.open(shown, TensorCache::Use::once), index),
        is_block_type(own.dtype) ? std::optional(block_facts(own, own.layout.offset_of(index))) : std::nullopt,
        key.other ? std::optional(read_element(cache.open(*key.other, TensorCache::Use::once), index)) : std::nullopt,
        terms_at ? terms_at(index) : ""};
  });
  probe_.poll(stage.frame.deadline);
  stage.frame.busy = stage.frame.busy || probe_.is_busy();

  if (probe_.answer() == nullptr) return;

  const GridKey& probed = probe_.answer()->key.cell;
  const Probe& probe = probe_.answer()->result;
  const Index source_index = state.view.source_index(probe.index);
  std::string headline = fmt("[{}] = {}", join(probe.index, ", "), to_text(probe.stored));
  if (is_complex(probe.stored.dtype))
    headline += fmt("  {} {}", info(viewer.display().part).name, short_real(probe.element.value(), 7));
  if (probe.other && pictures)
    headline = comparison_text(probe.index, probe.element, *probe.other, stage.diff_view.counterpart()->is_a);
  const std::string rank = rank_text(viewer.tensor(), source_index);
  const std::string storage = !probe.terms.empty()
                                  ? probe.terms
                                  : fmt("{}  {}", probe.block ? block_formula(*probe.block) : bits_text(probe.stored),
                                        rank.empty() ? place_text(viewer.tensor(), source_index) : rank);
  if (stage.has_focus()) stage.frame.hovered = probe.index;
  stage.frame.hover_text = headline + "  " + storage;

  ImGui::BeginTooltip();
  label_text(headline, colors().text, Font::number);
  std::vector<std::string> tokens;
  for (size_t axis = 0; axis < std::min(stage.tokens.size(), probe.index.size()); ++axis) {
    if (stage.tokens[axis]) tokens.push_back(stage.tokens[axis]->label(probe.index[axis]));
  }
  std::erase(tokens, "");
  if (!tokens.empty()) {
    label_text(join(tokens, " and "), colors().accent);
    log_text("token", join(tokens, " and "));
  }
  if (probe.block) label_text(block_formula(*probe.block), colors().text, Font::small_number);
  label_text(probe.block ? place_text(viewer.tensor(), source_index) : storage, colors().faint, Font::small_number);
  if (!state.view.text().empty())
    label_text(fmt("[{}] of the whole tensor", join(source_index, ", ")), colors().faint, Font::small_number);
  for (const CellNote& note : viewer.tensor().document->notes()) {
    if (note.tensor == viewer.tensor().id && note.cell == source_index)
      label_text(cut_off(note.text, dp(900), Font::label), colors().warning);
  }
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
