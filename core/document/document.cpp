#include "core/document/document.h"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/base/name_index.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/folder_saving.h"
#include "core/formats/surgery.h"

namespace tensorloupe {
namespace {

TensorState state_of(const LazyTensor& whole, const View& view, uint64_t revision,
                     const std::optional<Reread>& reread = {}, const std::optional<IndexMap>& map = {}) {
  return {whole, view, apply_view(whole, view), revision, reread, map};
}

bool is_edit(const Document::Step& step) {
  return step.contents || step.changes.front().before.whole != step.changes.front().after.whole;
}

Document::Stamps stamps_at(const std::filesystem::path& path, std::vector<std::filesystem::path> parts) {
  std::error_code ignored;
  if (!path.empty() && !std::filesystem::is_directory(path, ignored)) parts.push_back(path);
  std::set<std::filesystem::path> files;
  for (const std::filesystem::path& part : parts) files.insert(std::filesystem::absolute(part).lexically_normal());
  Document::Stamps stamps;
  for (const std::filesystem::path& file : files) stamps.emplace_back(file, stamp_of(file));
  return stamps;
}

uint64_t new_lineage() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Document::Document(TensorFile file, std::filesystem::path path, std::string title, Provenance provenance)
    : now_{std::move(file)},
      path_(std::move(path)),
      title_(std::move(title)),
      provenance_(std::move(provenance)),
      stamps_(stamps_at(path_, now_.file.parts)),
      lineage_(new_lineage()) {
  now_.states.reserve(now_.file.tensors.size());
  for (NamedTensor& named : now_.file.tensors) {
    named.id = ++last_id_;
    now_.states.push_back({named.tensor, View(named.tensor.layout.shape), named.tensor, 0, named.reread});
  }
  // It may have been replaced while it was being opened.
  for (auto& [each, stamp] : stamps_) {
    if (each == path_ && now_.file.stamp != FileStamp{}) stamp = now_.file.stamp;
  }
  take_roll();
  regroup();
  saved_ = milestone();
}

void Document::take_roll() {
  const std::vector<NamedTensor>& tensors = now_.file.tensors;
  places_.assign(last_id_ + 1, SIZE_MAX);
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) places_[tensors[tensor].id] = tensor;
  parts_of_.clear();
  decoded_from_.clear();
  if (now_.file.decodings.empty()) return;
  NameIndex indices(tensors.size());
  for (const NamedTensor& named : tensors) indices.add(named.name);
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    if (!tensors[tensor].decoding) continue;
    for (const std::string& part : tensors[tensor].decoding->parts) {
      const size_t index = indices.find(part).value();
      parts_of_[tensor].push_back(index);
      decoded_from_.emplace(index, tensor);
    }
  }
}

TensorFile Document::as_opened() const {
  Document copy = *this;
  copy.travel_to(0);
  return std::move(copy.now_.file);
}

void Document::succeed(const Document& earlier) {
  lineage_ = earlier.lineage_;
  for (size_t old = 0; old < earlier.now_.states.size(); ++old) {
    const TensorState& state = earlier.now_.states[old];
    if (state.shown == state.whole && !state.index_map) continue;
    const auto same = std::ranges::find(now_.file.tensors, earlier.now_.file.tensors[old].name, &NamedTensor::name);
    if (same == now_.file.tensors.end() || same->tensor.layout.shape != state.whole.layout.shape) continue;
    now_.states[same - now_.file.tensors.begin()] =
        state_of(same->tensor, state.view, 0, same->reread, state.index_map);
  }
  for (const CellNote& note : earlier.notes_) {
    const size_t old = earlier.place_of(note.tensor);
    if (old == SIZE_MAX) continue;
    const auto same = std::ranges::find(now_.file.tensors, earlier.now_.file.tensors[old].name, &NamedTensor::name);
    if (same != now_.file.tensors.end()) notes_.push_back({same->id, note.cell, note.text});
  }
}

bool Document::has_only_views() const { return !saved_once_ && std::ranges::none_of(history_, is_edit); }

void Document::refresh(std::span<const Refreshed> tensors) {
  for (const auto& [tensor, whole] : tensors) {
    const auto renew = [&](TensorState& state) {
      state = state_of(whole, state.view, state.revision, {}, state.index_map);
    };
    renew(now_.states[tensor]);
    now_.file.tensors[tensor].tensor = whole;
    for (Step& step : history_) {
      if (step.changes.front().tensor != tensor) continue;
      renew(step.changes.front().before);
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
  if (const std::shared_ptr<const Decoding>& decoding = now_.file.tensors[tensor].decoding)
    fail("This only shows what {} and its {}. Edit those instead.", in_quotes(decoding->parts.front()),
         decoding->is_update ? "other factor multiply to" : "scales decode to");
}

void Document::decode_again(Step& step) {
  std::map<size_t, LazyTensor> latest;
  std::set<size_t> stale;
  for (const Change& change : step.changes) {
    auto [decoded, end] = decoded_from_.equal_range(change.tensor);
    if (decoded == end || change.after.whole == change.before.whole) continue;
    latest.emplace(change.tensor, change.after.whole);
    for (; decoded != end; ++decoded) stale.insert(decoded->second);
  }
  for (const size_t tensor : stale) {
    std::vector<LazyTensor> parts;
    for (const size_t part : parts_of_.at(tensor))
      parts.push_back(latest.contains(part) ? latest[part] : now_.states[part].whole);
    const TensorState& before = now_.states[tensor];
    LazyTensor whole = before.whole;
    try {
      whole = now_.file.tensors[tensor].decoding->decode(parts);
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
  std::unordered_map<const LazyStorage*, size_t> numbers(now_.states.size());
  groups_.clear();
  group_of_.clear();
  for (size_t tensor = 0; tensor < now_.states.size(); ++tensor) {
    const auto [entry, is_new] = numbers.try_emplace(now_.states[tensor].whole.storage.get(), groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[entry->second].push_back(tensor);
    group_of_.push_back(entry->second);
  }
  ++arrangement_;
}

Document::Step Document::step_for(size_t tensor, Deed deed, std::vector<Change> changes) const {
  return {std::move(deed), now_.file.tensors[tensor].id, now_.file.tensors[tensor].name, std::move(changes)};
}

void Document::adopt_view(size_t tensor, const View& view) {
  TensorState& state = now_.states[tensor];
  if (view != state.view) state = state_of(state.whole, view, state.revision, state.reread, state.index_map);
}

void Document::set_view(size_t tensor, const View& view, Deed deed) {
  const TensorState& before = now_.states[tensor];
  if (view == before.view) return;
  record(step_for(tensor, std::move(deed),
                  {{tensor, before, state_of(before.whole, view, before.revision, before.reread, before.index_map)}}));
}

void Document::set_index_map(size_t tensor, const std::optional<IndexMap>& map, Deed deed) {
  TensorState after = now_.states[tensor];
  if (std::exchange(after.index_map, map) == map) return;
  record(step_for(tensor, std::move(deed), {{tensor, now_.states[tensor], after}}));
}

void Document::edit(std::span<const TensorEdit> edits, Deed deed, uint64_t gesture) {
  const size_t first = edits.front().tensor;
  const size_t steps = steps_done_;
  if (gesture != 0 && steps > 0 && history_[steps - 1].gesture == gesture &&
      place_of(history_[steps - 1].tensor) == first)
    travel_to(steps - 1);
  try {
    Step step = step_for(first, std::move(deed), changes_from(edits));
    step.gesture = gesture;
    record(std::move(step));
  } catch (...) {
    travel_to(steps);
    throw;
  }
}

std::vector<Document::Change> Document::changes_from(std::span<const TensorEdit> edits) {
  const StorageVersions versions = run_edits(now_.file.tensors, edits);
  std::set<size_t> groups;
  for (const TensorEdit& edit : edits) groups.insert(group_of_[edit.tensor]);
  std::vector<Change> changes;
  for (const size_t group : groups) {
    for (const size_t tensor : groups_[group]) {
      check_editable(tensor);
      const TensorState& before = now_.states[tensor];
      // A neighbour in the same allocation moves to its new version, but has the values that it had.
      const bool touched = std::ranges::any_of(edits, [&](const TensorEdit& edit) {
        return edit.tensor == tensor || now_.states[edit.tensor].whole.overlaps(before.whole);
      });
      const LazyTensor whole{versions.at(before.whole.storage), before.whole.dtype, before.whole.layout};
      changes.push_back({tensor, before,
                         state_of(whole, before.view, touched ? ++last_revision_ : before.revision, before.reread,
                                  before.index_map)});
    }
  }
  return changes;
}

void Document::replace(std::span<const Replacement> replacements, Deed deed) {
  std::vector<Change> changes;
  for (auto [tensor, whole, keeps_view, reread, view, index_map] : replacements) {
    check_editable(tensor);
    whole.storage->check_whole();
    const TensorState& before = now_.states[tensor];
    const bool changes_nothing_saved =
        reread && reread->in_same_memory && saves_as_tcnn(now_.file, path_, save_options_);
    if (!reread && before.reread) {
      reread = before.reread;
      reread->in_same_memory = false;
    }
    const bool view_fits = keeps_view && whole.layout.shape == before.whole.layout.shape;
    changes.push_back({tensor, before,
                       state_of(whole, view.value_or(view_fits ? before.view : View(whole.layout.shape)),
                                changes_nothing_saved ? before.revision : ++last_revision_, reread, index_map)});
  }
  Step step = step_for(replacements.front().tensor, std::move(deed), std::move(changes));
  step.rearranges = true;
  step.reinterprets = replacements.front().reread.has_value();
  record(std::move(step));
}

void Document::rework(const std::function<void(TensorFile&)>& operate, Deed deed) {
  Contents next{now_.file};
  operate(next.file);
  next.roster = ++last_revision_;
  Step step{std::move(deed)};
  std::vector<bool> stays(now_.states.size());
  for (NamedTensor& named : next.file.tensors) {
    const size_t old = place_of(named.id);
    if (old == SIZE_MAX) named.id = ++last_id_;
    TensorState& state = next.states.emplace_back(
        old != SIZE_MAX ? now_.states[old] : state_of(named.tensor, View(named.tensor.layout.shape), 0, named.reread));
    if (old != SIZE_MAX) stays[old] = true;
    if (old != SIZE_MAX && named.name == now_.file.tensors[old].name) continue;
    state.revision = ++last_revision_;
    if (step.tensor == 0 || named.decoding) std::tie(step.tensor, step.tensor_name) = std::tie(named.id, named.name);
  }
  if (const size_t gone = std::ranges::find(stays, false) - stays.begin(); step.tensor == 0 && gone < stays.size())
    std::tie(step.tensor, step.tensor_name) = std::tie(now_.file.tensors[gone].id, now_.file.tensors[gone].name);
  step.contents = std::make_shared<const std::array<Contents, 2>>(std::array{now_, std::move(next)});
  step.rearranges = true;
  record(std::move(step));
}

size_t Document::add(const std::string& name, const LazyTensor& tensor, Deed deed) {
  rework([&](TensorFile& file) { add_tensor(file, {name, tensor}); }, std::move(deed));
  return now_.states.size() - 1;
}

void Document::record(Step step) {
  decode_again(step);
  // The steps that led to the saved state are about to be forgotten.
  if (saved_.steps > steps_done_) {
    const bool lose_edits = saved_.steps > history_.size() ||
                            std::ranges::any_of(history().subspan(steps_done_, saved_.steps - steps_done_), is_edit);
    saved_.steps = lose_edits ? SIZE_MAX : steps_done_;
  }
  history_.erase(history_.begin() + static_cast<int64_t>(steps_done_), history_.end());
  history_.push_back(std::move(step));
  travel_to(history_.size());
}

void Document::restore(const Step& step, bool back) {
  if (step.contents) {
    auto whereabouts = std::tuple(now_.file.stamp, now_.file.source, now_.file.parts);  // A save may have changed them.
    now_ = back ? step.contents->front() : step.contents->back();
    std::tie(now_.file.stamp, now_.file.source, now_.file.parts) = std::move(whereabouts);
    ++version_;
    take_roll();
  }
  for (const auto& [tensor, before, after] : step.changes) {
    const TensorState& state = back ? before : after;
    if (state.whole != now_.states[tensor].whole) ++version_;
    now_.states[tensor] = state;
    now_.file.tensors[tensor].tensor = state.whole;
    now_.file.tensors[tensor].reread = state.reread;
  }
  if (step.rearranges) regroup();
}

std::optional<size_t> Document::travel_to(size_t steps) {
  size_t changed = SIZE_MAX;
  while (steps_done_ != std::min(steps, history_.size())) {
    const bool back = steps_done_ > steps;
    const Step& step = back ? history_[--steps_done_] : history_[steps_done_++];
    const size_t place = place_of(step.tensor);
    const TensorId neighbour = place == SIZE_MAX ? 0 : now_.file.tensors[sharing_memory(place).front()].id;
    restore(step, back);
    changed = place_of(place_of(step.tensor) != SIZE_MAX ? step.tensor : neighbour);
  }
  return changed == SIZE_MAX ? std::nullopt : std::optional(changed);
}

bool Document::can_redo_an_edit() const { return std::ranges::any_of(history().subspan(steps_done_), is_edit); }

std::optional<std::vector<std::shared_ptr<const Edit>>> Document::unsaved_edits() const {
  std::vector<std::shared_ptr<const Edit>> edits;
  if (saved_.steps > steps_done_) return is_modified() ? std::nullopt : std::optional(edits);
  for (const Step& step : history().subspan(saved_.steps, steps_done_ - saved_.steps)) {
    if (!step.edit && is_edit(step)) return std::nullopt;
    if (step.edit) edits.push_back(step.edit);
  }
  return edits;
}

void Document::set_note(CellNote note) {
  std::erase_if(notes_, [&](const CellNote& old) { return old.tensor == note.tensor && old.cell == note.cell; });
  if (!note.text.empty()) notes_.push_back(std::move(note));
  ++note_changes_;
}

Document::Milestone Document::milestone() const {
  Milestone result{steps_done_, now_.roster, std::vector<uint64_t>(places_.size(), UINT64_MAX)};
  for (size_t tensor = 0; tensor < now_.states.size(); ++tensor)
    result.revisions[now_.file.tensors[tensor].id] = now_.states[tensor].revision;
  return result;
}

bool Document::is_modified(size_t tensor) const {
  const TensorId id = now_.file.tensors[tensor].id;
  return !is_scratch_ && (id >= saved_.revisions.size() || now_.states[tensor].revision != saved_.revisions[id]);
}

bool Document::is_modified() const {
  if (is_scratch_ || last_revision_ == 0) return false;
  return now_.roster != saved_.roster || std::ranges::any_of(std::views::iota(size_t{0}, now_.states.size()),
                                                             [&](size_t tensor) { return is_modified(tensor); });
}

void Document::mark_saved(Milestone saved, const std::filesystem::path& path, const SaveOptions& options) {
  saved_ = std::move(saved);
  path_ = path;
  now_.file.stamp = stamp_of(path);
  stamps_ = stamps_at(path, model_files_in(path));
  // From now on, the config beside it is its own.
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    std::tie(now_.file.source, now_.file.parts) = std::pair(path, model_files_in(path));
  title_ = path.filename().string();
  save_options_ = options;
  saved_once_ = true;
  is_scratch_ = false;
}

bool Document::is_outdated() const {
  return std::ranges::any_of(stamps_, [](const auto& entry) { return stamp_of(entry.first) != entry.second; });
}

std::string Document::obstacle_to_saving() const {
  if (is_stand_in(path_)) return "it is on a server";
  if (is_outdated()) return "it has changed on disk since it was opened";
  if (is_in_hub_cache(path_)) return "it is in the Hugging Face cache, whose files other revisions share";
  if (!has_own_file()) return "";
  for (TensorId id = 0; id < saved_.revisions.size() && !now_.file.deleted.empty(); ++id) {
    if (saved_.revisions[id] != UINT64_MAX && place_of(id) == SIZE_MAX) return "that would lose " + now_.file.deleted;
  }
  const std::string harm = save_options_.accepts_loss ? "" : loss_in_replacing(now_.file, path_, save_options_);
  return harm.empty() ? loss_in_saving(now_.file, path_, save_options_) : harm;
}

}  // namespace tensorloupe
