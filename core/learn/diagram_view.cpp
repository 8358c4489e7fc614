#include "core/learn/diagram_view.h"

#include "core/diagram/diagram.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

std::vector<MemoryModel::Neighbour> neighbours_of(const TensorHandle& tensor) {
  std::vector<MemoryModel::Neighbour> neighbours;
  for (const size_t other : tensor.document->sharing_memory(tensor.index())) {
    const NamedTensor& named = tensor.document->file().tensors[other];
    if (other != tensor.index()) neighbours.push_back({named.name, named.tensor.byte_reach()});
  }
  return neighbours;
}

}  // namespace

void DiagramView::rest() {
  if (!scene_.model) return;
  scene_ = {};
  tensor_ = {};
  mistake_.reset();
  readings_.reset();
  studies_.reset();
  signals_.reset();
  bandwidths_.reset();
}

void DiagramView::follow(const Viewer& viewer) {
  const TensorHandle& tensor = viewer.tensor();
  const Document& document = *tensor.document;
  const LaidOutTensor laid_out = tensor.state().laid_out();
  const size_t steps_before = std::exchange(steps_done_, document.steps_done());
  const bool is_same_tensor = std::exchange(tensor_, tensor) == tensor;
  const bool is_rearranged = std::exchange(arrangement_, document.arrangement()) != document.arrangement();
  if (is_same_tensor && !is_rearranged && laid_out == scene_.model->laid_out()) return;
  const auto before = std::exchange(
      scene_.model, std::make_shared<const MemoryModel>(laid_out, neighbours_of(tensor), tensor.state().shown.storage));
  scene_.name = tensor.name();
  scene_.tensor = tensor.index();
  scene_.axes = viewer.axes();
  scene_.selection.reset();
  scene_.hovered = {};
  scene_.maps.reset();
  scene_.transition.reset();
  if (!is_same_tensor || before->shape() != scene_.model->shape()) scene_.anchor = Index(scene_.model->shape().size());
  if (!is_same_tensor) scene_.coloring.reset();
  if (!is_same_tensor || (steps_done_ != steps_before + 1 && steps_done_ + 1 != steps_before)) return;
  // Bytes that were copied in order to be read in another way do not keep their indices.
  const bool is_reread = document.history()[std::min(steps_done_, steps_before)].reinterprets;
  if (is_reread && before->laid_out().whole.storage != laid_out.whole.storage) return;
  scene_.transition = Transition::between(before, scene_.model);
  // Undoing a copy copies nothing.
  if (steps_done_ < steps_before && scene_.transition && scene_.transition->source() != nullptr)
    scene_.transition.reset();
  replay();
}

void DiagramView::point_at(const Viewer& viewer, const Pointee& hovered) {
  // The pointer was over the last frame's diagram.
  const Shape& shape = scene_.model->shape();
  // A kernel may declare an array of its own.
  const bool is_typed = choices.topic == Topic::access && choices.is_typed;
  const bool is_stale =
      (hovered.index && !is_typed && !is_inside(*hovered.index, shape)) || hovered.slot >= scene_.model->slots() ||
      (hovered.is_in_heatmap &&
       (!is_inside(*hovered.index, shape) || (is_typed && scene_.kernel && scene_.kernel->is_wrapped)));
  scene_.hovered = is_stale ? Pointee{} : hovered;
  if (scene_.selection != viewer.selection() && viewer.selection()) scene_.anchor = viewer.selection()->first;
  scene_.selection = viewer.selection();
  // Moving the warp would discard a measurement.
  if (scene_.hovered.is_in_heatmap && choices.topic != Topic::bandwidth) scene_.anchor = *scene_.hovered.index;
  scene_.axes = viewer.axes();
  for (int axis = 0; !scene_.axes.tiled && axis < std::ssize(shape); ++axis) {
    if (axis != scene_.axes.row_axis && axis != scene_.axes.column_axis) scene_.anchor[axis] = scene_.axes.scrub[axis];
  }
}

DiagramView::Measurement DiagramView::measurement() const {
  Measurement wanted{scene_.choices.is_typed && scene_.kernel ? scene_.kernel->dtype : scene_.model->dtype()};
  for (const auto& [name, cost] : scene_.all_costs()) {
    for (const AccessCost::Thread& thread : cost.threads) wanted.bytes.emplace_back(thread.lane, thread.bytes);
  }
  return wanted;
}

void DiagramView::measure() {
  choices.topic = Topic::bandwidth;
  measured_ = measurement();
  bandwidths_.reset();
  bandwidths_.request(*measured_, [device = cache_.device(), dtype = measured_->dtype, costs = scene_.all_costs()] {
    return std::make_shared<const Bandwidths>(measure_bandwidths(device, dtype, costs));
  });
}

DiagramView::Study DiagramView::study_of(const StudyKey& key) {
  Study study;
  try {
    if (!key.model) return {.cute = std::make_shared<const CuteStudy>(key.layout)};
    for (const AccessSite& site : access_sites(key.access.source))
      study.sites.push_back(site.text_in(key.access.source));
    study.kernel = std::make_shared<const KernelStudy>(study_kernel(
        key.access, {key.model->dtype(), key.model->addressing(), key.slice}, key.open_names, key.finds_remedies));
  } catch (const FormulaError& error) {
    study.mistake = error;
  } catch (const Error& error) {
    study.mistake.emplace(error.what(), TextSpan());
  }
  return study;
}

void DiagramView::update_study(Clock::time_point deadline) {
  const bool has_kernel = choices.has_kernel();
  if (!has_kernel) scene_.kernel.reset();
  if (choices.topic != Topic::cute) scene_.cute.reset();
  if (!choices.has_own_cells()) {
    studies_.reset();
    mistake_.reset();
    scene_.is_stale = false;
    return;
  }
  const StudyKey key = has_kernel ? StudyKey{scene_.model,
                                             choices.typed,
                                             {},
                                             choices.shows_fixes,
                                             choices.is_task ? OpenNames::refused : OpenNames::guessed,
                                             scene_.axes.scrub}
                                  : StudyKey{.layout = choices.cute};
  studies_.request(key, [key] { return study_of(key); });
  studies_.poll(deadline);
  const auto* answer = studies_.answer();
  if (answer == nullptr || (answer->key.model != nullptr) != has_kernel) return;
  mistake_ = answer->result.mistake;
  scene_.is_stale = mistake_.has_value();
  if (scene_.is_stale) return;
  scene_.kernel = answer->result.kernel;
  scene_.cute = answer->result.cute;
}

void DiagramView::update_topic(Clock::time_point deadline) {
  update_study(deadline);
  if (choices.topic == Topic::map && !scene_.maps) {
    const Document& document = *tensor_.document;
    const std::optional<TensorFile> opened =
        document.steps_done() > 0 ? std::optional(document.as_opened()) : std::nullopt;
    const TensorFile* on_disk = document.was_saved() ? nullptr : opened ? &*opened : &document.file();
    scene_.maps = std::make_shared<const std::vector<ByteMap>>(maps_around(document.file(), on_disk, tensor_.index()));
  }
  if (choices.topic == Topic::signal) {
    const std::pair key(choices.stack, choices.compares_initializers);
    signals_.request(
        key, [key] { return std::make_shared<const std::vector<SignalCurve>>(signal_curves(key.first, key.second)); });
    signals_.poll(deadline);
  } else {
    signals_.reset();
  }
  // An older curve would stand under the wrong heading only if the activation changed.
  const auto* curves = signals_.answer();
  const bool is_fitting =
      curves != nullptr && curves->key.first.activation == choices.stack.activation && !signals_.has_failed();
  scene_.signals = is_fitting ? curves->result : nullptr;
  if (measured_ && measured_ != measurement()) {
    measured_.reset();
    bandwidths_.reset();
  }
  bandwidths_.poll();
  scene_.bandwidths = bandwidths_.result() != nullptr ? *bandwidths_.result() : nullptr;
}

Sheet DiagramView::draw(const Viewer& viewer, const Pointee& hovered, const Ink& ink, Point size,
                        Clock::time_point deadline) {
  follow(viewer);
  point_at(viewer, hovered);
  scene_.choices = choices;
  update_topic(deadline);
  if (const std::optional<Coloring> coloring = viewer.element_coloring()) scene_.coloring = coloring;
  const std::chrono::duration<float> elapsed = Clock::now() - began_;
  const float seconds = scene_.transition && scene_.transition->source() != nullptr ? 2.4F : 1.1F;
  scene_.progress = choices.topic == Topic::addresses ? std::min(elapsed.count() / seconds, 1.0F) : 1;
  Sheet sheet = draw_diagram(scene_, ink, size.x, size.y);
  const std::vector<Wish> wishes = sheet.wishes();
  readings_.request(wishes, [&cache = cache_, wishes] { return std::make_shared<const Readings>(cache, wishes); });
  readings_.poll(deadline);
  if (readings_.result() == nullptr || *readings_.result() == scene_.readings) return sheet;
  scene_.readings = *readings_.result();
  sheet = draw_diagram(scene_, ink, size.x, size.y);
  return sheet;
}

std::string DiagramView::error() const {
  if (readings_.has_failed()) return readings_.error();
  if (studies_.has_failed()) return studies_.error();
  if (signals_.has_failed()) return signals_.error();
  return bandwidths_.has_failed() && choices.topic == Topic::bandwidth ? bandwidths_.error() : "";
}

}  // namespace tensorloupe
