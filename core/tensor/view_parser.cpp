#include <algorithm>
#include <optional>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/tensor/view.h"

namespace tensorloupe {
namespace {

struct Subscript {
  enum class Type : uint8_t { position, slice, ellipsis, new_axis };
  Type type = Type::position;
  std::optional<int64_t> start, stop, step;
};

// Python's rules: negative bounds count from the end, and bounds are clipped.
void apply_slice(View& view, int axis, const Subscript& slice) {
  const int64_t size = view.shape()[axis];
  const int64_t step = std::clamp<int64_t>(slice.step.value_or(1), -size - 1, size + 1);
  if (step == 0) fail("a slice's step cannot be zero");
  const int64_t least = step > 0 ? 0 : -1;
  const auto bound = [&](std::optional<int64_t> given, int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, least, size + least) : otherwise;
  };
  const int64_t start = bound(slice.start, step > 0 ? 0 : size - 1);
  const int64_t stop = bound(slice.stop, step > 0 ? size : -1);
  const int64_t distance = step > 0 ? stop - start : start - stop;
  view.slice(axis, start, distance > 0 ? divide_up(distance, std::abs(step)) : 0, step);
}

void apply_subscripts(View& view, const std::vector<Subscript>& subscripts) {
  using enum Subscript::Type;
  const auto count = [&](Subscript::Type type) { return std::ranges::count(subscripts, type, &Subscript::type); };
  if (count(ellipsis) > 1) fail("only one ... is allowed");
  const auto skipped = static_cast<int>(view.rank() - count(position) - count(slice));
  if (skipped < 0) fail("{} indices are too many for shape {}", view.rank() - skipped, shape_text(view.shape()));

  int axis = 0;
  std::vector<int> new_axes;
  for (const Subscript& subscript : subscripts) {
    switch (subscript.type) {
      case position:
        view.select(axis, subscript.start.value_or(0));
        break;
      case slice:
        apply_slice(view, axis++, subscript);
        break;
      case ellipsis:
        axis += skipped;
        break;
      case new_axis:
        new_axes.push_back(axis + static_cast<int>(new_axes.size()));
        break;
    }
  }
  if (new_axes.empty()) return;
  Shape shape = view.shape();
  for (const int place : new_axes) shape.insert(shape.begin() + place, 1);
  view.reshape(shape);
}

void apply_method(View& view, std::string_view name, const std::vector<int64_t>& arguments) {
  if (name == "reshape" || name == "view") {
    view.reshape(arguments);
    return;
  }
  std::vector<int> axes;
  for (const int64_t axis : arguments) {
    if (axis < -view.rank() || axis >= view.rank())
      fail("there is no axis {} in shape {}", axis, shape_text(view.shape()));
    axes.push_back(static_cast<int>(axis < 0 ? axis + view.rank() : axis));
  }
  // With two axes, transpose swaps them as in PyTorch; with all of them, it orders them as in NumPy.
  if (name == "transpose" && axes.empty()) {
    view.transpose();
  } else if (name == "transpose" && arguments == std::vector<int64_t>{0, 1} && view.rank() == 2) {
    fail(".transpose(0, 1) swaps the axes in PyTorch but not in NumPy; write .T");
  } else if ((name == "transpose" || name == "swapaxes") && axes.size() == 2) {
    view.swap_axes(axes[0], axes[1]);
  } else if (name == "transpose" || name == "permute") {
    view.permute(axes);
  } else if (name == "flip" && !axes.empty()) {
    for (const int axis : axes) view.flip(axis);
  } else if (name == "squeeze" && axes.empty()) {
    for (int axis = view.rank() - 1; axis >= 0; --axis) {
      if (view.shape()[axis] == 1) view.select(axis, 0);
    }
  } else if ((name == "flatten" || name == "ravel") && axes.empty()) {
    view.reshape({-1});
  } else {
    fail(
        "cannot apply .{}({}); use .T, .permute(axes), .swapaxes(a, b), .flip(axes), .reshape(sizes), .squeeze() or "
        ".flatten()",
        name, join(arguments, ", "));
  }
}

class Parser {
 public:
  explicit Parser(std::string_view expression) : rest_(expression) {}

  void apply_all(View& view) {
    while (!trimmed(rest_).empty()) {
      if (accept("[")) {
        apply_subscripts(view, subscripts());
      } else if (!accept(".")) {
        fail_expecting("[ or .");
      } else if (const std::string_view name = take("abcdefghijklmnopqrstuvwxyzT_"); name == "T") {
        view.transpose();
      } else if (name == "mT") {
        apply_method(view, "swapaxes", {-2, -1});
      } else {
        apply_method(view, name, arguments());
      }
    }
  }

 private:
  [[noreturn]] void fail_expecting(std::string_view what) const {
    fail("expected {} {}", what, trimmed(rest_).empty() ? "at the end" : "at " + in_quotes(trimmed(rest_)));
  }

  bool accept(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view take(std::string_view alphabet) {
    rest_ = trimmed(rest_);
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of(alphabet));
    rest_.remove_prefix(word.size());
    return word;
  }

  std::optional<int64_t> integer() {
    const std::string_view digits = take("+-0123456789");
    const std::optional<int64_t> number = parse_integer(digits);
    if (!number && !digits.empty()) fail("{} is not a whole number in range", in_quotes(digits));
    return number;
  }

  Subscript subscript() {
    if (accept("...")) return {Subscript::Type::ellipsis};
    if (accept("None")) return {Subscript::Type::new_axis};
    Subscript result{Subscript::Type::position, integer()};
    if (accept(":")) {
      result.type = Subscript::Type::slice;
      result.stop = integer();
      if (accept(":")) result.step = integer();
    } else if (!result.start) {
      fail_expecting("an index or a slice");
    }
    return result;
  }

  std::vector<Subscript> subscripts() {
    if (accept("()]")) return {};
    std::vector<Subscript> list{subscript()};
    while (!accept("]")) {
      if (!accept(",")) fail_expecting(", or ]");
      if (!trimmed(rest_).starts_with(']')) list.push_back(subscript());
    }
    return list;
  }

  // (1, 2), ((1, 2)) or ([1, 2]).
  std::vector<int64_t> arguments() {
    if (!accept("(")) fail_expecting("(");
    const std::string_view inner_end = accept("(") ? ")" : accept("[") ? "]" : "";
    std::vector<int64_t> list;
    while (const std::optional<int64_t> number = integer()) {
      list.push_back(*number);
      if (!accept(",")) break;
    }
    if (!accept(inner_end) || !accept(")")) fail_expecting("a whole number or )");
    return list;
  }

  std::string_view rest_;
};

}  // namespace

View parse_view(std::string_view expression, const Shape& source) {
  return in_context("view " + in_quotes(trimmed(expression)), [&] { return read_view(expression, source); });
}

View read_view(std::string_view expression, const Shape& source) {
  View view(source);
  expression = trimmed(expression);
  // People leave out the brackets of a lone subscript.
  const bool bare =
      !expression.empty() && (std::string_view("-0123456789:").find(expression.front()) != std::string_view::npos ||
                              expression.starts_with("..."));
  const std::string complete = bare ? fmt("[{}]", expression) : std::string(expression);
  Parser(complete).apply_all(view);
  return view;
}

}  // namespace tensorloupe
