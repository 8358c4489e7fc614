#include "core/learn/lesson_setup.h"

#include <nlohmann/json.hpp>
#include <ranges>

#include "core/base/names.h"
#include "core/compute/initializers.h"
#include "core/learn/choices_json.h"
#include "core/memory/kernel/study.h"
#include "core/memory/memory_model.h"
#include "core/store/edits.h"
#include "core/store/rebuilds.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

void check_size(int64_t count) {
  if (count > kMostLessonElements)
    fail("a lesson's tensor has {} at most, not {}", counted(kMostLessonElements, "element"), with_commas(count));
}

// [1, 2] holds 12, so a value tells where it belongs. Long axes take two digits, or more.
std::vector<Element> spelled_indices(const Shape& shape, DType dtype) {
  std::vector<Element> elements;
  for (int64_t position = 0; position < element_count(shape); ++position) {
    const Index index = unravel(position, shape);
    double value = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      value = value * std::pow(10, std::to_string(shape[axis] - 1).size()) + static_cast<double>(index[axis]);
    elements.push_back(Element::nearest(dtype, value));
  }
  return elements;
}

// As a teacher's screen had it, bit for bit. That of a block type is its bytes.
LaidOutTensor captured_tensor(const Json& spec) {
  check_keys(spec, {"name", "shape", "dtype", "strides", "offset", "padded", "buffer"});
  const DType dtype = parse_dtype(string_field(spec, "dtype"));
  const std::string& values = string_field(spec, "buffer");
  check_size(std::ranges::count(values, ',') / (is_block_type(dtype) ? 2 : 1));
  std::vector<Element> elements;
  for (const auto& value : std::views::split(values, ','))
    elements.push_back(parse_element(is_block_type(dtype) ? DType::u8 : dtype, {value.begin(), value.end()}));
  if (elements.empty() || (is_block_type(dtype) && elements.size() % unit_of(dtype).bytes != 0))
    fail(R"("buffer" must hold whole elements of {})", info(dtype).name);
  const Shape count{std::ssize(elements)};
  LazyTensor tensor{tensor_of_elements(std::move(elements), count).storage,
                    dtype,
                    {counts_field(spec, "shape"), integers_field(spec, "strides"), count_field(spec, "offset")}};
  check_size(element_count(tensor.layout.shape));
  check_inside_buffer(tensor.layout, slots_in(tensor));
  return {tensor, View(tensor.layout.shape), std::nullopt, !flag_field(spec, "padded")};
}

LazyTensor tensor_from(const Json& spec) {
  check_keys(spec, {"name", "shape", "dtype", "values"});
  const Shape shape = counts_field(spec, "shape");
  check_size(element_count(shape));
  if (element_count(shape) == 0) fail("shape {} has no elements", shape_text(shape));
  const DType dtype = spec.contains("dtype") ? parse_dtype(string_field(spec, "dtype")) : DType::f32;
  const Json indices = "indices";
  const Json& values = spec.contains("values") ? spec["values"] : indices;
  LazyTensor tensor;
  if (values.is_array()) {
    std::vector<Element> elements;
    for (const Json& value : values) {
      if (value.is_array()) fail(R"("values" is one flat list, in row-major order)");
      elements.push_back(parse_element(value_type(dtype), scalar_text(value)));
    }
    tensor = tensor_of_elements(std::move(elements), shape);
  } else if (values == indices) {
    tensor = tensor_of_elements(spelled_indices(shape, value_type(dtype)), shape);
  } else {
    Pcg32 generator(1337);
    tensor = new_tensor(value_type(dtype), shape, Order::row_major, initializer_named(string_field(spec, "values")),
                        generator);
  }
  return is_block_type(dtype) ? converted(tensor, dtype) : tensor;
}

LaidOutTensor restrided_by(const LaidOutTensor& laid_out, const Json& spec) {
  check_keys(spec, {"shape", "strides", "offset"});
  return restrided(laid_out, {counts_field(spec, "shape"), integers_field(spec, "strides"),
                              spec.contains("offset") ? count_field(spec, "offset") : 0});
}

LaidOutTensor changed_tensor(LaidOutTensor laid_out, const Json& changes) {
  // Before each change, since a later one may hide how large an earlier one was.
  const auto has = [&](const char* key) {
    check_size(laid_out.whole.layout.count());
    check_size(laid_out.map ? laid_out.map->slots() : slots_in(laid_out.whole));
    return changes.contains(key);
  };
  if (has("cast")) laid_out.whole = converted(laid_out.whole, parse_dtype(string_field(changes, "cast")));
  if (has("tile") && (!has("layout") || changes["layout"] != "tiled")) fail(R"("tile" goes with "layout": "tiled")");
  if (has("layout")) {
    laid_out = with_scheme(laid_out, row_named(all_layout_schemes(), string_field(changes, "layout"), "layout").scheme,
                           has("tile") ? counts_field(changes, "tile") : IndexMap::usual_tile());
  }
  if (has("pitch")) laid_out = with_pitch(laid_out, count_field(changes, "pitch"));
  if (has("restride")) laid_out = restrided_by(laid_out, changes["restride"]);
  if (has("view")) laid_out.view = parse_view(string_field(changes, "view"), laid_out.whole.layout.shape);
  if (has("contiguous") && flag_field(changes, "contiguous")) laid_out = made_contiguous(laid_out);
  if (has("set")) {
    const Json& spec = changes["set"];
    check_keys(spec, {"at", "value"});
    // Through its one address, since the tensor as a whole may overlap itself.
    const Index at = counts_field(spec, "at");
    check_index(at, laid_out.view.shape());
    LazyTensor& whole = laid_out.whole;
    const LazyTensor one{whole.storage, whole.dtype, {{}, {}, whole.layout.offset_of(laid_out.view.source_index(at))}};
    whole.storage =
        filled(one, View(), parse_element(value_type(whole.dtype), scalar_text(field(spec, "value")))).storage;
  }
  return laid_out;
}

}  // namespace

Backing Setup::backing() const {
  const MemoryModel model(laid_out);
  return {model.dtype(), model.addressing()};
}

void check_keys(const Json& object, std::initializer_list<std::string_view> known) {
  if (!object.is_object()) fail("expected an object, found {}", object.type_name());
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    fail("unknown key {}; choose from {}", in_quotes(key),
         join(std::vector<std::string>(known.begin(), known.end()), ", "));
  }
}

bool flag_field(const Json& object, const char* key) {
  if (!field(object, key).is_boolean()) fail("\"{}\" must be true or false", key);
  return object[key].get<bool>();
}

std::vector<int64_t> integers_field(const Json& object, const char* key) {
  const Json& value = field(object, key);
  std::vector<int64_t> numbers;
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    const std::optional<int64_t> number = item.is_number_integer() ? parse_integer(dump_json(item)) : std::nullopt;
    if (!number) fail("\"{}\" must hold whole numbers, not {}", key, in_quotes(dump_json(item)));
    numbers.push_back(*number);
  }
  return numbers;
}

std::string scalar_text(const Json& value) {
  if (value.is_array() && std::all_of(value.begin(), value.end(), std::mem_fn(&Json::is_number_integer)))
    return join(value.get<std::vector<int64_t>>(), ", ");
  if (!value.is_string() && !value.is_number()) fail("expected a string or a number, found {}", value.type_name());
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

Setup changed_setup(Setup setup, const Json& changes, TensorCache& cache) {
  check_keys(changes, {"tensor",    "cast",       "layout",     "tile",    "pitch", "restride", "view",   "contiguous",
                       "set",       "select",     "topic",      "color",   "path",  "sectors",  "warp",   "memory",
                       "init",      "scale",      "activation", "compare", "index", "block",    "vector", "access",
                       "constants", "iterations", "fixes",      "cute",    "mark",  "banks"});
  if (changes.contains("tensor")) {
    const Json& spec = changes["tensor"];
    setup.laid_out = spec.contains("buffer") ? captured_tensor(spec) : LaidOutTensor::of(tensor_from(spec));
    setup.name = spec.contains("name") ? string_field(spec, "name") : "a";
    ++setup.tensor_number;
  }
  if (setup.tensor_number == 0) fail(R"(the first step must show a "tensor")");
  setup.laid_out = changed_tensor(setup.laid_out, changes);
  cache.open(setup.laid_out.whole, TensorCache::Use::whole);
  setup.choices = changed_choices(setup.choices, changes);
  const Topic topic = setup.choices.topic;
  if (setup.choices.has_kernel())
    in_context(R"("index")", [&] { study_kernel(setup.choices.typed, setup.backing(), OpenNames::guessed); });
  if (topic == Topic::cute) in_context(R"("cute")", [&] { return CuteStudy(setup.choices.cute); });
  setup.selected.reset();
  if (changes.contains("select")) {
    setup.selected = counts_field(changes, "select");
    check_index(*setup.selected, setup.laid_out.view.shape());
  }
  return setup;
}

}  // namespace tensorloupe
