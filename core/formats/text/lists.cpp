#include "core/formats/text/lists.h"

#include "core/base/text.h"
#include "core/formats/cursor.h"
#include "core/formats/findings.h"
#include "core/formats/json/scan.h"
#include "core/formats/text/frames.h"
#include "core/formats/text/table.h"
#include "core/formats/text/tensor_scan.h"

namespace tensorloupe {
namespace {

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
      add_caveat(result_, Caveat::Kind::left_out,
                 fmt("{} is metadata, since it has more than bare numbers", in_quotes(name)));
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

TensorFile read_nested_lists(const SharedFile& file) {
  try {
    return ListReader(file).read_json();
  } catch (const Error&) {
    if (std::optional<TensorFile> frame = read_frame(file)) return std::move(*frame);
    throw;
  }
}

const FormatReader kPrintoutReader{[](std::string_view start) { return printed_list(start).has_value(); },
                                   [](const SharedFile& file) { return ListReader(file).read_printout(); }, true};

}  // namespace tensorloupe
