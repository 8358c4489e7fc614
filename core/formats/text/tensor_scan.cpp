#include "core/formats/text/tensor_scan.h"

#include <cmath>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {

TensorScan::Outcome TensorScan::scan(Shape& sizes, int depth) {
  check_nesting(depth);
  report_progress(cursor_.offset(), cursor_.offset() + cursor_.bytes_left());
  cursor_.expect('[');
  Shape first;
  int64_t count = 0;
  for (; !cursor_.accept(']'); ++count) {
    const bool has_comma = count > 0 && cursor_.accept(',');
    if (has_comma && cursor_.accept(']')) break;
    Shape inner;
    if (cursor_.peek_token() == '{') return Outcome::container;
    if (cursor_.peek_token() == '[') {
      if (const Outcome outcome = scan(inner, depth + 1); outcome != Outcome::tensor) return outcome;
    } else if (const std::optional<Outcome> outcome = take_number(count, has_comma)) {
      return *outcome;
    }
    if (count == 0) first = inner;
    if (inner != first) return compare(first, inner);
  }
  sizes = first;
  sizes.insert(sizes.begin(), count);
  return Outcome::tensor;
}

TensorScan::Outcome TensorScan::compare(const Shape& first, const Shape& later) {
  if (!first.empty() && !later.empty() && std::max(first.size(), later.size()) > 1)
    return Outcome::tensors_of_several_shapes;
  const auto described = [](const Shape& sizes) {
    return sizes.empty() ? "a number" : "a list of " + with_commas(sizes.front());
  };
  fault = fmt("it is ragged: {} is followed by {}, before byte {}", described(first), described(later),
              with_commas(cursor_.offset()));
  return Outcome::faulty;
}

std::optional<TensorScan::Outcome> TensorScan::take_number(int64_t& position, bool has_comma) {
  const std::string_view token = cursor_.take_scalar();
  if (token == "..." || token == "…")
    fail(
        "the printout leaves values out, at \"...\"; print it whole with np.set_printoptions(threshold=sys.maxsize) "
        "or torch.set_printoptions(profile=\"full\")");
  const bool is_quoted = token.starts_with('"');
  const std::optional<TextNumber> number = parse_number(is_quoted ? token.substr(1, token.size() - 2) : token);
  if (!number && !is_quoted)
    fail("{} is not a number, before byte {}", in_quotes(token), with_commas(cursor_.offset()));
  if (!number || (is_quoted && std::isfinite(number->real))) {
    fault = fmt("it has the text {} among its numbers", in_quotes(token));
    return numbers.size() > 0 ? Outcome::faulty : Outcome::container;
  }
  // NumPy pads a complex number before its imaginary part.
  if (position > 0 && !has_comma && last_is_real_ && number->imaginary && (token[0] == '+' || token[0] == '-')) {
    numbers.set_last_imaginary(*number->imaginary);
    last_is_real_ = false;
    --position;
    return std::nullopt;
  }
  if (position > 0 && std::exchange(uses_commas_, has_comma).value_or(has_comma) != has_comma)
    fail("some numbers are separated by commas and some only by spaces, before byte {}", with_commas(cursor_.offset()));
  last_is_real_ = !number->imaginary;
  numbers.add(*number, token);
  return std::nullopt;
}

}  // namespace tensorloupe
