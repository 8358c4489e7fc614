#include "core/learn/lesson_writer.h"

#include <bit>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/compute/memory.h"
#include "core/learn/choices_json.h"
#include "core/learn/lesson_setup.h"
#include "core/memory/kernel/study.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

// In whole blocks, if the type has them.
Reach kept_slots(const LazyTensor& tensor) {
  if (slots_in(tensor) <= kMostLessonElements) return {0, slots_in(tensor)};
  // From a cache line on, which keeps the costs.
  const int64_t unit = std::max<int64_t>(unit_of(tensor.dtype).elements, kLineBytes * 2);
  const Reach reach = reach_of(tensor.layout);
  return {reach.first / unit * unit, std::min((reach.end + unit - 1) / unit * unit, slots_in(tensor))};
}

bool fits_lesson(const LaidOutTensor& laid_out) {
  return std::max({kept_slots(laid_out.whole).length(), laid_out.whole.layout.count(),
                   laid_out.map ? laid_out.map->slots() : 0}) <= kMostLessonElements;
}

// With the strides that it had.
LaidOutTensor corner_of(const LaidOutTensor& laid_out) {
  if (laid_out.map)
    fail("this tensor is too large for a lesson, and a part of it would not lie in {}", laid_out.map->name());
  LaidOutTensor corner = LaidOutTensor::of(apply_view(laid_out.whole, laid_out.view));
  corner.is_restrided = true;
  Layout& layout = corner.whole.layout;
  while (!fits_lesson(corner)) {
    int longest = 0;
    const auto extent = [&](int axis) {
      return (layout.shape[axis] - 1) * std::max<int64_t>(std::abs(layout.strides[axis]), 1);
    };
    for (int axis = 1; axis < layout.rank(); ++axis) longest = extent(axis) > extent(longest) ? axis : longest;
    layout.shape[longest] = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(layout.shape[longest] - 1)));
    corner.view = View(layout.shape);
  }
  return corner;
}

Json tensor_spec(const Setup& setup, TensorCache& cache) {
  const LazyTensor& whole = setup.laid_out.whole;
  const Reach slots = kept_slots(whole);
  const Unit unit = unit_of(whole.dtype);
  const LazyTensor buffer =
      is_block_type(whole.dtype)
          ? LazyTensor{whole.storage,
                       DType::u8,
                       {{slots.length() / unit.elements * unit.bytes}, {1}, slots.first / unit.elements * unit.bytes}}
          : LazyTensor{whole.storage, whole.dtype, {{slots.length()}, {1}, slots.first}};
  const size_t size = element_size(buffer.dtype);
  std::vector<std::byte> bytes(buffer.layout.count() * size);
  download(cache.open(buffer, TensorCache::Use::once), 0, bytes);
  std::string values;
  for (size_t at = 0; at < bytes.size(); at += size)
    values += (at > 0 ? "," : "") + to_text(Element::load(buffer.dtype, &bytes[at]));
  return {{"name", setup.name},
          {"dtype", info(whole.dtype).name},
          {"shape", whole.layout.shape},
          {"strides", whole.layout.strides},
          {"offset", whole.layout.offset - slots.first},
          {"padded", !setup.laid_out.is_restrided},
          {"buffer", values}};
}

// A tensor that stays is not made anew, so a change of its view is animated.
bool is_still_shown(const Json& steps, const Json& tensor) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    for (const Json& changes :
         {step->value("question", Json::object()).value("then", Json::object()), step->value("show", Json::object())}) {
      for (const char* key : {"cast", "layout", "pitch", "restride", "contiguous", "set"}) {
        if (changes.contains(key)) return false;
      }
      if (changes.contains("tensor")) return changes["tensor"] == tensor;
    }
  }
  return false;
}

bool shows_tensor(const DiagramChoices& choices) {
  return choices.topic != Topic::cute && choices.topic != Topic::signal;
}

Json show_spec(const Setup& setup, const Json& steps, TensorCache& cache) {
  Json show = choices_json(setup.choices, Written::for_topic);
  if (!shows_tensor(setup.choices)) {
    if (steps.empty()) show["tensor"] = {{"shape", {4, 4}}};
    return show;
  }
  const std::optional<IndexMap>& map = setup.laid_out.map;
  if (Json tensor = tensor_spec(setup, cache); !is_still_shown(steps, tensor)) show["tensor"] = std::move(tensor);
  if (map) show["layout"] = all_layout_schemes()[static_cast<size_t>(*scheme_of(setup.laid_out))].name;
  if (map && map->kind() == IndexMap::Kind::tiled) show["tile"] = map->tile();
  show["view"] = setup.laid_out.view.text();
  if (setup.selected) show["select"] = *setup.selected;
  return show;
}

KernelStudy study_with_fixes(const Setup& setup) {
  return study_kernel(setup.choices.typed, setup.backing(), OpenNames::guessed, true);
}

Json step_spec(StepDraft draft, const Json& steps, TensorCache& cache) {
  DiagramChoices& choices = draft.setup.choices;
  std::optional<KernelStudy> study;
  if (choices.has_kernel()) {
    study = study_with_fixes(draft.setup);
    choices.typed = study->typed;
    if (draft.is_cut && study->is_tensor && !study->extremes.fault.empty())
      fail("the index reaches beyond the corner that a lesson can hold; declare a smaller array, or slice the tensor");
  }
  // They would give the answer away.
  if (draft.ask) choices.shows_fixes = false;
  Json step{{"text", draft.text}, {"show", show_spec(draft.setup, steps, cache)}};
  if (!draft.ask) return step;
  Json& question = step["question"] = {{"text", draft.ask->question}};
  if (!trimmed(draft.explanation).empty()) question["explanation"] = draft.explanation;
  if (draft.ask->at) question["at"] = *draft.ask->at;
  if (draft.ask->is_task) {
    question["task"] = {{"wavefronts", study->extremes.ideal_wavefronts}, {"keep", "rows"}};
    question["then"] = {{"index", (study->padded ? study->padded : study->swizzled).value().rewrite.source},
                        {"constants", choices.typed.constants},
                        {"vector", choices.typed.vector},
                        {"access", choices.typed.site.value()}};
  } else if (!draft.ask->fact.empty()) {
    question["fact"] = draft.ask->fact;
  } else if (trimmed(draft.answer).empty()) {
    fail("give the answer to the question");
  } else {
    question["answer"] = draft.answer;
  }
  return step;
}

Json existing_lesson(const std::filesystem::path& path, TensorCache& cache) {
  const std::string text = lesson_file_text(path);
  read_lesson(text, cache);
  if (!Json::accept(text)) fail("it has comments, which saving would lose; choose another name");
  return parse_json(text);
}

}  // namespace

StepDraft::StepDraft(Setup screen)
    : setup(std::move(screen)),
      has_values(shows_tensor(setup.choices)),
      is_cut(has_values && !fits_lesson(setup.laid_out)) {
  if (!is_cut) return;
  const Shape shown = setup.laid_out.view.shape();
  setup.laid_out = corner_of(setup.laid_out);
  is_cut = setup.laid_out.view.shape() != shown;
  if (setup.selected && !is_inside(*setup.selected, setup.laid_out.view.shape())) setup.selected.reset();
}

std::vector<StepDraft::Ask> StepDraft::possible_asks() const {
  const DiagramChoices& choices = setup.choices;
  std::vector<Ask> asks;
  if (choices.topic == Topic::access) {
    asks = {{"Sectors", "How many sectors does the warp fetch?", "sectors"},
            {"Wavefronts", "How many wavefronts does shared memory need?", "wavefronts"},
            {"Share used", "What percentage of the fetched bytes is used?", "used_percent"}};
    if (const std::optional<KernelStudy> study =
            choices.is_typed ? std::optional(study_with_fixes(setup)) : std::nullopt;
        study && study->has_rows && study->padded && study->extremes.fault.empty())
      asks.push_back({.title = "A better index",
                      .question = "Remove the bank conflicts. Each thread must stay in its row.",
                      .is_task = true});
  } else if (choices.topic == Topic::cute) {
    const std::string place = join(choices.cute_place, ", ");
    asks.push_back(
        choices.cute.tile.empty()
            ? Ask{"The marked offset", fmt("What is the offset of [{}]?", place), "cute_offset", choices.cute_place}
            : Ask{"The marked thread", fmt("Which thread holds [{}]?", place), "cute_thread", choices.cute_place});
  } else if (choices.topic == Topic::signal) {
    asks.push_back({"The signal", "The signal vanishes, explodes or holds: which?", "signal"});
  } else if (choices.topic == Topic::addresses || choices.topic == Topic::bits) {
    if (!setup.laid_out.map) asks.push_back({"Strides", "What are the strides?", "strides"});
    if (setup.selected) {
      const std::string index = join(*setup.selected, ", ");
      asks.push_back({"The selected address", fmt("At which address is [{}]?", index), "address", setup.selected});
      asks.push_back({"The selected value", fmt("What is the exact value of [{}]?", index), "value", setup.selected});
    }
  }
  asks.push_back({"Something else"});
  return asks;
}

int64_t add_step(const std::filesystem::path& path, const std::string& title, const StepDraft& draft,
                 TensorCache& cache) {
  return in_context(printable(path.filename().string()), [&] {
    std::error_code ignored;
    Json lesson = std::filesystem::exists(path, ignored) ? existing_lesson(path, cache)
                                                         : Json{{"title", title}, {"steps", Json::array()}};
    lesson[kLessonVersionKey] = kLessonVersion;
    lesson["steps"].push_back(step_spec(draft, lesson["steps"], cache));
    const std::string text = lesson.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
    if (std::ssize(text) > kLargestLesson) fail("a lesson has {} at most; begin another", short_bytes(kLargestLesson));
    read_lesson(text, cache);
    OutputFile file(path);
    file.write(text);
    file.commit();
    return std::ssize(lesson["steps"]);
  });
}

}  // namespace tensorloupe
