#include "core/formats/json/values.h"

#include <algorithm>
#include <mutex>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/formats/cursor.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

// How many lists end before, and so begin at, the element at this row-major position.
int lists_beginning_at(int64_t position, const Shape& shape) {
  int lists = 0;
  for (auto size = shape.rbegin(); size != shape.rend() && position % *size == 0; ++size, ++lists) position /= *size;
  return lists;
}

// By JSON's grammar, given that the text is a number by C's.
bool is_json_number(std::string_view text) {
  const auto digit_at = [&](size_t i) { return i < text.size() && text[i] >= '0' && text[i] <= '9'; };
  const size_t first = text.starts_with('-') ? 1 : 0;
  const size_t point = text.find('.');
  return digit_at(first) && !text.starts_with("0x") && (text[first] != '0' || !digit_at(first + 1)) &&
         (point == std::string_view::npos || digit_at(point + 1));
}

class ValueListReader {
 public:
  ValueListReader(SharedFile file, int64_t offset, DType dtype, Shape shape)
      : cursor_(std::move(file), offset), dtype_(dtype), shape_(std::move(shape)), count_(element_count(shape_)) {}

  void operator()(std::span<std::byte> out) {
    try {
      read(out);
    } catch (const Error& error) {
      const std::string place =
          count_ == 0 || position_ == count_ ? "the end" : fmt("[{}]", join(unravel(position_, shape_), ", "));
      fail("\"values\" of shape {}, at {}: {}", shape_text(shape_), place, error.what());
    }
  }

 private:
  void read(std::span<std::byte> out) {
    if (count_ == 0) return;
    const int size = element_size(dtype_);
    for (size_t at = 0; at < out.size(); at += size, ++position_) {
      const int lists = lists_beginning_at(position_, shape_);
      if (position_ > 0) {
        repeat(']', lists);
        cursor_.expect(',');
      }
      repeat('[', lists);
      element().store(&out[at]);
    }
    if (position_ == count_) repeat(']', static_cast<int>(shape_.size()));
  }

  void repeat(char token, int times) {
    for (int i = 0; i < times; ++i) cursor_.expect(token);
  }

  Element element() {
    if (!is_complex(dtype_)) return scalar(dtype_);
    cursor_.expect('[');
    const Element real = scalar(part_type(dtype_));
    cursor_.expect(',');
    const Element imaginary = scalar(part_type(dtype_));
    cursor_.expect(']');
    return Element::complex(real, imaginary);
  }

  Element scalar(DType dtype) {
    const std::string_view text = cursor_.take_scalar();
    if (text.starts_with('"')) return parse_element(dtype, text.substr(1, text.size() - 2));
    if (!is_json_number(text) && text != "true" && text != "false")
      fail(R"({} is not JSON; write NaN and infinity as "nan" and "inf")", in_quotes(text));
    return parse_element(dtype, text);
  }

  Cursor cursor_;
  DType dtype_;
  Shape shape_;
  int64_t count_;
  int64_t position_ = 0;
};

std::string json_text(Element element) {
  if (is_complex(element.dtype))
    return "[" + json_text(element.real_part()) + ", " + json_text(element.imaginary_part()) + "]";
  std::string text = to_text(element);
  if (text == "true" || text == "false") return text;
  if (!is_json_number(text)) return '"' + text + '"';
  // Readers take "-0" for the integer 0, and a long run of digits for an integer that overflows.
  if (info(element.dtype).encoding.kind == Kind::floating && text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return text;
}

// Finding the shortest text of a narrow float is a search, so large tensors look theirs up.
std::span<const std::string> text_table(DType dtype, int64_t count) {
  const int bits = info(dtype).encoding.bits;
  if (bits > 16 || count < (int64_t{1} << bits) / 16) return {};
  static std::mutex mutex;
  static std::map<DType, std::vector<std::string>> tables;
  const std::scoped_lock lock(mutex);
  std::vector<std::string>& table = tables[dtype];
  while (table.size() < size_t{1} << bits) table.push_back(json_text({dtype, table.size()}));
  return table;
}

// What stands before an element that begins `lists` lists.
std::string separator(int lists, int rank, int indent) {
  if (lists == 0) return ", ";
  return std::string(lists, ']') + ",\n" + std::string(indent + rank - lists, ' ') + std::string(lists, '[');
}

}  // namespace

ByteSource value_list(SharedFile file, int64_t offset, DType dtype, Shape shape) {
  return [file = std::move(file), offset, dtype, shape = std::move(shape)] {
    return ByteReader(ValueListReader(file, offset, dtype, shape));
  };
}

void write_value_list(OutputFile& out, ElementStream& stream, DType dtype, const Shape& shape, int indent) {
  const int64_t count = element_count(shape);
  if (count == 0) {
    out.write("[]");
    return;
  }
  const int size = element_size(dtype);
  const auto rank = static_cast<int>(shape.size());
  const std::span<const std::string> table = text_table(dtype, count);
  constexpr int64_t kPiece = 1 << 14;

  out.write(std::string(rank, '['));
  int64_t done = 0;
  for (auto chunk = stream.next(); !chunk.empty(); chunk = stream.next()) {
    const int64_t length = std::ssize(chunk) / size;
    std::vector<std::string> pieces(length / kPiece + 1);
    const ProgressScope scope(done, length, count);
    cpu::parallel_for(length, kPiece, [&](int64_t first, int64_t end) {
      std::string text;
      for (int64_t i = first; i < end; ++i) {
        if (done + i > 0) text += separator(lists_beginning_at(done + i, shape), rank, indent);
        const Element element = Element::load(dtype, &chunk[i * size]);
        text += table.empty() ? json_text(element) : table[element.bits];
      }
      pieces[first / kPiece] = std::move(text);
    });
    for (const std::string& piece : pieces) out.write(piece);
    done += length;
  }
  out.write(std::string(rank, ']'));
}

}  // namespace tensorloupe
