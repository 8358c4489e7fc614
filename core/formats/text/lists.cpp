#include "core/formats/text/lists.h"

#include <cmath>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/findings.h"
#include "core/formats/json/scan.h"
#include "core/formats/text/numbers.h"
#include "core/formats/text/table.h"

namespace tensorloupe {
namespace {

// Reads one list as a tensor, or finds out why it is none.
class TensorScan {
 public:
  enum class Outcome : uint8_t { tensor, faulty, tensors_of_several_shapes, container };

  explicit TensorScan(Cursor& cursor) : cursor_(cursor) {}

  Outcome run(int depth) { return scan(shape, depth); }

  Shape shape;
  NumberList numbers;
  std::string fault;

 private:
  Outcome scan(Shape& sizes, int depth) {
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

  Outcome compare(const Shape& first, const Shape& later) {
    if (!first.empty() && !later.empty() && std::max(first.size(), later.size()) > 1)
      return Outcome::tensors_of_several_shapes;
    const auto described = [](const Shape& sizes) {
      return sizes.empty() ? "a number" : "a list of " + with_commas(sizes.front());
    };
    fault = fmt("it is ragged: {} is followed by {}, before byte {}", described(first), described(later),
                with_commas(cursor_.offset()));
    return Outcome::faulty;
  }

  // Empty if all is well.
  std::optional<Outcome> take_number(int64_t& position, bool has_comma) {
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
      fail("some numbers are separated by commas and some only by spaces, before byte {}",
           with_commas(cursor_.offset()));
    last_is_real_ = !number->imaginary;
    numbers.add(*number, token);
    return std::nullopt;
  }

  Cursor& cursor_;
  std::optional<bool> uses_commas_;
  bool last_is_real_ = false;
};

// Where the list of array([…]), tensor([…]) or x = […] begins. A bare list goes the way of JSON.
std::optional<int64_t> printed_list(std::string_view start) {
  constexpr size_t kLongestPrefix = 200;
  if (!is_text(start)) return std::nullopt;
  for (size_t at = start.find('['); at < kLongestPrefix; at = start.find('[', at + 1)) {
    const std::string_view before = trimmed(start.substr(0, at));
    if ((before.ends_with('(') || before.ends_with('=')) && starts_list(start.substr(at))) return at;
  }
  return std::nullopt;
}

class ListReader {
 public:
  explicit ListReader(const SharedFile& file) : file_(file), cursor_(file, 0) { cursor_.skip_byte_order_mark(); }

  TensorFile read_json() {
    read_value("", 0);
    cursor_.expect_end();
    return finish();
  }

  // What stands round the brackets, such as dtype= and device=, does not change the values.
  TensorFile read_printout() {
    cursor_.seek(printed_list(first_bytes_of(*file_)).value_or(0));
    read_value("", 0);
    while (cursor_.bytes_left() > 0) {
      if (cursor_.take() == '[') fail("there is more than one array, or a sparse one");
    }
    return finish();
  }

 private:
  TensorFile finish() {
    if (result_.tensors.empty()) {
      if (!result_.notes.empty()) fail("no tensors here; {}", result_.notes.back());
      const auto error = result_.metadata.find("error");
      if (error != result_.metadata.end())
        fail("this is a server's error message, not tensors: {}", in_quotes(error->second));
      fail("no tensors here: the JSON has no lists of numbers");
    }
    make_names_unique(result_);
    result_.partly_read = file_->path();  // We would write another dialect.
    return std::move(result_);
  }

  void read_value(const std::string& name, int depth) {
    limits_.add_node(depth);
    name_bytes_ += std::ssize(name);
    check_header_size(name_bytes_);
    if (cursor_.accept('{')) {
      any_member(cursor_, [&](const std::string& key) {
        read_value(nested_name(name, key), depth + 1);
        return false;
      });
    } else if (cursor_.peek_token() == '[') {
      read_list(name, depth);
    } else {
      result_.metadata[name] = unquoted(cursor_.take_scalar());
      check_tensor_count(std::ssize(result_.metadata));
    }
  }

  void read_list(const std::string& name, int depth) {
    const int64_t start = cursor_.offset();
    const std::string own_name = name.empty() ? file_->path().stem().string() : name;
    TensorScan scan(cursor_);
    const TensorScan::Outcome outcome = scan.run(depth);
    if (outcome == TensorScan::Outcome::tensor) {
      if (!scan.numbers.rounding_note().empty()) result_.notes.push_back(scan.numbers.rounding_note());
      result_.tensors.push_back({own_name, scan.numbers.take(scan.shape)});
      check_tensor_count(std::ssize(result_.tensors));
      return;
    }
    scan.numbers = {};
    cursor_.seek(start);
    if (outcome == TensorScan::Outcome::faulty) {
      skip_tensor(result_, *file_, own_name, scan.fault);
      skip_value(cursor_);
      return;
    }
    if (outcome == TensorScan::Outcome::tensors_of_several_shapes)
      result_.notes.push_back(fmt("the items of {} differ in shape, so each is a tensor", in_quotes(own_name)));
    read_items(name, depth);
  }

  void read_items(const std::string& name, int depth) {
    cursor_.expect('[');
    std::vector<std::string> scalars;
    bool has_numbers = false;
    for (int64_t index = 0; !cursor_.accept(']'); ++index) {
      if (index > 0) cursor_.expect(',');
      if (cursor_.peek_token() == '[' || cursor_.peek_token() == '{') {
        read_value(nested_name(name, std::to_string(index)), depth + 1);
      } else {
        limits_.add_node(depth + 1);
        has_numbers = parse_real(unquoted(scalars.emplace_back(cursor_.take_scalar()))) || has_numbers;
      }
    }
    if (has_numbers)
      result_.notes.push_back(fmt("{} is metadata, since it has more than bare numbers", in_quotes(name)));
    if (!scalars.empty()) add_metadata_list(result_, name, std::move(scalars));
  }

  SharedFile file_;
  Cursor cursor_;
  TensorFile result_{"json"};
  TreeLimits limits_;
  int64_t name_bytes_ = 0;
};

}  // namespace

bool has_member(const SharedFile& file, const std::function<bool(std::string_view, std::string_view)>& is_wanted) {
  Cursor cursor(file, 0);
  cursor.skip_byte_order_mark();
  return cursor.accept('{') && any_member(cursor, [&](const std::string& key) {
           if (cursor.peek_token() != '[' && cursor.peek_token() != '{') return is_wanted(key, cursor.take_scalar());
           if (is_wanted(key, "")) return true;
           skip_value(cursor);
           return false;
         });
}

TensorFile read_nested_lists(const SharedFile& file) { return ListReader(file).read_json(); }

const FormatReader kPrintoutReader{[](std::string_view start) { return printed_list(start).has_value(); },
                                   [](const SharedFile& file) { return ListReader(file).read_printout(); }, true};

}  // namespace tensorloupe
