#include "core/document/document.h"

namespace tensorloupe {

Document::Document(TensorFile file, std::filesystem::path path, std::string title)
    : file_(std::move(file)), path_(std::move(path)), title_(std::move(title)) {
  for (const NamedTensor& named : file_.tensors)
    states_.push_back({named.tensor, View(named.tensor.layout.shape), named.tensor});
  remember_as_saved(file_);
}

void Document::set_view(size_t tensor, const View& view, std::string label) {
  const TensorState& before = states_[tensor];
  if (view != before.view)
    record({std::move(label), tensor, before, {before.whole, view, apply_view(before.whole, view)}, 0});
}

void Document::edit(size_t tensor, const std::function<LazyTensor(const LazyTensor&)>& change, std::string label,
                    uint64_t gesture) {
  const bool amends = gesture != 0 && steps_done_ > 0 && history_[steps_done_ - 1].gesture == gesture &&
                      history_[steps_done_ - 1].tensor == tensor;
  const TensorState before = amends ? history_[steps_done_ - 1].before : states_[tensor];
  const LazyTensor whole = change(before.whole);
  if (amends) --steps_done_;
  record({std::move(label), tensor, before, {whole, before.view, apply_view(whole, before.view)}, gesture});
}

void Document::record(Step step) {
  history_.resize(steps_done_++);
  restore(step.tensor, step.after);
  history_.push_back(std::move(step));
}

void Document::restore(size_t tensor, const TensorState& state) {
  states_[tensor] = state;
  file_.tensors[tensor].tensor = state.whole;
}

std::optional<size_t> Document::travel_to(size_t steps) {
  std::optional<size_t> changed;
  while (steps_done_ != std::min(steps, history_.size())) {
    const bool back = steps_done_ > steps;
    const Step& step = back ? history_[--steps_done_] : history_[steps_done_++];
    restore(step.tensor, back ? step.before : step.after);
    changed = step.tensor;
  }
  return changed;
}

bool Document::is_modified() const {
  for (size_t tensor = 0; tensor < states_.size(); ++tensor) {
    if (is_modified(tensor)) return true;
  }
  return false;
}

void Document::mark_saved(const TensorFile& snapshot, const std::filesystem::path& path, const SaveOptions& options) {
  remember_as_saved(snapshot);
  path_ = path;
  file_.stamp = stamp_of(path);
  title_ = path.filename().string();
  save_options_ = options;
  saved_once_ = true;
}

void Document::remember_as_saved(const TensorFile& snapshot) {
  saved_.clear();
  for (const NamedTensor& named : snapshot.tensors) saved_.emplace_back(named.tensor.storage);
}

}  // namespace tensorloupe
