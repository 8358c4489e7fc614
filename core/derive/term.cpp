#include "core/derive/term.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/compute/program_run.h"
#include "core/derive/fusion.h"
#include "core/store/rebuilds.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

constexpr int64_t kMostPasses = 100'000;

bool is_among(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }
bool is_whole(DType dtype) { return is_integer(info(dtype).encoding); }

Chain::Pointer chain_of(Chain chain) { return std::make_shared<const Chain>(std::move(chain)); }

Term constant_term(DType dtype, double lane) { return {chain_of({.dtype = dtype, .constant = lane})}; }

DType widened_type(const Term& term) {
  const DType dtype = term.dtype();
  if (is_complex(dtype)) fail("{} is complex; take .real, .imag or abs() of it", term.text());
  if (dtype == DType::f64 || dtype == DType::u64) return DType::f64;
  return dtype == DType::boolean ? dtype : is_whole(dtype) ? DType::i64 : DType::f32;
}

// The same values, held as the lanes of one of the four types of arithmetic hold them.
Chain::Pointer chain_as(DType dtype, const Term& term) {
  const DType own = widened_type(term);
  const Chain::Pointer& chain = term.chain;
  const auto after = [](Op op, DType result, Chain::Pointer part) { return chain_of({result, op, {std::move(part)}}); };
  if (term.dtype() == dtype) return chain;
  if (term.is_number()) {
    const double value = term.number();
    return constant_term(dtype, dtype == DType::i64   ? step_on_reals(Op::to_integer, value, 0)
                                : dtype == DType::f32 ? static_cast<float>(value)
                                                      : value)
        .chain;
  }
  const bool loses = (dtype == DType::f32 && own == DType::f64) || (dtype == DType::i64 && !is_whole(term.dtype()));
  if (chain->parts.empty() && chain->tensor.dtype == term.dtype() && !loses)
    return chain_of({.dtype = dtype, .tensor = chain->tensor});
  const Chain::Pointer wide = chain->parts.empty() && chain->tensor.dtype == term.dtype() ? chain_as(own, term) : chain;
  if (dtype == DType::i64) return after(Op::to_integer, dtype, wide);
  return after(own == DType::i64 ? Op::to_real : own == DType::f64 ? Op::to_f32 : Op::load, dtype, wide);
}

Term folded(Op op, DType result, std::span<const Chain::Pointer> parts) {
  if (op == Op::choose) return constant_term(result, parts[parts[0]->constant != 0 ? 1 : 2]->constant);
  std::array value{parts.front()->constant};
  const Instruction step{.op = op, .on_integers = parts.back()->dtype == DType::i64};
  parts.size() == 1 ? apply_step(step, value) : apply_step(step, value, std::array{parts.back()->constant});
  return constant_term(result, value.front());
}

// The operands are brought to `type`, but for a condition.
Term stepped(Op op, DType type, DType result, std::vector<Term> operands) {
  Term term{.passes = 0};
  for (const Term& operand : operands) {
    term.shape = check_result_size(broadcast_shape(term.shape, operand.shape));
    term.passes += operand.passes;
  }
  term.origins.resize(term.shape.size());
  for (const Term& operand : operands) {
    for (size_t axis = 0, place = term.shape.size() - operand.shape.size(); axis < operand.shape.size();
         ++axis, ++place) {
      if (!term.origins[place] && operand.shape[axis] == term.shape[place]) term.origins[place] = operand.origins[axis];
    }
  }
  for (size_t unsettled = 0;; ++unsettled) {
    Chain chain{result, op};
    for (const Term& operand : operands)
      chain.parts.push_back(chain_as(op == Op::choose && chain.parts.empty() ? DType::boolean : type, operand));
    if (std::ranges::all_of(operands, &Term::is_number)) return folded(op, result, chain.parts);
    if (fits_one_program(chain)) {
      term.chain = chain_of(std::move(chain));
      return term;
    }
    if (!operands.at(unsettled).is_number()) operands[unsettled] = operands[unsettled].settled();
  }
}

Term as_truth(const Term& term) {
  return term.dtype() == DType::boolean ? term : apply_op(Op::not_equal, term, Term::integer(0));
}

Term magnitude_of_complex(const Term& term) {
  const auto square = [&](ComplexPart part) {
    return apply_op(Op::square, cast_to(DType::f64, term.holding(lazy_part(term.tensor(), part), term.origins)));
  };
  return cast_to(part_type(term.dtype()),
                 apply_op(Op::sqrt, apply_op(Op::add, square(ComplexPart::real), square(ComplexPart::imaginary))));
}

// NumPy keeps the low bits of an integer that does not fit.
Term wrapped_into(const Encoding& type, const Term& term) {
  const Term half = Term::integer(type.kind == Kind::signed_integer ? int64_t{1} << (type.bits - 1) : 0);
  return apply_op(
      Op::subtract,
      apply_op(Op::bit_and, apply_op(Op::add, term, half), Term::integer(static_cast<int64_t>(low_mask(type.bits)))),
      half);
}

}  // namespace

Shape check_result_size(const Shape& shape) {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(std::max<int64_t>(size, 1));
  if (count > kLargestResult)
    fail("that would be {}, over the limit of {} values", shape_text(shape), short_count(kLargestResult));
  element_count(shape);
  return shape;
}

Term Term::of(const LazyTensor& tensor) {
  return {chain_of({.dtype = tensor.dtype, .tensor = tensor}), tensor.layout.shape,
          AxisOrigins(tensor.layout.shape.size())};
}
Term Term::real(double value) { return constant_term(DType::f64, value); }
Term Term::integer(int64_t value) { return constant_term(DType::i64, reinterpret_bits<double>(value)); }
Term Term::truth(bool value) { return constant_term(DType::boolean, value ? 1 : 0); }

double Term::number() const {
  return dtype() == DType::i64 ? static_cast<double>(reinterpret_bits<int64_t>(chain->constant)) : chain->constant;
}

std::string Term::text() const { return fmt("{} {}", dtype_name(dtype()), shape_text(shape)); }

LazyTensor Term::tensor() const {
  return chain->tensor.storage && chain->tensor.dtype == dtype() ? chain->tensor : fused(*chain, shape);
}

Term Term::holding(const LazyTensor& result, AxisOrigins result_origins, int64_t other_passes) const {
  Term term = of(result);
  term.origins = std::move(result_origins);
  term.passes = passes + other_passes;
  if (term.passes > kMostPasses) fail("that would take over {} passes", with_commas(kMostPasses));
  return term;
}

DType common_type(std::span<const Term> terms) {
  const auto any = [&](const auto& test) { return std::ranges::any_of(terms, test); };
  const bool has_f32 = any([](const Term& term) { return widened_type(term) == DType::f32; });
  const bool needs_f64 = any([&](const Term& term) {
    if (term.is_number()) return !has_f32 && term.dtype() == DType::f64;
    return widened_type(term) == DType::f64 ||
           (has_f32 && is_whole(term.dtype()) && info(term.dtype()).encoding.bits > 16);
  });
  if (needs_f64 || has_f32) return needs_f64 ? DType::f64 : DType::f32;
  return any([](const Term& term) { return is_whole(term.dtype()); }) ? DType::i64 : DType::boolean;
}

DType real_type_of(const Term& term) { return widened_type(term) == DType::f32 ? DType::f32 : DType::f64; }

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape shape = a.size() >= b.size() ? a : b;
  const Shape& other = a.size() >= b.size() ? b : a;
  for (size_t axis = 0, place = shape.size() - other.size(); axis < other.size(); ++axis, ++place) {
    if (shape[place] != other[axis] && shape[place] != 1 && other[axis] != 1) {
      const bool is_turned = shape.size() == 2 && Shape(shape.rbegin(), shape.rend()) == other;
      const bool is_per_row = shape.size() == 2 && other == Shape{shape.front()};
      fail("shapes {} and {} do not broadcast{}", shape_text(a), shape_text(b),
           is_turned    ? "; one may need .T"
           : is_per_row ? "; for one value a row, write [:, None] or keepdims=True"
                        : "");
    }
    if (shape[place] == 1) shape[place] = other[axis];
  }
  return shape;
}

Term apply_op(Op op, const Term& operand) {
  if (op == Op::abs && is_complex(operand.dtype())) return magnitude_of_complex(operand);
  const DType own = widened_type(operand);
  const bool is_exact = own == DType::i64 || own == DType::boolean;
  if (own == DType::boolean && is_among(op, {Op::negate, Op::sign}))
    fail("true and false have no sign; ~ turns one into the other");
  if (is_exact &&
      (is_among(op, {Op::floor, Op::ceil, Op::trunc, Op::rint}) || (own == DType::boolean && op == Op::abs)))
    return operand;
  const DType type =
      is_exact && is_among(op, {Op::negate, Op::abs, Op::sign, Op::square}) ? DType::i64 : real_type_of(operand);
  return stepped(op, type, type, {operand});
}

Term apply_op(Op op, const Term& left, const Term& right) {
  DType type = common_type(std::array{left, right});
  if (is_among(op, {Op::less, Op::less_equal, Op::equal, Op::not_equal}))
    return stepped(op, type, DType::boolean, {left, right});
  if (type == DType::boolean) {
    if (op == Op::subtract) fail("true and false cannot be subtracted; ^ finds where they differ");
    if (is_among(op, {Op::add, Op::bit_or, Op::maximum})) return stepped(Op::maximum, type, type, {left, right});
    if (is_among(op, {Op::multiply, Op::bit_and, Op::minimum})) return stepped(Op::minimum, type, type, {left, right});
    if (op == Op::bit_xor) return stepped(Op::not_equal, type, type, {left, right});
    type = DType::i64;
  }
  if (type != DType::i64 && is_among(op, {Op::bit_and, Op::bit_or, Op::bit_xor, Op::shift_left, Op::shift_right})) {
    fail("this works on integers or on true and false, not on {} and {}; {}", left.text(), right.text(),
         op == Op::bit_xor ? "a power is **" : "put each comparison in brackets");
  }
  // Python's integers do not wrap.
  if (type == DType::i64 && left.is_number() && right.is_number()) {
    const bool is_shift = op == Op::shift_left;
    if (is_shift || is_among(op, {Op::add, Op::subtract, Op::multiply, Op::power})) {
      Term exact = stepped(is_shift ? Op::multiply : op, DType::f64, DType::f64,
                           {left, is_shift ? Term::real(std::exp2(right.number())) : right});
      if (std::abs(exact.number()) >= 0x1p63) return exact;
    }
  }
  if (op == Op::power && right.is_number()) {
    if (type == DType::i64 && right.number() < 0 && !left.is_number())
      fail("integers have no negative powers; write the power with a point");
    if (type == DType::i64 && right.number() < 0) type = DType::f64;
    if (right.number() == 2) return stepped(Op::square, type, type, {left});
    if (right.number() == 0.5) return stepped(Op::sqrt, type, type, {left});
  }
  if (op == Op::divide && type == DType::i64) type = DType::f64;
  return stepped(op, type, type, {left, right});
}

Term inverted(const Term& operand) {
  const Encoding& type = info(operand.dtype()).encoding;
  if (operand.dtype() == DType::boolean) return apply_op(Op::equal, operand, Term::truth(false));
  if (widened_type(operand) != DType::i64) fail("~ works on integers or on true and false, not on {}", operand.text());
  return apply_op(Op::bit_xor, operand,
                  Term::integer(type.kind == Kind::signed_integer ? -1 : static_cast<int64_t>(low_mask(type.bits))));
}

Term chosen(const Term& condition, const Term& yes, const Term& no) {
  const DType type = common_type(std::array{yes, no});
  return stepped(Op::choose, type, type, {as_truth(condition), yes, no});
}

Term cast_to(DType dtype, const Term& term) {
  if (term.is_number()) return cast_to(dtype, term.settled());
  if (dtype == term.dtype()) return term;
  if (!is_complex(term.dtype()) && (term.dtype() != DType::u64 || !is_whole(dtype))) {
    if (dtype == DType::boolean) return as_truth(term);
    if (dtype == DType::f64 || dtype == DType::f32 || dtype == DType::i64)
      return stepped(Op::load, dtype, dtype, {term});
    if (dtype == DType::f16 || dtype == DType::bf16)
      return stepped(dtype == DType::f16 ? Op::to_f16 : Op::to_bf16, real_type_of(term), dtype, {term});
  }
  Term ready = term;
  if (is_whole(dtype) && !is_complex(term.dtype()) && term.dtype() != DType::u64) {
    const Encoding& type = info(dtype).encoding;
    ready = widened_type(term) == DType::i64 && type.bits < 64 ? wrapped_into(type, term) : apply_op(Op::trunc, term);
  }
  return term.holding(converted(ready.tensor(), dtype), term.origins);
}

}  // namespace tensorloupe
