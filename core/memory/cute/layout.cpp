#include "core/memory/cute/layout.h"

#include <array>
#include <bit>
#include <cctype>
#include <ranges>

#include "core/base/names.h"
#include "core/derive/expression_parser.h"

namespace tensorloupe {
namespace {

using Mode = CuteLayout::Mode;

class CuteParser final : ExpressionParser {
 public:
  explicit CuteParser(std::string_view text) : ExpressionParser(text, {}) {}

  CuteLayout whole() {
    CuteLayout layout;
    skip_label();
    while (has_composition_ahead()) prefix(layout);
    accept("decltype(");
    accept("cute::");
    const bool is_composed = accept("composition(");
    if (is_composed) {
      if (!accept_swizzle(layout)) refuse("only a swizzle is composed here, as in composition(Swizzle<3,3,3>{}, …)");
      expect_one_of(",");
    }
    accept("cute::");
    const bool is_type = accept("Layout") || accept("make_layout");
    if (is_type) expect_one_of("<(");
    const Syntax shape = prefixed();
    const bool has_more = accept(":") || (is_type && accept(","));
    const bool is_row_major = has_more && (accept("LayoutRight") || accept("GenRowMajor"));
    const bool has_order = is_row_major || (has_more && (accept("LayoutLeft") || accept("GenColMajor")));
    const std::optional<Syntax> stride = has_more && !has_order ? std::optional(prefixed()) : std::nullopt;
    accept("{}");
    if (is_type) expect_one_of(">)");
    accept("{}");
    while (is_composed && accept(")")) continue;
    accept(";");
    // A tensor's values follow a colon.
    if (!rest().empty() && !(stride && rest().starts_with(':')))
      refuse(stride ? "expected the end" : "expected a colon, and the strides");
    int64_t compact = 1;
    layout.modes = mode_of(shape, stride ? &*stride : nullptr, compact);
    if (is_row_major) make_row_major(layout.modes, 1);
    return layout;
  }

 private:
  // As in `using ALayout =`, or the `LayoutA_TV:` of a printed atom.
  void skip_label() {
    const std::string_view word = word_ahead();
    if (const size_t sign = rest().find('='); sign < rest().find_first_of(":(<")) {
      take(sign + 1);
    } else if (!word.empty() && std::isalpha(static_cast<unsigned char>(word.front())) != 0 &&
               rest().substr(word.size()).starts_with(": ")) {
      take(word.size() + 1);
    }
  }

  static void make_row_major(Mode& mode, int64_t stride) {
    if (mode.parts.empty()) mode.stride = stride;
    for (Mode& part : mode.parts | std::views::reverse) {
      make_row_major(part, stride);
      stride *= part.size;
    }
  }

  // An o that is no part of a word.
  bool has_composition_ahead() {
    const std::string_view text = rest();
    const auto is_letter = [&](size_t at) { return std::isalpha(static_cast<unsigned char>(text[at])) != 0; };
    for (size_t at = text.find('o', 1); at != std::string_view::npos; at = text.find('o', at + 1)) {
      if (!is_letter(at - 1)) return true;
    }
    return false;
  }

  void expect_one_of(std::string_view signs) {
    if (rest().find_first_of(signs) != 0) refuse(fmt("expected {}", signs.front()));
    take(1);
  }

  int64_t integer() {
    if (rest().starts_with('?')) refuse("this was not known when it was printed; put in its number");
    const bool is_wrapped = accept("Int<") || accept("C<");
    accept("_");
    const size_t first = (rest(), at_);
    accept("-");
    take(std::min(rest().find_first_not_of("0123456789"), rest().size()));
    const std::optional<int64_t> value = parse_integer(text_.substr(first, at_ - first));
    if (!value) refuse("expected a whole number or a bracket, as in (8,(2,4)):(1,(32,8))");
    if (std::abs(*value / 2) > int64_t{1} << 35) throw FormulaError("this is too large", {first, at_});
    if (is_wrapped) expect_one_of(">");
    accept("{}");
    return *value;
  }

  // A number, or a list of these.
  Syntax prefixed() override {
    const size_t first = (rest(), at_);
    accept("cute::");
    const bool is_type = accept("Shape") || accept("Stride") || accept("tuple");
    if (!is_type && !accept("make_shape") && !accept("make_stride") && !rest().starts_with('(')) {
      const std::string value = std::to_string(integer());
      return node(number, value, {first, end_}, first);
    }
    expect_one_of(is_type ? "<" : "(");
    const TextSpan opening{end_ - 1, end_};
    std::vector<Syntax> parts;
    items(is_type ? ">" : ")", opening, parts, [this] { return expression(0); });
    if (parts.empty()) throw FormulaError("these brackets are empty", {first, end_});
    accept("{}");
    return node(list, "", {first, end_}, first, std::move(parts));
  }

  bool accept_swizzle(CuteLayout& layout) {
    const size_t first = at_;
    accept("cute::");
    if (layout.swizzle || !(accept("Swizzle") || accept("Sw") || accept("SW") || accept("S"))) return false;
    accept("<");
    std::array<int64_t, 3> numbers{};
    for (int64_t& each : numbers) {
      each = integer();
      if (!accept(",")) accept(">");
    }
    layout.swizzle = marked(first, [&] { return Swizzle::of(numbers[0], numbers[1], numbers[2]); });
    accept("{}");
    return true;
  }

  // Sw<3,3,3>, an offset or a pointer, and the o after it.
  void prefix(CuteLayout& layout) {
    const size_t first = at_;
    accept_swizzle(layout);
    if (word_ahead().ends_with("ptr")) {
      pointer(layout, first);
    } else if (at_ == first) {
      layout.offset = integer();
    }
    if (!accept("o")) refuse("expected o, as in Sw<3,3,3> o _0 o (8,64):(64,1)");
  }

  // Before a pointer, a swizzle counts bytes.
  void pointer(CuteLayout& layout, size_t first) {
    take(word_ahead().size());
    expect_one_of("[");
    const int64_t bits = integer();
    if (!accept("b]") || bits < 4 || bits > 128 || !std::has_single_bit(static_cast<uint64_t>(bits)))
      refuse("expected an element's bits, as in smem_ptr[16b]");
    if (rest().starts_with('(')) take(std::min(rest().find(')'), rest().size() - 1) + 1);
    layout.element_bits = static_cast<int>(bits);
    if (const std::optional<Swizzle> old = layout.swizzle; old && old->bits > 0) {
      const int base = old->base + 3 - std::countr_zero(static_cast<uint64_t>(bits));
      if (base < 0) throw FormulaError("this swizzle would split the elements", {first, end_});
      layout.swizzle->base = base;
    }
  }

  Swizzle marked(size_t first, const std::function<Swizzle()>& make) const {
    try {
      return make();
    } catch (const Error& error) {
      throw FormulaError(error.what(), {first, end_});
    }
  }

  // `count` is the product of the sizes so far, which is the stride where none is given.
  static Mode mode_of(const Syntax& shape, const Syntax* stride, int64_t& count) {
    if (stride != nullptr && stride->parts.size() != shape.parts.size())
      throw FormulaError("the strides must be nested like the shape", stride->span);
    Mode mode;
    if (shape.parts.empty()) {
      mode = {*parse_integer(shape.text), stride != nullptr ? *parse_integer(stride->text) : count};
      if (mode.size < 1) throw FormulaError("a size is 1 or more", shape.span);
      count *= mode.size;
      if (count > CuteLayout::kMostElements)
        throw FormulaError(fmt("a layout has {} at most", counted(CuteLayout::kMostElements, "element")), shape.span);
    }
    for (size_t i = 0; i < shape.parts.size(); ++i) {
      mode.parts.push_back(mode_of(shape.parts[i], stride != nullptr ? &stride->parts[i] : nullptr, count));
      mode.size *= mode.parts.back().size;
    }
    return mode;
  }
};

std::string nested_text(const Mode& mode, int64_t Mode::* number) {
  std::vector<std::string> parts;
  parts.reserve(mode.parts.size());
  for (const Mode& part : mode.parts) parts.push_back(nested_text(part, number));
  return parts.empty() ? std::to_string(mode.*number) : fmt("({})", join(parts, ","));
}

}  // namespace

int64_t Mode::offset_of(int64_t index) const {
  int64_t offset = index * stride;
  for (const Mode& part : parts) {
    offset += part.offset_of(index % part.size);
    index /= part.size;
  }
  return offset;
}

std::string Mode::coordinate_of(int64_t index) const {
  if (parts.empty()) return std::to_string(index);
  std::vector<std::string> texts;
  for (const Mode& part : parts) {
    texts.push_back(part.coordinate_of(index % part.size));
    index /= part.size;
  }
  return fmt("({})", join(texts, ","));
}

CuteLayout CuteLayout::parse(std::string_view text) {
  return about_formula(text, [&] { return CuteParser(text).whole(); });
}

std::string CuteLayout::text() const {
  const std::string plain = fmt("{}:{}", nested_text(modes, &Mode::size), nested_text(modes, &Mode::stride));
  if (swizzle) return fmt("Sw<{},{},{}> o {} o {}", swizzle->bits, swizzle->base, swizzle->shift, offset, plain);
  return offset != 0 ? fmt("{} o {}", offset, plain) : plain;
}

}  // namespace tensorloupe
