#include "core/memory/transition.h"

#include "core/base/text.h"

namespace tensorloupe {
namespace {

bool copies_the_same(const MemoryModel& a, const MemoryModel& b) {
  return a.copied_from() && b.copied_from() &&
         a.copied_from()->addressing().layout() == b.copied_from()->addressing().layout();
}

std::string changes(const Layout& before, const Layout& after, bool has_strides) {
  std::vector<std::string> parts;
  if (before.shape != after.shape)
    parts.push_back(fmt("shape {} → {}", shape_text(before.shape), shape_text(after.shape)));
  if (has_strides && before.strides != after.strides)
    parts.push_back(fmt("strides ({}) → ({})", join(before.strides, ", "), join(after.strides, ", ")));
  if (has_strides && before.offset != after.offset) parts.push_back(fmt("offset {} → {}", before.offset, after.offset));
  return join(parts, ",  ");
}

}  // namespace

std::optional<Transition> Transition::between(const Model& before, const Model& after) {
  const LaidOutTensor& old = before->laid_out();
  const LaidOutTensor& now = after->laid_out();
  if (old.whole.dtype != now.whole.dtype) return std::nullopt;
  if (old.whole == now.whole && old.map == now.map) {
    if (old.view == now.view) return std::nullopt;
    const bool copies = after->copied_from() && !copies_the_same(*before, *after);
    return Transition(copies ? Kind::reshaping_copy : Kind::view, before, after);
  }
  if (old.whole.storage == now.whole.storage && old.map == now.map) return Transition(Kind::restride, before, after);
  const bool lies_as_before =
      old.whole.layout == now.whole.layout && old.map == now.map && slots_in(old.whole) == slots_in(now.whole);
  const bool is_edit = lies_as_before && old.view == now.view;
  if (is_edit || before->shape() != after->shape()) return std::nullopt;
  return Transition(Kind::copy, before, after);
}

int64_t Transition::identity(bool is_after, const Index& index) const {
  const MemoryModel& model = is_after ? *after_ : *before_;
  if (kind_ == Kind::copy) return ravel(index, model.shape());
  return kind_ == Kind::restride ? model.addressing().slot_of(index) : model.whole_position(index);
}

const MemoryModel* Transition::source() const {
  return kind_ == Kind::copy ? before_.get() : kind_ == Kind::reshaping_copy ? after_->copied_from().get() : nullptr;
}

int64_t Transition::source_slot(const Index& index_after) const {
  const Addressing& from = source()->addressing();
  return from.slot_of(kind_ == Kind::copy ? index_after
                                          : unravel(after_->addressing().slot_of(index_after), from.shape()));
}

int64_t Transition::moved_bytes() const {
  return source() == nullptr ? 0 : packed_bytes(after_->dtype(), after_->buffer().layout.count());
}

std::string Transition::headline() const {
  if (source() == nullptr) return "No bytes moved.";
  const std::string bytes = moved_bytes() < 10'000 ? counted(moved_bytes(), "byte") : short_bytes(moved_bytes());
  if (kind_ == Kind::reshaping_copy) return fmt("This reshape copied {}.", bytes);
  const bool is_real = before_->laid_out().whole.storage != after_->laid_out().whole.storage;
  return fmt("{} {}copied.", bytes, is_real ? "" : "would be ");
}

std::string Transition::detail() const {
  if (kind_ == Kind::reshaping_copy) return after_->reason_for_copy();
  const std::optional<IndexMap>& map = after_->addressing().map();
  const std::string changed =
      changes(before_->addressing().layout(), after_->addressing().layout(), !map && !before_->addressing().map());
  if (kind_ != Kind::copy) return changed.empty() ? "" : "Only these changed: " + changed;
  return "Each index keeps its value, at a new address" + (map               ? ": " + map->name()
                                                           : changed.empty() ? ""
                                                                             : ": " + changed);
}

}  // namespace tensorloupe
