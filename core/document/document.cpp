#include "core/document/document.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <unordered_map>

#include "core/base/name_index.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

TensorState state_of(const LazyTensor& whole, const View& view, uint64_t revision,
                     const std::optional<Reread>& reread = {}, const std::optional<IndexMap>& map = {}) {
  return {whole, view, apply_view(whole, view), revision, reread, map};
}

bool is_edit(const Document::Step& step) {
  const Document::Change& change = step.changes.front();
  return !change.before || change.before->whole != change.after.whole;
}

uint64_t new_lineage() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Document::Document(TensorFile file, std::filesystem::path path, std::string title)
    : file_(std::move(file)), path_(std::move(path)), title_(std::move(title)), lineage_(new_lineage()) {
  states_.reserve(file_.tensors.size());
  for (const NamedTensor& named : file_.tensors)
    states_.push_back({named.tensor, View(named.tensor.layout.shape), named.tensor, 0, named.reread});
  saved_ = revisions();
  regroup();
  if (file_.decodings.empty()) return;
  NameIndex indices(states_.size());
  for (const NamedTensor& named : file_.tensors) indices.add(named.name);
  for (size_t tensor = 0; tensor < states_.size(); ++tensor) {
    if (!file_.tensors[tensor].decoding) continue;
    for (const std::string& part : file_.tensors[tensor].decoding->parts) {
      const size_t index = indices.find(part).value();
      parts_of_[tensor].push_back(index);
      decoded_from_.emplace(index, tensor);
    }
  }
}

TensorFile Document::as_opened() const {
  Document copy = *this;
  copy.travel_to(0);
  return std::move(copy.file_);
}

void Document::succeed(const Document& earlier) {
  lineage_ = earlier.lineage_;
  for (size_t old = 0; old < earlier.states_.size(); ++old) {
    const TensorState& state = earlier.states_[old];
    if (state.shown == state.whole && !state.index_map) continue;
    const auto same = std::ranges::find(file_.tensors, earlier.file_.tensors[old].name, &NamedTensor::name);
    if (same == file_.tensors.end() || same->tensor.layout.shape != state.whole.layout.shape) continue;
    states_[same - file_.tensors.begin()] = state_of(same->tensor, state.view, 0, same->reread, state.index_map);
  }
}

bool Document::has_only_views() const { return !saved_once_ && std::ranges::none_of(history_, is_edit); }

void Document::refresh(std::span<const Refreshed> tensors) {
  for (const auto& [tensor, whole] : tensors) {
    const auto renew = [&](TensorState& state) {
      state = state_of(whole, state.view, state.revision, {}, state.index_map);
    };
    renew(states_[tensor]);
    file_.tensors[tensor].tensor = whole;
    for (Step& step : history_) {
      if (step.tensor != tensor) continue;
      renew(*step.changes.front().before);
      renew(step.changes.front().after);
    }
    ++version_;
  }
}

void Document::set_aside() {
  lineage_ = new_lineage();
  title_ += " (your edits)";
}

std::optional<size_t> Document::counterpart(size_t tensor) const {
  if (const auto parts = parts_of_.find(tensor); parts != parts_of_.end()) return parts->second.front();
  const auto decoded = decoded_from_.find(tensor);
  return decoded == decoded_from_.end() ? std::nullopt : std::optional(decoded->second);
}

void Document::check_editable(size_t tensor) const {
  if (const std::shared_ptr<const Decoding>& decoding = file_.tensors[tensor].decoding)
    fail("This only shows what {} and its scales decode to. Edit those instead.", in_quotes(decoding->parts.front()));
}

void Document::decode_again(Step& step) {
  std::map<size_t, LazyTensor> latest;
  std::set<size_t> stale;
  for (const Change& change : step.changes) {
    auto [decoded, end] = decoded_from_.equal_range(change.tensor);
    if (decoded == end || change.after.whole == change.before->whole) continue;
    latest.emplace(change.tensor, change.after.whole);
    for (; decoded != end; ++decoded) stale.insert(decoded->second);
  }
  for (const size_t tensor : stale) {
    std::vector<LazyTensor> parts;
    for (const size_t part : parts_of_.at(tensor))
      parts.push_back(latest.contains(part) ? latest[part] : states_[part].whole);
    const TensorState& before = states_[tensor];
    LazyTensor whole = before.whole;
    try {
      whole = file_.tensors[tensor].decoding->decode(parts);
    } catch (const Error& reason) {
      whole.storage = LazyStorage::damaged(whole.storage->bytes(), {"It can no longer be decoded", reason.what()});
    }
    const bool view_fits = whole.layout.shape == before.whole.layout.shape;
    step.changes.push_back(
        {tensor, before, state_of(whole, view_fits ? before.view : View(whole.layout.shape), before.revision)});
    step.rearranges = step.rearranges || !view_fits || sharing_memory(tensor).size() > 1;
  }
}

std::span<const size_t> Document::sharing_memory(size_t tensor) const { return groups_[group_of_[tensor]]; }

void Document::regroup() {
  std::unordered_map<const LazyStorage*, size_t> numbers(states_.size());
  groups_.clear();
  group_of_.clear();
  for (size_t tensor = 0; tensor < states_.size(); ++tensor) {
    const auto [entry, is_new] = numbers.try_emplace(states_[tensor].whole.storage.get(), groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[entry->second].push_back(tensor);
    group_of_.push_back(entry->second);
  }
  ++arrangement_;
}

void Document::set_view(size_t tensor, const View& view, std::string label) {
  const TensorState& before = states_[tensor];
  if (view == before.view) return;
  record({std::move(label),
          tensor,
          file_.tensors[tensor].name,
          {{tensor, before, state_of(before.whole, view, before.revision, before.reread, before.index_map)}}});
}

void Document::set_index_map(size_t tensor, const std::optional<IndexMap>& map, std::string label) {
  TensorState after = states_[tensor];
  if (std::exchange(after.index_map, map) == map) return;
  record({std::move(label), tensor, file_.tensors[tensor].name, {{tensor, states_[tensor], after}}});
}

void Document::edit(std::span<const TensorEdit> edits, std::string label, uint64_t gesture) {
  const size_t first = edits.front().tensor;
  const size_t steps = steps_done_;
  if (gesture != 0 && steps > 0 && history_[steps - 1].gesture == gesture && history_[steps - 1].tensor == first)
    travel_to(steps - 1);
  try {
    record({std::move(label), first, file_.tensors[first].name, changes_from(edits), gesture});
  } catch (...) {
    travel_to(steps);
    throw;
  }
}

std::vector<Document::Change> Document::changes_from(std::span<const TensorEdit> edits) {
  const StorageVersions versions = run_edits(file_.tensors, edits);
  std::set<size_t> groups;
  for (const TensorEdit& edit : edits) groups.insert(group_of_[edit.tensor]);
  std::vector<Change> changes;
  for (const size_t group : groups) {
    for (const size_t tensor : groups_[group]) {
      check_editable(tensor);
      const TensorState& before = states_[tensor];
      // A neighbour in the same allocation moves to its new version, but has the values that it had.
      const bool touched = std::ranges::any_of(edits, [&](const TensorEdit& edit) {
        return edit.tensor == tensor || states_[edit.tensor].whole.overlaps(before.whole);
      });
      const LazyTensor whole{versions.at(before.whole.storage), before.whole.dtype, before.whole.layout};
      changes.push_back({tensor, before,
                         state_of(whole, before.view, touched ? ++last_revision_ : before.revision, before.reread,
                                  before.index_map)});
    }
  }
  return changes;
}

void Document::replace(std::span<const Replacement> replacements, std::string label) {
  std::vector<Change> changes;
  for (auto [tensor, whole, keeps_view, reread, view, index_map] : replacements) {
    check_editable(tensor);
    whole.storage->check_whole();
    const TensorState& before = states_[tensor];
    const bool changes_nothing_saved = reread && reread->in_same_memory && saves_as_tcnn(file_, path_, save_options_);
    if (!reread && before.reread) {
      reread = before.reread;
      reread->in_same_memory = false;
    }
    const bool view_fits = keeps_view && whole.layout.shape == before.whole.layout.shape;
    changes.push_back({tensor, before,
                       state_of(whole, view.value_or(view_fits ? before.view : View(whole.layout.shape)),
                                changes_nothing_saved ? before.revision : ++last_revision_, reread, index_map)});
  }
  const size_t first = replacements.front().tensor;
  record({std::move(label), first, file_.tensors[first].name, std::move(changes), 0, true,
          replacements.front().reread.has_value()});
}

size_t Document::add(const std::string& name, const LazyTensor& tensor, std::string label) {
  if (name.empty()) fail("the new tensor needs a name");
  if (std::ranges::count(file_.tensors, name, &NamedTensor::name) > 0)
    fail("there is a tensor named {} already", in_quotes(name));
  const size_t index = states_.size();
  const Change change{index, std::nullopt, state_of(tensor, View(tensor.layout.shape), ++last_revision_)};
  record({std::move(label), index, name, {change}, 0, true});
  return index;
}

void Document::record(Step step) {
  decode_again(step);
  history_.resize(steps_done_);
  history_.push_back(std::move(step));
  travel_to(history_.size());
}

void Document::restore(const Step& step, size_t tensor, const std::optional<TensorState>& state) {
  if (!state || tensor == states_.size() || state->whole != states_[tensor].whole) ++version_;
  // Tensors are added only at the end.
  if (!state) {
    states_.pop_back();
    file_.tensors.pop_back();
  } else if (tensor == states_.size()) {
    states_.push_back(*state);
    file_.tensors.push_back({step.tensor_name, state->whole});
  } else {
    states_[tensor] = *state;
    file_.tensors[tensor].tensor = state->whole;
    file_.tensors[tensor].reread = state->reread;
  }
}

std::optional<size_t> Document::travel_to(size_t steps) {
  std::optional<size_t> changed;
  while (steps_done_ != std::min(steps, history_.size())) {
    const bool back = steps_done_ > steps;
    const Step& step = back ? history_[--steps_done_] : history_[steps_done_++];
    for (const Change& change : step.changes) restore(step, change.tensor, back ? change.before : change.after);
    changed =
        std::min(step.tensor < states_.size() ? step.tensor : sharing_memory(step.tensor).front(), states_.size() - 1);
    if (step.rearranges) regroup();
  }
  return changed;
}

bool Document::can_redo_an_edit() const { return std::ranges::any_of(history().subspan(steps_done_), is_edit); }

std::vector<uint64_t> Document::revisions() const {
  std::vector<uint64_t> result;
  result.reserve(states_.size());
  for (const TensorState& state : states_) result.push_back(state.revision);
  return result;
}

bool Document::is_modified() const {
  return !is_scratch_ && !std::ranges::equal(states_, saved_, {}, &TensorState::revision);
}

void Document::mark_saved(std::vector<uint64_t> saved_revisions, const std::filesystem::path& path,
                          const SaveOptions& options) {
  saved_ = std::move(saved_revisions);
  path_ = path;
  file_.stamp = stamp_of(path);
  title_ = path.filename().string();
  save_options_ = options;
  saved_once_ = true;
  is_scratch_ = false;
}

std::string Document::obstacle_to_saving() const {
  if (is_outdated()) return "it has changed on disk since it was opened";
  if (is_in_hub_cache(path_)) return "it is in the Hugging Face cache, whose files other revisions share";
  if (!has_own_file()) return "";
  const std::string harm = save_options_.accepts_loss ? "" : loss_in_replacing(file_, path_, save_options_);
  return harm.empty() ? loss_in_saving(file_, path_, save_options_) : harm;
}

}  // namespace tensorloupe
