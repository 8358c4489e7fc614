#include "core/base/names.h"
#include "core/compute/memory.h"
#include "core/learn/lesson.h"
#include "core/memory/bit_fields.h"
#include "core/memory/kernel/study.h"
#include "core/memory/memory_model.h"
#include "core/picture/plane.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

struct Inquiry {
  Index index() const {
    if (!at) fail("it needs \"at\": an index");
    check_index(*at, model.shape());
    return *at;
  }

  int64_t slot() const { return model.addressing().slot_of(index()); }

  int64_t given_slot() const {
    if (!at || at->size() != 1) fail("it needs \"at\": one address");
    if (at->front() < 0 || at->front() >= model.slots())
      fail("address {} is outside the buffer's {}", at->front(), counted(model.slots(), "slot"));
    return at->front();
  }

  const Layout& layout() const {
    if (model.addressing().map()) fail("{} has no strides or offset", model.addressing().map()->name());
    return model.addressing().layout();
  }

  Element element(int64_t in_slot) const {
    const std::optional<int64_t> offset = model.offset_of(in_slot);
    if (!offset) fail("address {} is padding", in_slot);
    return read_elements(cache.open(model.buffer(), TensorCache::Use::whole), std::array{*offset}).front();
  }

  std::string bit_field(BitFields::Part part) const {
    const Element stored = element(slot());
    if (!is_complex(model.dtype()) && !is_block_type(model.dtype())) {
      for (const BitFields::Field& field : BitFields(stored).fields) {
        if (field.part == part) return fmt("{}", field.code);
      }
    }
    fail("{} has no {}", info(model.dtype()).name, part_name(part));
  }

  // As the panel lays the warp.
  AccessCost cost() const {
    if (setup.choices.is_typed) return study_kernel(setup.choices.typed, setup.backing(), OpenNames::guessed).cost;
    const AxisChoice axes = AxisChoice::usual(model.shape());
    return access_cost(
        model.addressing(), model.dtype(),
        {setup.choices.warp, axes.row_axis, axes.column_axis, setup.selected.value_or(Index(model.shape().size()))});
  }

  const Setup& setup;
  MemoryModel model;
  const std::optional<Index>& at;
  TensorCache& cache;
};

struct Fact {
  std::string_view name;
  std::string (*answer)(const Inquiry&);
};

std::string listed(std::span<const int64_t> numbers) { return join(numbers, ", "); }
std::string number(int64_t value) { return std::to_string(value); }

// 0.1 is a fair answer for an f32, but what a narrow type makes of it is the point of the question.
std::string value_text(Element element) {
  const bool is_whole = element.value() == std::floor(element.value());
  return info(element.dtype).encoding.bits >= 32 && !is_whole ? to_text(element) : exact_text(element);
}

std::string index_at(const Inquiry& q) {
  const std::vector<Index> found = q.model.addressing().indices_at(q.given_slot(), 2);
  if (found.size() > 1) fail("several cells share address {}", q.given_slot());
  return found.empty() ? "none" : listed(found.front());
}

std::string at_cute_place(const Inquiry& q, bool wants_thread) {
  const CuteStudy study(q.setup.choices.cute);
  if (wants_thread != study.has_threads()) fail("it is for a CuTe layout {} a tile", wants_thread ? "with" : "without");
  if (!q.at) fail("it needs \"at\": a row and a column");
  check_index(*q.at, {study.rows(), study.columns()});
  const int64_t index = study.index_at(q.at->front(), q.at->back());
  return index < 0 ? "none" : number(wants_thread ? index % study.layout.rows() : study.layout.offset_of(index));
}

std::string padding_slots(const Inquiry& q) {
  int64_t count = 0;
  for (int64_t slot = 0; slot < q.model.slots(); ++slot)
    count += q.model.role_of(slot) == MemoryModel::Role::padding ? 1 : 0;
  return number(count);
}

std::string cells_at(const Inquiry& q) {
  const Layout all = Layout::dense(q.model.shape());
  const int64_t slot = q.given_slot();
  int64_t count = 0;
  for (int64_t position = 0; position < all.count(); ++position)
    count += q.model.addressing().slot_of(unravel(position, all.shape)) == slot ? 1 : 0;
  return number(count);
}

constexpr auto kFacts = std::to_array<Fact>({
    {"shape", [](const Inquiry& q) { return listed(q.model.shape()); }},
    {"strides", [](const Inquiry& q) { return listed(q.layout().strides); }},
    {"offset", [](const Inquiry& q) { return number(q.layout().offset); }},
    {"copies", [](const Inquiry& q) { return std::string(q.model.copied_from() ? "yes" : "no"); }},
    {"slots", [](const Inquiry& q) { return number(q.model.slots()); }},
    {"padding", padding_slots},
    {"address", [](const Inquiry& q) { return number(q.slot()); }},
    {"byte", [](const Inquiry& q) { return number(bytes_of_slot(q.model.dtype(), q.slot()).front()); }},
    {"value", [](const Inquiry& q) { return value_text(q.element(q.slot())); }},
    {"exponent", [](const Inquiry& q) { return q.bit_field(BitFields::Part::exponent); }},
    {"mantissa", [](const Inquiry& q) { return q.bit_field(BitFields::Part::mantissa); }},
    {"index_at", index_at},
    {"value_at", [](const Inquiry& q) { return value_text(q.element(q.given_slot())); }},
    {"cells_at", cells_at},
    {"sectors", [](const Inquiry& q) { return number(std::ssize(q.cost().sectors)); }},
    {"lines", [](const Inquiry& q) { return number(std::ssize(q.cost().lines)); }},
    {"used_percent", [](const Inquiry& q) { return short_real(100 * q.cost().used_share(), 3); }},
    {"bank_ways", [](const Inquiry& q) { return number(q.cost().bank_ways); }},
    {"wavefronts",
     [](const Inquiry& q) {
       return number(q.setup.choices.topic == Topic::cute ? CuteStudy(q.setup.choices.cute).cost.wavefronts
                                                          : q.cost().wavefronts);
     }},
    {"cute_offset", [](const Inquiry& q) { return at_cute_place(q, false); }},
    {"cute_thread", [](const Inquiry& q) { return at_cute_place(q, true); }},
    {"signal", [](const Inquiry& q) { return std::string(signal_fate(signal_sizes(q.setup.choices.stack))); }},
});

}  // namespace

std::string fact_about(const Setup& setup, std::string_view fact, const std::optional<Index>& at, TensorCache& cache) {
  const Fact& row = row_named(kFacts, fact, "fact");
  return in_context(fmt("fact {}", in_quotes(fact)),
                    [&] { return row.answer({setup, MemoryModel(setup.laid_out), at, cache}); });
}

}  // namespace tensorloupe
