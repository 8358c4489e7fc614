#include "core/live/live_source.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/dump_folder.h"

namespace tensorloupe {
namespace {

constexpr std::chrono::seconds kGlanceInterval{3};

}  // namespace

void LiveSource::receive(Arrival arrival) {
  if (std::exchange(peer_, arrival.peer) != arrival.peer || arrival.step < (waiting_ ? waiting_->step : step_)) {
    waiting_.reset();
    begins_again_ = true;
  }
  name_ = arrival.source;
  program_ = arrival.program;
  state_ = arrival.state;
  is_connected_ = true;
  asked_.clear();
  if (!arrival.tensors.empty()) work_begun_ = arrival.begun;
  waiting_ ? waiting_->absorb(std::move(arrival)) : void(waiting_ = std::move(arrival));
}

void LiveSource::forget_document() {
  document_.reset();
  for (Entry& entry : entries_) entry.latest.reset();
}

// Returns whether the tensors or their shapes have changed.
bool LiveSource::relist(std::vector<link::Listed> listing) {
  std::unordered_map<std::string, uint32_t> places;
  for (const link::Listed& listed : listing) places.emplace(listed.name, places.size());
  std::ranges::sort(listing, natural_less, &link::Listed::name);
  if (std::ranges::equal(listing, entries_, {}, {}, &Entry::listed)) return false;
  std::vector<Entry> old = std::exchange(entries_, {});
  const std::unordered_map<std::string, size_t> old_indices = std::exchange(indices_, {});
  for (link::Listed& listed : listing) {
    const auto known = old_indices.find(listed.name);
    Entry entry = known == old_indices.end() ? Entry() : std::move(old[known->second]);
    if (entry.listed != listed) entry.latest.reset();
    entry.listed = std::move(listed);
    entry.place = places[entry.listed.name];
    indices_[entry.listed.name] = entries_.size();
    entries_.push_back(std::move(entry));
  }
  return true;
}

LazyTensor LiveSource::tensor_of(const Entry& entry) const {
  if (entry.latest) return entry.latest->tensor;
  const auto& [name, dtype, shape] = entry.listed;
  const Layout layout = Layout::dense(shape);
  const Damage damage{printable(title_) + ": tensor " + in_quotes(name), "it has no value, or has not been sent", 0,
                      true};
  return {LazyStorage::damaged(memory_bytes(dtype, layout.count()), damage), dtype, layout};
}

std::shared_ptr<Document> LiveSource::new_document() const {
  TensorFile file{.format = "live", .metadata = {{"program", program_}}};
  file.tensors.reserve(entries_.size());
  if (caption_.is_trace) file.metadata[kTraceKey] = kInOrder;
  if (caption_.blow_up) file.metadata["blow-up"] = caption_.blow_up->sentence;
  for (const Entry& entry : entries_) {
    const std::string& name = entry.listed.name;
    file.tensors.push_back({.name = name,
                            .tensor = tensor_of(entry),
                            .is_auxiliary = name.ends_with(".grad"),
                            .stored_place = entry.place});
  }
  return std::make_shared<Document>(std::move(file), "", title_);
}

bool LiveSource::apply(Workspace& workspace, bool is_paused) {
  if (!waiting_) return false;
  // A watch that was closed stays so until the program lists it anew.
  if (!document_ && !waiting_->listing) waiting_.reset();
  const bool holds_still = is_paused && document_ && !(waiting_ && waiting_->caption.blow_up);
  if (!waiting_ || (holds_still && waiting_->listing)) return false;

  bool is_rearranged = waiting_->listing && relist(*std::exchange(waiting_->listing, std::nullopt));
  if (!holds_still) caption_ = waiting_->caption;
  has_alarm_ = !holds_still && caption_.blow_up;
  is_rearranged = is_rearranged || has_alarm_;
  std::vector<Document::Refreshed> fresh;
  for (size_t i = 0; begins_again_ && i < entries_.size(); ++i) {
    entries_[i] = {.listed = entries_[i].listed, .place = entries_[i].place};
    fresh.push_back({i, tensor_of(entries_[i])});
  }
  begins_again_ = false;
  for (const auto& [name, step, value] : std::exchange(waiting_->samples, {})) {
    if (const auto index = indices_.find(name); index != indices_.end()) entries_[index->second].trend.add(step, value);
  }
  std::erase_if(waiting_->tensors, [&](const auto& item) {
    const auto& [name, snapshot] = item;
    const auto index = indices_.find(name);
    if (index == indices_.end()) return true;
    Entry& entry = entries_[index->second];
    if (holds_still && entry.latest) return false;
    entry.absent_at = snapshot ? std::nullopt : std::optional(waiting_->step);
    if (!snapshot) return true;
    is_rearranged = is_rearranged || snapshot->tensor.layout.shape != entry.listed.shape;
    entry.listed = {name, snapshot->tensor.dtype, snapshot->tensor.layout.shape};
    entry.latest = snapshot;
    entry.refreshed = Clock::now();
    // A scalar has come as a sample already.
    if (const auto spans = entry.trend.spans();
        spans.empty() || spans.back().last_step < snapshot->step || !entry.listed.shape.empty())
      entry.trend.add(snapshot->step, snapshot->statistics);
    fresh.push_back({index->second, snapshot->tensor});
    return true;
  });
  if (!holds_still) step_ = std::exchange(waiting_, std::nullopt)->step;

  // One that is shown again after a while is meant to be looked at; a loop's must not keep taking the window.
  const bool are_numbers = std::ranges::all_of(entries_, [](const Entry& entry) { return entry.listed.shape.empty(); });
  const bool is_pointed_out = Clock::now() - std::exchange(last_applied_, Clock::now()) > std::chrono::seconds(2) &&
                              !is_watched() && !are_numbers && !holds_still;
  if (!document_) {
    workspace.add(document_ = new_document());
    return true;
  }
  if (is_rearranged || (!fresh.empty() && !document_->has_only_views())) {
    const std::shared_ptr<Document> old = std::exchange(document_, new_document());
    workspace.succeed(old, document_, workspace.current().document == old && !old->is_modified());
  } else {
    document_->refresh(fresh);
  }
  if (is_pointed_out && workspace.current().document != document_)
    workspace.select({document_, most_telling_tensor(document_->file())});
  return false;
}

std::optional<link::Want> LiveSource::next_want(std::span<const size_t> current, std::span<const size_t> others,
                                                bool wants_all) {
  constexpr int64_t kMostBytesBesides = int64_t{16} << 20;
  if (!takes_requests() || !document_) return std::nullopt;
  std::vector<size_t> chosen;
  if (wants_all) {
    if (asked_.size() == entries_.size()) return std::nullopt;
    for (size_t i = 0; i < entries_.size(); ++i) chosen.push_back(i);
  } else {
    const auto is_in = [](std::span<const size_t> list, size_t tensor) { return std::ranges::count(list, tensor) > 0; };
    const bool is_asked = current.empty() ? asked_.empty() == others.empty()
                                          : std::ranges::all_of(current, std::bind_front(is_in, std::span(asked_)));
    if (is_asked) return std::nullopt;
    chosen.assign(current.begin(), current.end());
    const bool is_their_turn = current.empty() || Clock::now() >= next_turn_;
    if (is_their_turn) next_turn_ = Clock::now() + std::chrono::milliseconds(500);
    int64_t bytes = 0;
    for (size_t taken = 0; is_their_turn && taken < others.size() && bytes < kMostBytesBesides; ++taken) {
      const size_t next = others[turn_++ % others.size()];
      if (is_in(current, next)) continue;
      chosen.push_back(next);
      bytes += memory_bytes(entries_[next].listed.dtype, element_count(entries_[next].listed.shape));
    }
  }
  const bool is_urgent = std::ranges::any_of(
      current, [&](size_t tensor) { return !entries_[tensor].latest && !entries_[tensor].absent_at; });
  asked_ = std::move(chosen);
  link::Want want{name_};
  // The window's work takes the GPU or the cores from the program, even at a low priority, so it then rests.
  constexpr int kRestPerWork = 8;
  if (const std::optional<Clock::time_point> begun = std::exchange(work_begun_, std::nullopt); begun && !is_urgent) {
    const auto work = std::chrono::ceil<std::chrono::milliseconds>(Clock::now() - *begun);
    want.rest_ms = std::min<int64_t>(kRestPerWork * work.count(), 2000);
  }
  for (const size_t index : asked_) want.names.push_back(entries_[index].listed.name);
  return want;
}

bool LiveSource::is_due_for_a_glance(size_t tensor) const {
  constexpr int64_t kMostElements = int64_t{1} << 18;
  return tensor < entries_.size() && element_count(entries_[tensor].listed.shape) <= kMostElements &&
         Clock::now() - entries_[tensor].refreshed > kGlanceInterval;
}

std::optional<int64_t> LiveSource::outdated_since(size_t tensor) const {
  if (tensor >= entries_.size()) return std::nullopt;  // The user may have added an alias.
  const Entry& entry = entries_[tensor];
  if (!entry.latest || entry.latest->step == step_ || last_applied_ - entry.refreshed < 2 * kGlanceInterval)
    return std::nullopt;
  return entry.latest->step;
}

void LiveSource::drop_older_values() {
  std::vector<Document::Refreshed> emptied;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (!entries_[i].latest || entries_[i].latest->step == step_) continue;
    entries_[i].latest.reset();
    emptied.push_back({i, tensor_of(entries_[i])});
  }
  if (document_->has_only_views()) document_->refresh(emptied);
}

bool LiveSource::is_all_of_one_step() const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) {
    return entry.absent_at == step_ || (entry.latest && entry.latest->step == step_);
  });
}

bool LiveSource::has_older_values() const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) { return entry.latest && entry.latest->step != step_; });
}

std::string LiveSource::trouble() const {
  const auto onset = [](const Entry& entry) { return entry.trend.first_nonfinite_step().value_or(INT64_MAX); };
  const auto first = std::ranges::min_element(entries_, {}, onset);
  if (first == entries_.end() || onset(*first) == INT64_MAX) return "";
  const int64_t step = onset(*first);
  const int64_t others = std::ranges::count(entries_, step, onset) - 1;
  // Only a tensor that was seen finite at that step or later is in the clear.
  const int64_t unseen = std::ranges::count_if(entries_, [&](const Entry& entry) {
    const auto clears = [&](const Trend::Span& span) { return span.last_step >= step && !span.has_nonfinite; };
    return onset(entry) != step && entry.absent_at < step && std::ranges::none_of(entry.trend.spans(), clears);
  });
  const std::string where = printable(first->listed.name) + (others > 0 ? " and " + counted(others, "other") : "");
  if (unseen == 0) return fmt("NaN or Inf first seen at step {}, in {}", with_commas(step), where);
  return fmt("NaN or Inf by step {}, origin unknown: only {} of {} were sent, among them {}", with_commas(step),
             with_commas(std::ssize(entries_) - unseen), counted(std::ssize(entries_), "tensor"), where);
}

std::optional<Counterpart> LiveSource::last_finite_beside(const TensorHandle& tensor) const {
  if (!caption_.blow_up || tensor.name() != caption_.blow_up->first_bad) return std::nullopt;
  const auto index = indices_.find(caption_.blow_up->last_finite);
  if (index == indices_.end() || entries_[index->second].listed.shape != tensor.state().whole.layout.shape)
    return std::nullopt;
  return Counterpart{
      .tensor = tensor_of(entries_[index->second]),
      .is_a = true,
      .label_a = "Last finite" + index->first.substr(std::min(tensor.name().size(), index->first.size())),
      .label_b = "First bad",
      .label_difference = "Change",
      .needs_verdict = false};
}

std::string LiveSource::why_empty(size_t tensor) const {
  if (const std::optional<int64_t> step = entries_.at(tensor).absent_at)
    return fmt("It had no value at step {}.", with_commas(*step));
  return takes_requests() ? "It comes with its optimizer's next step, or the watch's next update()."
                          : "The watch ended before this tensor was looked at.";
}

}  // namespace tensorloupe
