#include "core/learn/choices_json.h"

#include "core/base/names.h"
#include "core/compute/initializers.h"
#include "core/learn/lesson_setup.h"

namespace tensorloupe {
namespace {

std::map<std::string, int64_t> named_numbers(const Json& changes, const char* key) {
  if (!changes[key].is_object()) fail(R"("{}" is like {{"k": 8}})", key);
  std::map<std::string, int64_t> numbers;
  for (const auto& [name, value] : changes[key].items()) {
    if (!value.is_number_integer()) fail("{} must be a whole number", in_quotes(name));
    numbers[name] = value.get<int64_t>();
  }
  return numbers;
}

void change_access(DiagramChoices& choices, const Json& changes) {
  TypedAccess& typed = choices.typed;
  if (changes.contains("index")) {
    typed = {.source = string_field(changes, "index"), .block = typed.block};
    choices.is_typed = true;
    choices.shows_fixes = false;
  }
  if (changes.contains("block")) typed.block = integers_field(changes, "block");
  if (changes.contains("vector")) typed.vector = count_field(changes, "vector");
  if (changes.contains("access")) typed.site = count_field(changes, "access");
  if (changes.contains("constants")) typed.constants = named_numbers(changes, "constants");
  if (changes.contains("iterations")) typed.iterations = named_numbers(changes, "iterations");
  if (changes.contains("fixes")) choices.shows_fixes = flag_field(changes, "fixes");
  if (!changes.contains("warp")) return;
  choices.is_typed = changes["warp"].is_number();
  if (choices.is_typed) {
    typed.warp = count_field(changes, "warp");
  } else {
    choices.warp = row_named(all_warp_shapes(), string_field(changes, "warp"), "warp").shape;
  }
}

TypedLayout typed_layout(const Json& spec) {
  if (spec.is_string()) return named_layout(spec.get<std::string>());
  check_keys(spec, {"layout", "tile", "dtype", "vector"});
  TypedLayout typed = named_layout(string_field(spec, "layout"));
  if (spec.contains("tile")) typed.tile = counts_field(spec, "tile");
  if (spec.contains("dtype")) typed.dtype = parse_dtype(string_field(spec, "dtype"));
  if (spec.contains("vector")) typed.vector = count_field(spec, "vector");
  return typed;
}

template <class Table, class Choice>
std::string_view name_in(const Table& table, Choice choice) {
  return table[static_cast<size_t>(choice)].name;
}

}  // namespace

DiagramChoices changed_choices(DiagramChoices choices, const Json& changes) {
  const auto choose = [&](const char* key, const auto& table) -> const auto* {
    return changes.contains(key) ? &row_named(table, string_field(changes, key), key) : nullptr;
  };
  if (const auto* row = choose("topic", kTopics)) choices.topic = row->choice;
  if (const auto* row = choose("color", kTints)) choices.tint = row->choice;
  change_access(choices, changes);
  if (changes.contains("cute")) {
    choices.cute = in_context("\"cute\"", [&] { return typed_layout(changes["cute"]); });
    choices.cute_place = {0, 0};
  }
  if (changes.contains("mark")) choices.cute_place = counts_field(changes, "mark");
  if (choices.cute_place.size() != 2) fail(R"("mark" is a row and a column)");
  if (changes.contains("banks")) choices.shows_banks = flag_field(changes, "banks");
  if (const auto* row = choose("activation", all_activations())) choices.stack.activation = row->activation;
  if (const auto* row = choose("init", all_initializers())) choices.stack.initializer = row->kind;
  if (changes.contains("scale")) {
    if (!changes["scale"].is_number()) fail(R"("scale" must be a number)");
    choices.stack.initializer.scale = changes["scale"].get<double>();
  }
  if (const auto* row = choose("memory", kMemories)) choices.memory = row->choice;
  if (changes.contains("sectors")) choices.shows_sectors = flag_field(changes, "sectors");
  if (changes.contains("path")) choices.shows_path = flag_field(changes, "path");
  if (changes.contains("compare")) choices.compares_initializers = flag_field(changes, "compare");
  return choices;
}

Json choices_json(const DiagramChoices& choices, Written written) {
  const auto is_for = [&](std::initializer_list<Topic> topics) {
    return written == Written::all || std::ranges::count(topics, choices.topic) > 0;
  };
  Json spec{{"topic", name_in(kTopics, choices.topic)}, {"color", name_in(kTints, choices.tint)}};
  if (is_for({Topic::addresses})) spec.update({{"path", choices.shows_path}, {"sectors", choices.shows_sectors}});
  if (is_for({Topic::access, Topic::bandwidth})) {
    const TypedAccess& typed = choices.typed;
    spec.update({{"memory", name_in(kMemories, choices.memory)},
                 {"warp", choices.is_typed ? Json(typed.warp) : Json(info(choices.warp).name)}});
    if (choices.is_typed || written == Written::all) {
      spec.update({{"index", typed.source},
                   {"block", typed.block},
                   {"vector", typed.vector},
                   {"constants", typed.constants},
                   {"iterations", typed.iterations},
                   {"fixes", choices.shows_fixes}});
      if (typed.site) spec["access"] = *typed.site;
    }
  }
  if (is_for({Topic::cute})) {
    const TypedLayout& cute = choices.cute;
    spec.update(
        {{"cute",
          {{"layout", cute.text}, {"tile", cute.tile}, {"dtype", info(cute.dtype).name}, {"vector", cute.vector}}},
         {"mark", choices.cute_place},
         {"banks", choices.shows_banks}});
  }
  if (is_for({Topic::signal})) {
    spec.update({{"init", info(choices.stack.initializer.kind).name},
                 {"scale", choices.stack.initializer.scale},
                 {"activation", name_in(all_activations(), choices.stack.activation)},
                 {"compare", choices.compares_initializers}});
  }
  return spec;
}

}  // namespace tensorloupe
