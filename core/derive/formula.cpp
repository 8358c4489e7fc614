#include "core/derive/formula.h"

#include <array>
#include <charconv>
#include <map>
#include <numbers>
#include <ranges>

#include "core/base/names.h"
#include "core/derive/axes.h"
#include "core/derive/functions.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

struct Operator {
  std::string_view name;
  Op op;
  bool is_swapped = false;
};

constexpr auto kOperators = std::to_array<Operator>({{"+", Op::add},
                                                     {"-", Op::subtract},
                                                     {"*", Op::multiply},
                                                     {"/", Op::divide},
                                                     {"//", Op::floor_divide},
                                                     {"%", Op::remainder},
                                                     {"**", Op::power},
                                                     {"<", Op::less},
                                                     {"<=", Op::less_equal},
                                                     {">", Op::less, true},
                                                     {">=", Op::less_equal, true},
                                                     {"==", Op::equal},
                                                     {"!=", Op::not_equal},
                                                     {"&", Op::bit_and},
                                                     {"|", Op::bit_or},
                                                     {"^", Op::bit_xor},
                                                     {"<<", Op::shift_left},
                                                     {">>", Op::shift_right}});

Term number_term(std::string text) {
  std::erase(text, '_');
  if (int64_t bits = 0; text.starts_with("0x")) {
    const auto [end, error] = std::from_chars(text.data() + 2, text.data() + text.size(), bits, 16);
    if (error == std::errc() && end == text.data() + text.size()) return Term::integer(bits);
  }
  if (const std::optional<int64_t> whole = parse_integer(text)) return Term::integer(*whole);
  if (const std::optional<double> real = parse_real(text)) return Term::real(*real);
  fail("{} is neither a number nor a tensor", in_quotes(text));
}

std::optional<Term> named_constant(std::string_view word) {
  if (word == "True" || word == "False") return Term::truth(word == "True");
  if (word == "pi") return Term::real(std::numbers::pi);
  if (word == "inf" || word == "nan") return Term::real(word == "inf" ? kInfinity : kNaN);
  return std::nullopt;
}

class Evaluator {
 public:
  using enum Syntax::Kind;

  explicit Evaluator(const Scope& scope) : scope_(scope) {}

  Derived run(std::string_view formula) {
    const Syntax syntax = parse(formula);
    const Term term = evaluate_(syntax);
    std::string spelled(formula);
    for (const auto& [place, text] : spellings_ | std::views::reverse)
      spelled.replace(place.first, place.second - place.first, text);
    return {term.tensor(), std::string(trimmed(spelled)), std::move(operands_), term.origins,
            syntax.is(call, "astype")};
  }

 private:
  Syntax parse(std::string_view formula) const {
    return parse_formula(formula,
                         [&](std::string_view word) { return scope_.has_file(word) || scope_.has_word(word); });
  }

  Term placing_errors(const Syntax& syntax) {
    try {
      // An argument may be looked at twice, which nesting would multiply.
      if (const auto known = terms_.find(&syntax); known != terms_.end()) return known->second;
      return terms_.emplace(&syntax, term_of(syntax)).first->second;
    } catch (const FormulaError&) {
      throw;
    } catch (const Error& error) {
      throw FormulaError(error.what(), syntax.kind == binary ? syntax.span : syntax.word);
    }
  }

  Term term_of(const Syntax& syntax) {
    switch (syntax.kind) {
      case number:
        return number_term(syntax.text);
      case name:
        return word_term(syntax);
      case unary: {
        const Term operand = evaluate_(syntax.parts.front());
        return syntax.text == "+" ? operand : syntax.text == "~" ? inverted(operand) : apply_op(Op::negate, operand);
      }
      case binary: {
        const Term left = evaluate_(syntax.parts.front());
        const Term right = evaluate_(syntax.parts.back());
        if (syntax.text == "@") return matrix_product(left, right);
        const Operator& row = row_named(kOperators, syntax.text, "operator");
        return row.is_swapped ? apply_op(row.op, right, left) : apply_op(row.op, left, right);
      }
      case call:
        return call_function(syntax, evaluate_);
      case attribute:
        return attribute_term(syntax);
      case subscript:
        return subscript_term(syntax);
      case list: {
        std::vector<Term> items;
        items.reserve(syntax.parts.size());
        for (const Syntax& part : syntax.parts) items.push_back(evaluate_(part));
        return stacked(items, 0);
      }
      default:
        fail("a name in quotes needs its file, as in a[{}]", printable(formula_string(syntax.text)));
    }
  }

  Term word_term(const Syntax& syntax) {
    if (const std::optional<Term> constant = named_constant(syntax.text); constant && !scope_.has_word(syntax.text))
      return *constant;
    if (is_none(syntax) || syntax.text == "...") fail("expected a tensor or a number");
    const std::string text = scope_.spell_out(syntax.text);
    spellings_[{syntax.word.first, syntax.word.end}] = text;
    try {
      return evaluate_(*spelled_out_.emplace_back(std::make_unique<Syntax>(parse(text))));
    } catch (const FormulaError& error) {
      throw FormulaError(error.what(), syntax.word);
    }
  }

  Term attribute_term(const Syntax& syntax) {
    const Term term = evaluate_(syntax.parts.front());
    const std::string& word = syntax.text;
    if (word == "T" || word == "mT") return viewed_by("." + word, term);
    if (word == "size" || word == "ndim")
      return Term::integer(word == "size" ? element_count(term.shape) : term.rank());
    if (word == "imag" && !is_complex(term.dtype())) fail("{} has no imaginary part", term.text());
    if (word == "real" || word == "imag")
      return term.holding(lazy_part(term.tensor(), word == "real" ? ComplexPart::real : ComplexPart::imaginary),
                          term.origins);
    if (word == "shape") fail("say which size, as in .shape[0]");
    if (std::ranges::count(all_formula_functions(), word, &FormulaFunction::name) > 0)
      fail("it needs brackets: .{}()", word);
    fail("{} has no {}; it has .T, .mT, .shape, .size, .real and the functions", term.text(), in_quotes(word));
  }

  Term tensors_of_file(const Syntax& file, const Syntax& key) {
    const bool as_stored = file.is(attribute, "stored");
    const Syntax& letter = as_stored ? file.parts.front() : file;
    if (letter.kind != name || !scope_.has_file(letter.text))
      throw FormulaError(letter.kind == name && letter.text.size() == 1
                             ? fmt("there is no file {}", letter.text)
                             : "a name in quotes goes after a file's letter, as in a[\"name\"]",
                         letter.span);
    Scope::Found found = scope_.find(letter.text, key.text, as_stored);
    std::vector<Term> terms;
    for (Operand& operand : found.operands) {
      Term& term = terms.emplace_back(Term::of(operand.tensor));
      if (term.shape != terms.front().shape) {
        fail("its matches cannot be stacked: {} is {}, but {} is {}", in_quotes(operands_.back().name),
             shape_text(terms.front().shape), in_quotes(operand.name), shape_text(term.shape));
      }
      for (int axis = 0; axis < term.rank(); ++axis) term.origins[axis] = {operands_.size(), axis};
      operands_.push_back(std::move(operand));
    }
    return found.is_glob ? stacked(terms, 0) : terms.front();
  }

  Term subscript_term(const Syntax& syntax) {
    const Syntax& owner = syntax.parts.front();
    const std::span<const Syntax> indices = std::span(syntax.parts).subspan(1);
    if (indices.empty()) fail("expected an index or a slice");
    if (indices.size() == 1 && indices.front().kind == string) return tensors_of_file(owner, indices.front());
    if (indices.size() == 1 && owner.is(attribute, "shape")) {
      const Shape shape = evaluate_(owner.parts.front()).shape;
      return Term::integer(shape[axis_within(shape, whole_number(indices.front(), evaluate_))]);
    }
    const Term term = evaluate_(owner);
    const auto bound = [&](const Syntax& part) {
      return is_none(part) ? "" : std::to_string(whole_number(part, evaluate_));
    };
    std::vector<std::string> texts;
    for (const Syntax& index : indices) {
      if (index.kind == list) throw FormulaError("a list is no index; write stack([x[1], x[5]])", index.span);
      texts.push_back(index.kind == slice
                          ? fmt("{}:{}:{}", bound(index.parts[0]), bound(index.parts[1]), bound(index.parts[2]))
                      : is_none(index)        ? "None"
                      : index.is(name, "...") ? "..."
                                              : bound(index));
    }
    return viewed_by(fmt("[{}]", join(texts, ", ")), term);
  }

  const Scope& scope_;
  const Evaluate evaluate_ = [this](const Syntax& syntax) { return placing_errors(syntax); };
  std::map<const Syntax*, Term> terms_;
  std::vector<std::unique_ptr<Syntax>> spelled_out_;
  std::map<std::pair<size_t, size_t>, std::string> spellings_;
  std::vector<Operand> operands_;
};

}  // namespace

std::string with_other_letters(std::string_view formula, const std::map<std::string, std::string>& letters) {
  std::map<size_t, const Syntax*, std::greater<>> places;
  const std::function<void(const Syntax&)> search = [&](const Syntax& syntax) {
    if (syntax.kind == Syntax::Kind::name && letters.contains(syntax.text)) places.emplace(syntax.word.first, &syntax);
    std::ranges::for_each(syntax.parts, search);
  };
  const Syntax whole =
      parse_formula(formula, [&](std::string_view word) { return letters.contains(std::string(word)); });
  search(whole);
  std::string text(formula);
  for (const auto& [first, syntax] : places) text.replace(first, syntax->text.size(), letters.at(syntax->text));
  return text;
}

Derived derive(std::string_view formula, const Scope& scope) {
  return about_formula(formula, [&] { return Evaluator(scope).run(formula); });
}

}  // namespace tensorloupe
