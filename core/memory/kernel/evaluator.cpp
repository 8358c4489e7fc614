#include "core/memory/kernel/evaluator.h"

#include <charconv>

#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/compute/read_pattern.h"
#include "core/memory/kernel/c_parser.h"
#include "core/memory/kernel/c_types.h"

namespace tensorloupe {

// Those up to `either` are in the order of kOperators.
// clang-format off
enum class IndexEvaluator::Operation : uint8_t {
  add, subtract, multiply, divide, remainder, bit_and, bit_or, bit_xor, left, right,
  less, greater, at_most, at_least, equal, unequal, both, either,
  choose, convert, constant, variable, thread,
};
// clang-format on

namespace {

constexpr auto kOperators = std::to_array<std::string_view>(
    {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&&", "||"});
constexpr size_t kDeepestMacro = 16;
constexpr size_t kMostNodes = 100'000;
constexpr int64_t kMostWork = 400'000'000;

int64_t wrapped(uint64_t value, int bits, bool is_signed) {
  if (bits == 1) return value != 0 ? 1 : 0;
  const uint64_t top = value << (64 - bits);
  return is_signed ? static_cast<int64_t>(top) >> (64 - bits) : static_cast<int64_t>(top >> (64 - bits));
}

}  // namespace

IndexEvaluator::IndexEvaluator(const AccessSite& site, const Shape& block, Constants constants)
    : path_(site.path),
      block_(block),
      constants_(std::move(constants)),
      stages_(path_.size()),
      variables_(path_.size()) {
  if (site.mistake) throw FormulaError(*site.mistake);
  for (size_t place = 0; place < path_.size(); ++place) {
    if (path_[place]->kind == KernelStep::Kind::unknown_exit) throw FormulaError(path_[place]->mistake.value());
    if (path_[place]->kind == KernelStep::Kind::loop) compile_loop(place);
    if (path_[place]->kind == KernelStep::Kind::guard)
      stages_[place].condition = compile(path_[place]->condition, place);
  }
  for (const Syntax& subscript : site.subscripts) {
    subscripts_.push_back(compile(subscript, path_.size()));
    depends_on_thread_ = depends_on_thread_ || nodes_[subscripts_.back()].varies;
  }
  offset_ = variable({.text = offset_name(site.array), .span = site.span}, path_.size());
  depends_on_thread_ = depends_on_thread_ || nodes_[offset_].varies;
}

int IndexEvaluator::add(Node node) {
  for (const int operand : node.operands) node.varies = node.varies || (operand >= 0 && nodes_[operand].varies);
  if (nodes_.size() == kMostNodes) fail("its macros expand to too long a formula");
  nodes_.push_back(node);
  return static_cast<int>(nodes_.size()) - 1;
}

int IndexEvaluator::converted(int node, Type type) { return add({Operation::convert, type, {node, -1, -1}}); }

IndexEvaluator::Type IndexEvaluator::common_type(int a, int b) const {
  const auto promoted = [&](int node) { return nodes_[node].type.bits < 32 ? Type() : nodes_[node].type; };
  const Type left = promoted(a);
  const Type right = promoted(b);
  if (left.bits != right.bits) return left.bits > right.bits ? left : right;
  return {left.bits, left.is_signed && right.is_signed};
}

int IndexEvaluator::literal(const Syntax& syntax) {
  const std::string text = lower_case(syntax.text);
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : text.starts_with('0') ? 8 : 10;
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(text.data() + (base == 16 || base == 2 ? 2 : 0), text.data() + text.size(), value, base);
  const std::string_view suffix(end);
  if (error != std::errc() || !is_one_of(suffix, {"", "u", "l", "ll", "ul", "ull", "lu", "llu"})) {
    throw FormulaError(error == std::errc::result_out_of_range      ? "this is too large for 64 bits"
                       : parse_real(text.substr(0, text.find('f'))) ? "an index is made of whole numbers"
                                                                    : "this is no number; to multiply, write *",
                       syntax.span);
  }
  const bool is_unsigned = suffix.find('u') != std::string_view::npos;
  const bool is_long =
      suffix.find('l') != std::string_view::npos || value > (is_unsigned || base != 10 ? UINT32_MAX : INT32_MAX);
  const Type type{is_long ? 64 : 32, !is_unsigned && value <= (is_long ? INT64_MAX : INT32_MAX)};
  return add({.operation = Operation::constant, .type = type, .value = static_cast<int64_t>(value)});
}

// The short names are int, as people declare them. CUDA's own are unsigned.
int IndexEvaluator::built_in(const Syntax& name) {
  const std::string& text = name.text;
  const auto number = [&](int64_t value, Type type = {}) {
    return add({.operation = Operation::constant, .type = type, .value = wrapped(value, type.bits, type.is_signed)});
  };
  const auto of_thread = [&](int64_t step, int64_t count, Type type = {}) {
    const int thread = add({.operation = Operation::thread, .varies = true});
    return add(
        {Operation::remainder, type, {add({Operation::divide, {}, {thread, number(step), -1}}), number(count), -1}});
  };
  const auto asked = [&](const Syntax& wanted) {
    if (!asked_.contains(wanted.text)) asked_[wanted.text] = constants_(wanted);
    return asked_[wanted.text];
  };
  if (text.ends_with(offset_name(""))) return number(0, {64});
  constexpr Type kUnsigned{32, false};
  for (int64_t axis = 0, step = 1; axis < 3; step *= block_[axis++]) {
    const char letter = "xyz"[axis];
    if (text == fmt("t{}", letter)) return of_thread(step, block_[axis]);
    if (text == fmt("threadIdx.{}", letter)) return of_thread(step, block_[axis], kUnsigned);
    if (text == fmt("blockDim.{}", letter)) return number(block_[axis], kUnsigned);
    if (text == fmt("blockIdx.{}", letter) || text == fmt("gridDim.{}", letter)) return number(asked(name), kUnsigned);
    if (text == fmt("b{}", letter)) return number(asked({.text = fmt("blockIdx.{}", letter), .span = name.span}));
  }
  if (text == "tid") return of_thread(1, element_count(block_));
  if (text == "lane") return of_thread(1, kWarpThreads);
  if (text == "warp") return of_thread(kWarpThreads, kWarpThreads);
  if (text == "warpSize") return number(kWarpThreads);
  if (text == "true" || text == "false") return number(text == "true" ? 1 : 0);
  if (text.find('.') != std::string::npos || mentions(text, {"threadidx"}))
    throw FormulaError("CUDA has threadIdx, blockIdx, blockDim and gridDim, each with .x, .y and .z", name.span);
  const int64_t value = asked(name);
  return number(value, {value == static_cast<int32_t>(value) ? 32 : 64});
}

// Empty for `auto`, and where nothing says.
std::optional<IndexEvaluator::Type> IndexEvaluator::declared_type(const Syntax& name, size_t place) const {
  while (place > 0 && (path_[place - 1]->name != name.text || path_[place - 1]->type.empty())) --place;
  const CType* type = place > 0 ? find_c_type(path_[place - 1]->type) : nullptr;
  if (type == nullptr) return std::nullopt;
  if (!type->is_integer())
    throw FormulaError(fmt("{} is a {}, and only whole numbers are followed", name.text, type->name), name.span);
  const Encoding& encoding = info(type->dtype).encoding;
  return Type{type->dtype == DType::boolean ? 1 : encoding.bits, encoding.kind == Kind::signed_integer};
}

// A definition is compiled when it is first needed, so the rest of a kernel may hold anything.
int IndexEvaluator::variable(const Syntax& name, size_t place) {
  for (const size_t used_at = place; place-- > 0;) {
    const KernelStep& step = *path_[place];
    if (step.names.contains(name.text) && step.mistake) throw FormulaError(*step.mistake);
    if (step.names.contains(name.text))
      throw FormulaError(fmt("{} changes in a branch or a loop, which is not followed; work it out in one formula",
                             name.text.substr(0, name.text.find(offset_name("")))),
                         name.span);
    if (step.companions.contains(name.text)) return companion(name, place);
    if (step.name != name.text) continue;
    if (step.kind == KernelStep::Kind::array)
      throw FormulaError(fmt("{} is an array, not a number", name.text), name.span);
    if (step.is_macro) {
      if (expanding_.size() == kDeepestMacro || !expanding_.insert(&step).second)
        throw FormulaError(fmt("{} is defined by itself, or by too many others", name.text), name.span);
      const int value = compile(step.value, used_at);
      expanding_.erase(&step);
      return value;
    }
    Stage& stage = stages_[place];
    if (stage.value < 0 && stage.start < 0) {
      const std::optional<Type> type = declared_type(name, place + 1);
      const int value = step.value.kind == Syntax::Kind::omitted ? built_in(name) : compile(step.value, place);
      stage.value = type ? converted(value, *type) : value;
    }
    const Node& source = nodes_[stage.start >= 0 ? stage.start : stage.value];
    return add({.operation = Operation::variable,
                .type = source.type,
                .value = static_cast<int64_t>(place),
                .varies = source.varies});
  }
  return built_in(name);
}

int IndexEvaluator::companion(const Syntax& name, size_t loop) {
  std::map<std::string, Companion>& known = stages_[loop].companions;
  if (!known.contains(name.text)) {
    const int start = variable(name, loop);
    known[name.text] = {std::ssize(variables_), start};
    variables_.push_back(0);
    const int next = compile(path_[loop]->companions.at(name.text), loop + 1);
    known[name.text].next = converted(next, nodes_[start].type);
    nodes_[start].varies = nodes_[start].varies || nodes_[next].varies;
  }
  const Companion& found = known.at(name.text);
  const Node start = nodes_[found.start];
  return add({.operation = Operation::variable, .type = start.type, .value = found.variable, .varies = start.varies});
}

void IndexEvaluator::begin_loop(size_t place) {
  variables_[place] = value_of(stages_[place].start);
  for (const auto& [name, each] : stages_[place].companions) variables_[each.variable] = value_of(each.start);
}

void IndexEvaluator::advance_loop(size_t place) {
  for (const auto& [name, each] : stages_[place].companions) variables_[each.variable] = value_of(each.next);
  variables_[place] = value_of(stages_[place].value);
}

void IndexEvaluator::compile_loop(size_t place) {
  const KernelStep& step = *path_[place];
  Stage& stage = stages_[place];
  stage.start = variable({.text = step.name, .span = step.value.span}, place);
  const int next = compile(step.value, place + 1);
  stage.value = converted(next, nodes_[stage.start].type);
  nodes_[stage.start].varies = nodes_[stage.start].varies || nodes_[next].varies;
  stage.condition = compile(step.condition, place + 1);
  loops_.push_back(step.name);
}

int IndexEvaluator::operation(const Syntax& syntax, size_t place) {
  if (is_assignment(syntax)) throw FormulaError("put this assignment in a statement of its own", syntax.span);
  const int a = compile(syntax.parts.front(), place);
  if (syntax.text == "?") {
    const int b = compile(syntax.parts.back().parts.front(), place);
    const int c = compile(syntax.parts.back().parts.back(), place);
    const Type type = common_type(b, c);
    return add({Operation::choose, type, {a, converted(b, type), converted(c, type)}});
  }
  const int b = compile(syntax.parts.back(), place);
  const auto kind = static_cast<Operation>(std::ranges::find(kOperators, syntax.text) - kOperators.begin());
  if (kind >= Operation::both) return add({kind, {}, {a, b, -1}});
  if (kind == Operation::left || kind == Operation::right)
    return add({.operation = kind, .type = common_type(a, a), .operands = {a, b, -1}, .span = syntax.span});
  const Type type = common_type(a, b);
  return add({.operation = kind,
              .type = kind >= Operation::less ? Type() : type,
              .operands = {converted(a, type), converted(b, type), -1},
              .value = syntax.keyword == kExact ? 1 : 0,
              .span = syntax.span});
}

// Of ceil(n / (float)m) and ceil(n / 32.0), as textbooks count tiles.
std::optional<int> IndexEvaluator::rounded_up_quotient(const Syntax& quotient, size_t place) {
  if (!quotient.is(Syntax::Kind::binary, "/")) return std::nullopt;
  Syntax whole = quotient;
  bool is_real = false;
  for (Syntax& part : whole.parts) {
    const size_t point = part.kind == Syntax::Kind::number ? part.text.find('.') : std::string::npos;
    if (part.keyword == "cast" && is_one_of(part.text, {"float", "double"})) {
      part = Syntax(part.parts.front());
      is_real = true;
    } else if (point != std::string::npos && part.text.find_first_not_of(".0f", point) == std::string::npos) {
      part.text.resize(point);
      is_real = true;
    }
  }
  if (!is_real) return std::nullopt;
  const int down = compile(whole, place);
  whole.text = "%";
  const int rest = compile(whole, place);
  const int up = add({Operation::greater, {}, {rest, add({.operation = Operation::constant}), -1}});
  return add({.operation = Operation::add, .type = nodes_[down].type, .operands = {down, up, -1}, .span = whole.span});
}

int IndexEvaluator::function(const Syntax& syntax, size_t place) {
  const std::vector<Syntax>& parts = syntax.parts;
  if (is_one_of(syntax.text, {"ceil", "ceilf"}) && parts.size() == 1) {
    if (const std::optional<int> quotient = rounded_up_quotient(parts.front(), place)) return *quotient;
  }
  if (const CType* type = find_c_type(syntax.text); type != nullptr && type->is_integer() && syntax.keyword == "cast") {
    const Encoding& encoding = info(type->dtype).encoding;
    return converted(compile(parts.front(), place),
                     {type->dtype == DType::boolean ? 1 : encoding.bits, encoding.kind == Kind::signed_integer});
  }
  if (const CType* type = parts.size() == 1 ? find_c_type(parts.front().text) : nullptr;
      type != nullptr && syntax.text == "sizeof")
    return add({.operation = Operation::constant, .type = {64, false}, .value = element_size(type->dtype)});
  if (!is_one_of(syntax.text, {"min", "max"}) || parts.size() != 2)
    throw FormulaError("only min(a, b), max(a, b), sizeof(type) and casts to whole numbers are followed", syntax.span);
  const int first = compile(parts.front(), place);
  const int second = compile(parts.back(), place);
  const Type type = common_type(first, second);
  const int a = converted(first, type);
  const int b = converted(second, type);
  return add({Operation::choose,
              type,
              {add({syntax.text == "min" ? Operation::less : Operation::greater, {}, {a, b, -1}}), a, b}});
}

int IndexEvaluator::compile(const Syntax& syntax, size_t place) {
  using enum Syntax::Kind;
  if (syntax.kind == number) return literal(syntax);
  if (syntax.kind == name) return variable(syntax, place);
  if (syntax.kind == binary) return operation(syntax, place);
  if (syntax.kind == call) return function(syntax, place);
  if (syntax.kind != unary || is_one_of(syntax.text, {"*", "&"}))
    throw FormulaError("this depends on what is in memory, and only the threads' indices are followed", syntax.span);
  const int operand = compile(syntax.parts.front(), place);
  const Type type = common_type(operand, operand);
  const int other = converted(add({.operation = Operation::constant, .value = syntax.text == "~" ? -1 : 0}), type);
  if (syntax.text == "!") return add({Operation::equal, {}, {other, operand, -1}});
  const Operation kind = syntax.text == "~"   ? Operation::bit_xor
                         : syntax.text == "-" ? Operation::subtract
                                              : Operation::add;
  return add({.operation = kind, .type = type, .operands = {other, operand, -1}, .span = syntax.span});
}

void IndexEvaluator::fault(const Node& node, const std::string& what) const {
  throw FormulaError(node.varies ? fmt("{} in thread {}", what, thread_) : what, node.span);
}

int64_t IndexEvaluator::arithmetic(const Node& node, int64_t a, int64_t b) const {
  using enum Operation;
  const bool is_signed = nodes_[node.operands[0]].type.is_signed;
  const auto exact = [](int64_t value, bool has_sign) {
    return has_sign ? __int128{value} : __int128{static_cast<uint64_t>(value)};
  };
  const __int128 x = exact(a, is_signed);
  const __int128 y = exact(b, nodes_[node.operands[1]].type.is_signed);
  if ((node.operation == divide || node.operation == remainder) && y == 0) fault(node, "this divides by zero");
  if (node.operation == divide && node.value == 1 && x % y != 0) fault(node, "this pointer is misaligned for its type");
  const bool shifts = node.operation == left || node.operation == right;
  if (shifts && (y < 0 || y >= node.type.bits)) fault(node, fmt("this shifts {} bits by {}", node.type.bits, b));
  __int128 result = 0;
  // clang-format off
  switch (node.operation) {
    case add: result = x + y; break;
    case subtract: result = x - y; break;
    case multiply: result = static_cast<__int128>(static_cast<__uint128_t>(x) * static_cast<__uint128_t>(y)); break;
    case divide: result = x / y; break;
    case remainder: result = x % y; break;
    case bit_and: result = x & y; break;
    case bit_or: result = x | y; break;
    case bit_xor: result = x ^ y; break;
    case left: result = x << b; break;
    case right: result = x >> b; break;
    case less: return x < y ? 1 : 0;
    case greater: return x > y ? 1 : 0;
    case at_most: return x <= y ? 1 : 0;
    case at_least: return x >= y ? 1 : 0;
    case equal: return x == y ? 1 : 0;
    default: return x != y ? 1 : 0;
  }
  // clang-format on
  const int64_t kept = wrapped(static_cast<uint64_t>(result), node.type.bits, node.type.is_signed);
  if (node.type.is_signed && !shifts && kept != result)
    fault(node, node.type.bits == 32 ? "this overflows an int" : "this overflows 64 bits");
  return kept;
}

int64_t IndexEvaluator::value_of(int number) {
  if (++work_ % (1 << 20) == 0) {
    report_progress(0, 1);
    if (work_ > kMostWork) fail("its loops take too long to follow; give them fewer iterations");
  }
  const Node& node = nodes_[number];
  const auto [a, b, c] = node.operands;
  switch (node.operation) {
    case Operation::constant:
      return node.value;
    case Operation::variable:
      return variables_[node.value];
    case Operation::thread:
      return thread_;
    case Operation::convert:
      return wrapped(value_of(a), node.type.bits, node.type.is_signed);
    case Operation::choose:
      return value_of(value_of(a) != 0 ? b : c);
    case Operation::both:
      return value_of(a) != 0 && value_of(b) != 0 ? 1 : 0;
    case Operation::either:
      return value_of(a) != 0 || value_of(b) != 0 ? 1 : 0;
    default:
      const int64_t left = value_of(a);
      return arithmetic(node, left, value_of(b));
  }
}

bool IndexEvaluator::run_loop(size_t place, Iterations iterations) {
  Stage& stage = stages_[place];
  Bookmark& mark = stage.bookmarks[thread_];
  const Iterations outer = iterations.first(iterations.size() - 1);
  int64_t done = 0;
  if (mark.values.size() == stage.companions.size() + 1 && mark.done <= iterations.back() &&
      std::ranges::equal(mark.outer, outer)) {
    done = mark.done;
    auto value = mark.values.begin();
    variables_[place] = *value;
    for (const auto& [name, each] : stage.companions) variables_[each.variable] = *++value;
  }
  bool is_inside = value_of(stage.condition) != 0;
  for (; is_inside && done < iterations.back(); ++done) {
    advance_loop(place);
    is_inside = value_of(stage.condition) != 0;
  }
  mark.outer.assign(outer.begin(), outer.end());
  mark.done = done;
  mark.values.assign(1, variables_[place]);
  for (const auto& [name, each] : stage.companions) mark.values.push_back(variables_[each.variable]);
  return is_inside;
}

std::optional<size_t> IndexEvaluator::run(int thread, Iterations iterations, bool stops_in_last) {
  thread_ = thread;
  for (size_t place = 0, entered = 0; place < stages_.size(); ++place) {
    const Stage& stage = stages_[place];
    if (stage.start < 0) {
      if (stage.value >= 0) variables_[place] = value_of(stage.value);
      if (stage.condition >= 0 && value_of(stage.condition) == 0) return std::nullopt;
      continue;
    }
    begin_loop(place);
    if (entered == iterations.size()) return place;
    ++entered;
    if (!run_loop(place, iterations.first(entered))) return std::nullopt;
    if (stops_in_last && entered == iterations.size()) return place;
  }
  return stages_.size();
}

int64_t IndexEvaluator::constant(const Syntax& syntax, const KernelStep& declaration) {
  const size_t place = std::ranges::find(path_, &declaration, &std::shared_ptr<const KernelStep>::get) - path_.begin();
  const int node = compile(syntax, place);
  if (nodes_[node].varies) throw FormulaError("an array's size cannot depend on the thread", syntax.span);
  thread_ = 0;
  for (size_t before = 0; before < place; ++before) {
    const int value = stages_[before].start >= 0 ? stages_[before].start : stages_[before].value;
    if (value >= 0 && !nodes_[value].varies) variables_[before] = value_of(value);
  }
  return value_of(node);
}

std::optional<Index> IndexEvaluator::subscripts(int thread, Iterations iterations) {
  if (!run(thread, iterations)) return std::nullopt;
  Index values;
  for (const int node : subscripts_) values.push_back(value_of(node));
  return values;
}

int64_t IndexEvaluator::trips(int first_thread, int end_thread, Iterations outer) {
  int64_t most = 0;
  for (int thread = first_thread; thread < end_thread && most < kMostIterations; ++thread) {
    const std::optional<size_t> place = run(thread, outer);
    if (!place) continue;
    const Stage& loop = stages_[*place];
    int64_t done = 0;
    for (; done < kMostIterations && value_of(loop.condition) != 0; ++done) advance_loop(*place);
    most = std::max(most, done);
    if (!nodes_[loop.condition].varies) break;
  }
  return most;
}

std::optional<int64_t> IndexEvaluator::counter(int thread, Iterations iterations) {
  const std::optional<size_t> place = run(thread, iterations, true);
  return place ? std::optional(variables_[*place]) : std::nullopt;
}

}  // namespace tensorloupe
