#include "core/formats/numpy/records.h"

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/numpy/header.h"

namespace tensorloupe {
namespace {

constexpr int64_t kLargestRecord = INT32_MAX;

// [('name', '<f4'), ('pair', '<i2', (2,)), ('inner', [...])]
class DescrParser {
 public:
  DescrParser(std::string_view text, RecordType& type) : rest_(text), type_(type) {}

  // Returns the size of one such record.
  int64_t record(std::vector<RecordType::Field>& fields, int depth) {
    check_nesting(depth);
    expect('[');
    int64_t offset = 0;
    for (; !accept(']'); accept(',')) {
      expect('(');
      const std::string name = field_name();
      expect(',');
      std::vector<RecordType::Field> inner;
      const bool is_nested = trimmed(rest_).starts_with('[');
      const std::string code = is_nested ? "" : quoted();
      const int64_t size = is_nested ? record(inner, depth + 1) : size_of(code);
      const Shape shape = accept(',') ? sizes() : Shape();
      expect(')');
      if (!is_nested || !shape.empty()) inner = {{"", is_nested ? "an array of records" : code, 0, shape}};
      for (RecordType::Field& field : inner) {
        field.name = field.name.empty() ? name : nested_name(name, field.name);
        field.offset += offset;
        if (!name.empty()) fields.push_back(std::move(field));  // Padding has none.
      }
      offset += element_count({element_count(shape), size});
      if (offset > kLargestRecord) fail("a record takes over {}", short_bytes(kLargestRecord));
    }
    return offset;
  }

 private:
  bool accept(char token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char token) {
    if (!accept(token)) fail("the NumPy header's 'descr' is malformed at {}", in_quotes(rest_));
  }

  std::string quoted() {
    accept('u');  // Python 2
    const char quote = trimmed(rest_).starts_with('"') ? '"' : '\'';
    expect(quote);
    const std::string text(rest_.substr(0, rest_.find(quote)));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  // It may come with a title before it.
  std::string field_name() {
    if (!accept('(')) return quoted();
    quoted();
    expect(',');
    std::string name = quoted();
    expect(')');
    return name;
  }

  Shape sizes() {
    expect('(');
    Shape shape;
    for (; !accept(')'); accept(',')) {
      const std::string_view word = rest_.substr(0, rest_.find_first_not_of("0123456789"));
      if (!parse_integer(word)) expect(')');
      shape.push_back(parse_integer(word).value_or(0));
      rest_.remove_prefix(word.size());
      accept('L');
    }
    return shape;
  }

  int64_t size_of(std::string_view code) {
    code.remove_prefix(code.find_first_of("<>|=") == 0 ? 1 : 0);
    type_.has_objects = type_.has_objects || code == "O";
    if (code == "O") return 8;
    const std::optional<int64_t> count =
        code.empty() ? std::nullopt : parse_integer(code.substr(1, code.find('[') - 1));
    if (!count || *count < 0 || *count > kLargestRecord)
      fail("the NumPy header has a field of type {}", in_quotes(code));
    return code.front() == 'U' ? 4 * *count : *count;
  }

  std::string_view rest_;
  RecordType& type_;
};

}  // namespace

RecordType::RecordType(std::string_view descr) { bytes = DescrParser(descr, *this).record(fields, 0); }

LazyTensor field_of(const LazyTensor& bytes, const RecordType::Field& field) {
  const std::string_view code = std::string_view(field.type).substr(field.type.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto type = std::ranges::find(all_dtypes(), code, &DTypeInfo::numpy_name);
  if (code.empty() || type == all_dtypes().end())
    throw UnsupportedArray(fmt("NumPy type {} is not supported", in_quotes(field.type)));
  Shape shape(bytes.layout.shape.begin(), bytes.layout.shape.end() - 1);
  shape.insert(shape.end(), field.shape.begin(), field.shape.end());
  const int64_t word = element_size(part_type(type->dtype));
  const int64_t words = element_count(field.shape) * element_size(type->dtype) / word;
  // By bytes, since a field need not be aligned.
  Layout picked = bytes.layout;
  picked.shape.back() = words;
  picked.strides.back() = word;
  picked.shape.push_back(word);
  const bool is_big_endian = field.type.starts_with('>');
  picked.strides.push_back(is_big_endian ? -1 : 1);
  picked.offset += field.offset + (is_big_endian ? word - 1 : 0);
  if (element_count(picked.shape) == 0) picked = Layout::dense(picked.shape);
  element_count(shape);
  return {lazy_dense_copy({bytes.storage, DType::u8, picked}, Order::row_major).storage, type->dtype,
          Layout::dense(shape)};
}

}  // namespace tensorloupe
