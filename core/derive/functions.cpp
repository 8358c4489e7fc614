#include "core/derive/functions.h"

#include <array>
#include <cmath>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/derive/axes.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

// A call's arguments, by the names of its function's parameters.
class Arguments {
 public:
  Arguments(const FormulaFunction& function, const Syntax& call, const Evaluate& evaluate)
      : name(call.text), evaluate_(evaluate) {
    for (std::string_view rest = function.parameters; !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find(','));
      rest = trimmed(rest.substr(std::min(word.size() + 1, rest.size())));
      const bool takes_rest = word.starts_with('*');
      slots_.push_back({word.substr(takes_rest ? 1 : 0, word.find('=')), takes_rest,
                        !takes_rest && word.find('=') == std::string_view::npos});
    }
    const std::string usage = fmt("{}({})", name, function.parameters);
    size_t next = 0;
    for (const Syntax& part : call.parts) {
      const auto slot = part.keyword.empty() ? slots_.begin() + static_cast<int64_t>(next)
                        : part.keyword == "axis" && slots_.back().name == "axes"
                            ? slots_.end() - 1
                            : std::ranges::find(slots_, numpy_keyword(part.keyword), &Slot::name);
      if (slot == slots_.end())
        throw FormulaError(fmt("{} takes no {}", usage, part.keyword.empty() ? "more" : part.keyword), part.span);
      if (!slot->given.empty() && !slot->takes_rest)
        throw FormulaError(fmt("{} is given twice in {}", slot->name, usage), part.span);
      slot->given.push_back(&part);
      if (part.keyword.empty() && !slot->takes_rest) ++next;
    }
    for (const Slot& slot : slots_) {
      if (slot.is_needed && slot.given.empty()) fail("{} needs its {}", usage, slot.name);
    }
  }

  // Null if it is left out, or None.
  const Syntax* given(std::string_view parameter) const {
    const auto& all = slot_named(parameter).given;
    return all.empty() || is_none(*all.front()) ? nullptr : all.front();
  }
  Term term(std::string_view parameter = "x") const { return evaluate_(*slot_named(parameter).given.at(0)); }
  int64_t integer(std::string_view parameter, int64_t otherwise) const {
    return given(parameter) != nullptr ? whole_number(*given(parameter), evaluate_) : otherwise;
  }
  double number(std::string_view parameter, double otherwise) const {
    if (given(parameter) == nullptr) return otherwise;
    const Term value = term(parameter);
    if (!value.is_number())
      throw FormulaError(fmt("{} must be a number, not a tensor", parameter), given(parameter)->span);
    return value.number();
  }

  std::vector<int64_t> integers(std::string_view parameter) const {
    std::vector<int64_t> numbers;
    for (const Syntax* each : slot_named(parameter).given) {
      if (each->is(Syntax::Kind::attribute, "shape")) return evaluate_(each->parts.front()).shape;
      for (const Syntax& part : each->kind == Syntax::Kind::list ? std::span(each->parts) : std::span(each, 1))
        numbers.push_back(whole_number(part, evaluate_));
    }
    return numbers;
  }

  Along along() const {
    return {given("axis") != nullptr ? std::optional(integers("axis")) : std::nullopt, number("keepdims", 0) != 0};
  }

  // A list, or the slices of one tensor.
  std::vector<Term> tensors() const {
    const Syntax& syntax = *slot_named("tensors").given.at(0);
    std::vector<Term> terms;
    if (syntax.kind == Syntax::Kind::list) {
      for (const Syntax& part : syntax.parts) terms.push_back(evaluate_(part));
      return terms;
    }
    constexpr int64_t kMostSlices = 4096;
    const Term all = evaluate_(syntax).settled();
    if (all.rank() == 0 || all.shape.front() > kMostSlices)
      throw FormulaError("expected a list of tensors, such as [x, y]", syntax.span);
    for (int64_t i = 0; i < all.shape.front(); ++i) terms.push_back(viewed_by(fmt("[{}]", i), all));
    return terms;
  }

  DType dtype() const {
    const Syntax& syntax = *slot_named("dtype").given.at(0);
    if (syntax.is(Syntax::Kind::attribute, "dtype")) return evaluate_(syntax.parts.front()).dtype();
    if (syntax.kind != Syntax::Kind::name && syntax.kind != Syntax::Kind::string)
      throw FormulaError("expected a type, such as f32", syntax.span);
    const std::string word = lower_case(syntax.text);
    if (word == "float" || word == "int") return word == "int" ? DType::i64 : DType::f64;
    const auto by_long_name = std::ranges::find(all_dtypes(), word, &DTypeInfo::long_name);
    return by_long_name != all_dtypes().end() ? by_long_name->dtype : parse_dtype(word);
  }

  std::string_view name;

 private:
  struct Slot {
    std::string_view name;
    bool takes_rest;
    bool is_needed;
    std::vector<const Syntax*> given = {};
  };

  // PyTorch's mean the same.
  static std::string_view numpy_keyword(std::string_view word) {
    return word == "dim"       ? "axis"
           : word == "keepdim" ? "keepdims"
           : word == "p"       ? "ord"
           : word == "a_min"   ? "min"
           : word == "a_max"   ? "max"
                               : word;
  }

  const Slot& slot_named(std::string_view parameter) const {
    return *std::ranges::find(slots_, parameter, &Slot::name);
  }

  const Evaluate& evaluate_;
  std::vector<Slot> slots_;
};

template <Op kOp>
Term of_one(const Arguments& call) {
  return apply_op(kOp, call.term());
}

template <Op kOp>
Term of_two(const Arguments& call) {
  return apply_op(kOp, call.term(), call.term("y"));
}

template <Fold kWhich, bool kGivesPlace>
Term extreme(const Arguments& call) {
  const Syntax* axis = call.given("axis");
  if (!kGivesPlace && axis != nullptr && axis->keyword.empty() && axis->kind != Syntax::Kind::list) {
    if (const Term second = call.term("axis"); !second.is_number() || second.dtype() != DType::i64)
      fail("{0} takes an axis; for the {1} of two, write {0}imum(x, y)", call.name,
           kWhich == Fold::least ? "smaller" : "larger");
  }
  return extreme_along(kWhich, call.term(), call.along(), kGivesPlace);
}

Term view_method(const Arguments& call) {
  return viewed_by(fmt(".{}({})", call.name, join(call.integers("axes"), ", ")), call.term());
}
Term flipped(const Arguments& call) {
  if (call.given("axes") != nullptr) return view_method(call);
  return viewed_by(fmt("[{}]", join(std::vector<std::string>(call.term().rank(), "::-1"), ", ")), call.term());
}
Term squeezed(const Arguments& call) {
  if (call.given("axes") == nullptr) return view_method(call);
  const Term term = call.term();
  std::vector<std::string> indices(term.rank(), ":");
  for (const int64_t axis : call.integers("axes")) {
    if (term.shape[axis_within(term.shape, axis)] != 1)
      fail("axis {} of {} is not of size 1", axis, shape_text(term.shape));
    indices[axis_within(term.shape, axis)] = "0";
  }
  return viewed_by(fmt("[{}]", join(indices, ", ")), term);
}
Term reshape_method(const Arguments& call) {
  return viewed_by(fmt(".reshape({})", join(call.integers("shape"), ", ")), call.term());
}

Term clipped(const Arguments& call) {
  Term term = call.term();
  if (call.given("min") != nullptr) term = apply_op(Op::maximum, term, call.term("min"));
  return call.given("max") != nullptr ? apply_op(Op::minimum, term, call.term("max")) : term;
}

Term count_of_nonzero(const Arguments& call) { return sum_along(cast_to(DType::boolean, call.term()), call.along()); }

Term any_norm(const Arguments& call) {
  Term term = call.term();
  if (is_complex(term.dtype())) term = apply_op(Op::abs, term);
  const Along along = call.along();
  const Syntax* order = call.given("ord");
  if (order == nullptr || order->is(Syntax::Kind::string, "fro")) return norm_along(term, along);
  if ((along.axes ? std::ssize(*along.axes) : term.rank()) != 1)
    fail("an ord needs one axis; for the length of each row, write norm(x, axis=1)");
  const double power = call.number("ord", 2);
  if (power == 2) return norm_along(term, along);
  const Term sizes = apply_op(Op::abs, cast_to(real_type_of(term), term));
  if (std::isinf(power)) return extreme_along(power > 0 ? Fold::greatest : Fold::least, sizes, along);
  if (power == 0) return cast_to(sizes.dtype(), sum_along(cast_to(DType::boolean, sizes), along));
  if (power == 1) return sum_along(sizes, along);
  return apply_op(Op::power, sum_along(apply_op(Op::power, sizes, Term::real(power)), along), Term::real(1 / power));
}

template <bool kIsLogarithm>
Term softmax_of(const Arguments& call) {
  const Term given = call.term().settled();
  const Along along{call.given("axis") != nullptr ? call.integers("axis") : std::vector<int64_t>{-1}, true};
  const Term shifted =
      apply_op(Op::subtract, cast_to(real_type_of(given), given), extreme_along(Fold::greatest, given, along));
  const Term total = sum_along(apply_op(Op::exp, shifted), along);
  return kIsLogarithm ? apply_op(Op::subtract, shifted, apply_op(Op::log, total))
                      : apply_op(Op::divide, apply_op(Op::exp, shifted), total);
}

Term cosines(const Arguments& call) {
  const auto unit_rows = [](const Term& given) {
    const Term rows = given.settled();
    if (rows.rank() == 0) fail("cosine compares rows, which a scalar lacks");
    return apply_op(Op::divide, rows, norm_along(rows, {{{-1}}, true})).settled();
  };
  const Term left = unit_rows(call.term());
  const Term right = call.given("y") != nullptr ? unit_rows(call.term("y")) : left;
  if (left.shape.back() != right.shape.back())
    fail("the rows of {} and {} differ in length", shape_text(left.shape), shape_text(right.shape));
  return matrix_product(left, right.rank() > 1 ? viewed_by(".mT", right) : right);
}

Term rounded(const Arguments& call) {
  const int64_t decimals = call.integer("decimals", 0);
  const Term term = call.term();
  if (decimals == 0) return apply_op(Op::rint, term);
  const Term power = Term::real(std::pow(10.0, std::abs(static_cast<double>(decimals))));
  return apply_op(decimals > 0 ? Op::divide : Op::multiply,
                  apply_op(Op::rint, apply_op(decimals > 0 ? Op::multiply : Op::divide, term, power)), power);
}

Term not_a_number(const Arguments& call) {
  const Term term = call.term();
  return apply_op(Op::not_equal, term, term);
}

template <Op kComparison>
Term size_against_infinity(const Arguments& call) {
  return apply_op(kComparison, apply_op(Op::abs, call.term()), Term::real(kInfinity));
}

Term joined_along(const Arguments& call) { return concatenated(call.tensors(), call.integer("axis", 0)); }
Term product_call(const Arguments& call) { return matrix_product(call.term(), call.term("y")); }

struct FunctionRow : FormulaFunction {
  Term (*apply)(const Arguments&);
};

constexpr std::string_view kAlong = "x, axis=None, keepdims=False";
constexpr std::string_view kSpread = "x, axis=None, ddof=0, keepdims=False";

// A row with no description is another spelling, which is not offered.
// clang-format off
constexpr auto kFunctions = std::to_array<FunctionRow>({
    {{"abs", "x", "The magnitude"}, of_one<Op::abs>},
    {{"all", kAlong, "Whether no value is zero"}, [](const Arguments& call) { return apply_op(Op::equal, sum_along(inverted(cast_to(DType::boolean, call.term())), call.along()), Term::integer(0)); }},
    {{"any", kAlong, "Whether some value is not zero"}, [](const Arguments& call) { return cast_to(DType::boolean, count_of_nonzero(call)); }},
    {{"argmax", kAlong, "Where the first largest value is"}, extreme<Fold::greatest, true>},
    {{"argmin", kAlong, "Where the first smallest value is"}, extreme<Fold::least, true>},
    {{"astype", "x, dtype", "Cast, also to a block type such as q4_k"}, [](const Arguments& call) { return cast_to(call.dtype(), call.term()); }},
    {{"cat", "tensors, axis=0", ""}, joined_along},
    {{"ceil", "x", "Round up"}, of_one<Op::ceil>},
    {{"clamp", "x, min=None, max=None", ""}, clipped},
    {{"clip", "x, min=None, max=None", "Keep within bounds"}, clipped},
    {{"concat", "tensors, axis=0", "Join along an axis"}, joined_along},
    {{"concatenate", "tensors, axis=0", ""}, joined_along},
    {{"cos", "x", "In radians"}, of_one<Op::cos>},
    {{"cosine", "x, y=None", "How alike each row is to each other, or to each of y's"}, cosines},
    {{"count_nonzero", kAlong, "How many values are not zero"}, count_of_nonzero},
    {{"diagonal", "x, offset=0, axis1=0, axis2=1", "As a view"}, [](const Arguments& call) { return diagonal_of(call.term(), call.integer("offset", 0), call.integer("axis1", 0), call.integer("axis2", 1)); }},
    {{"exp", "x", "e to the power"}, of_one<Op::exp>},
    {{"flatten", "x, *axes", ""}, view_method},
    {{"flip", "x, *axes", "Reverse axes"}, flipped},
    {{"floor", "x", "Round down"}, of_one<Op::floor>},
    {{"isfinite", "x", "Neither NaN nor infinite"}, size_against_infinity<Op::less>},
    {{"isinf", "x", "Of either sign"}, size_against_infinity<Op::equal>},
    {{"isnan", "x", "Not a number"}, not_a_number},
    {{"log", "x", "The natural logarithm"}, of_one<Op::log>},
    {{"log10", "x", "To base 10"}, of_one<Op::log10>},
    {{"log1p", "x", "log(1 + x)"}, of_one<Op::log1p>},
    {{"log2", "x", "To base 2"}, of_one<Op::log2>},
    {{"log_softmax", "x, axis=-1", "Its logarithm, without underflow"}, softmax_of<true>},
    {{"matmul", "x, y", ""}, product_call},
    {{"max", kAlong, "The largest value"}, extreme<Fold::greatest, false>},
    {{"maximum", "x, y", "The larger of two"}, of_two<Op::maximum>},
    {{"mean", kAlong, "The average"}, [](const Arguments& call) { return mean_along(call.term(), call.along()); }},
    {{"min", kAlong, "The smallest value"}, extreme<Fold::least, false>},
    {{"minimum", "x, y", "The smaller of two"}, of_two<Op::minimum>},
    {{"norm", "x, ord=None, axis=None, keepdims=False", "The length"}, any_norm},
    {{"permute", "x, *axes", "Put the axes in this order"}, view_method},
    {{"power", "x, y", ""}, of_two<Op::power>},
    {{"ravel", "x, *axes", ""}, view_method},
    {{"reshape", "x, *shape", "One size may be -1"}, reshape_method},
    {{"round", "x, decimals=0", "Ties go to even"}, rounded},
    {{"sign", "x", "-1, 0 or 1"}, of_one<Op::sign>},
    {{"sin", "x", "In radians"}, of_one<Op::sin>},
    {{"softmax", "x, axis=-1", "exp(x), as shares of its sum"}, softmax_of<false>},
    {{"sqrt", "x", "The square root"}, of_one<Op::sqrt>},
    {{"square", "x", ""}, of_one<Op::square>},
    {{"squeeze", "x, *axes", "Drop the axes of size 1"}, squeezed},
    {{"stack", "tensors, axis=0", "Join along a new axis"}, [](const Arguments& call) { return stacked(call.tensors(), call.integer("axis", 0)); }},
    {{"std", kSpread, "The standard deviation"}, [](const Arguments& call) { return apply_op(Op::sqrt, variance_along(call.term(), call.along(), call.number("ddof", 0))); }},
    {{"sum", kAlong, "The total"}, [](const Arguments& call) { return sum_along(call.term(), call.along()); }},
    {{"swapaxes", "x, *axes", "Exchange two axes"}, view_method},
    {{"tanh", "x", "The hyperbolic tangent"}, of_one<Op::tanh>},
    {{"transpose", "x, *axes", "Reverse or order the axes"}, view_method},
    {{"trunc", "x", "Round toward zero"}, of_one<Op::trunc>},
    {{"var", kSpread, "The variance"}, [](const Arguments& call) { return variance_along(call.term(), call.along(), call.number("ddof", 0)); }},
    {{"view", "x, *shape", ""}, reshape_method},
    {{"where", "condition, x, y", "x where the condition holds, and elsewhere y"}, [](const Arguments& call) { return chosen(call.term("condition"), call.term(), call.term("y")); }},
});
// clang-format on

[[noreturn]] void fail_to_find(const Syntax& call) {
  const std::string last = lower_case(call.text.substr(call.text.rfind('.') + 1));
  const bool is_known = std::ranges::count(kFunctions, last, &FormulaFunction::name) > 0;
  if (is_known && last == call.text.substr(call.text.rfind('.') + 1)) {
    const std::string owner = call.text.substr(0, call.text.rfind('.'));
    throw FormulaError(owner.starts_with("torch") || owner == "F"
                           ? fmt("formulas have NumPy's meaning; leave out {}.", owner)
                           : fmt("there is no tensor {}", in_quotes(owner)),
                       call.word);
  }
  if (is_one_of(last, {"float", "half", "double", "bfloat16", "to", "int", "long"}))
    throw FormulaError("to cast, write .astype(f32) or another type", call.word);
  for (const auto& [name, instead] : {std::pair("dot", "x @ y"),
                                      {"outer", "x[:, None] * y"},
                                      {"trace", "diagonal(x).sum()"},
                                      {"expand_dims", "x[None]"},
                                      {"unsqueeze", "x[None]"},
                                      {"allclose", "abs(x - y).max()"}}) {
    if (last == name) throw FormulaError(fmt("there is no function {}; write {}", name, instead), call.word);
  }
  std::vector<std::string> similar;
  for (const FunctionRow& row : kFunctions) {
    if (!row.description.empty() && row.name.starts_with(last.substr(0, 3))) similar.emplace_back(row.name);
  }
  throw FormulaError(fmt("there is no function {}{}", in_quotes(call.text),
                         similar.empty() ? "" : fmt("; did you mean {}?", join(similar, " or "))),
                     call.word);
}

}  // namespace

std::vector<FormulaFunction> all_formula_functions() {
  std::vector<FormulaFunction> functions;
  std::ranges::copy_if(kFunctions, std::back_inserter(functions),
                       [](const FunctionRow& row) { return !row.description.empty(); });
  return functions;
}

Term call_function(const Syntax& call, const Evaluate& evaluate) {
  const auto* row = std::ranges::find(kFunctions, call.text, &FormulaFunction::name);
  if (row == kFunctions.end()) fail_to_find(call);
  return row->apply(Arguments(*row, call, evaluate));
}

int64_t whole_number(const Syntax& syntax, const Evaluate& evaluate) {
  if (syntax.kind != Syntax::Kind::list && syntax.kind != Syntax::Kind::string) {
    const Term term = evaluate(syntax);
    if (term.is_number() && term.dtype() == DType::i64) return reinterpret_bits<int64_t>(term.chain->constant);
    if (term.dtype() == DType::boolean && !term.is_number())
      throw FormulaError("expected a whole number; to mask, write where(condition, x, 0)", syntax.span);
    if (term.is_number() && syntax.is(Syntax::Kind::binary, "/"))
      throw FormulaError("expected a whole number; divide with //", syntax.span);
  }
  throw FormulaError("expected a whole number", syntax.span);
}

bool is_none(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::omitted || syntax.is(Syntax::Kind::name, "None") ||
         syntax.is(Syntax::Kind::name, "newaxis");
}

}  // namespace tensorloupe
