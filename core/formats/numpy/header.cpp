#include "core/formats/numpy/header.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

// The text after a key of the header, which is a Python dict.
std::string_view value_after(std::string_view header, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const std::string word = fmt("{0}{1}{0}", quote, key);
    // A field may have the same name.
    for (size_t at = 0; (at = header.find(word, at)) != std::string_view::npos; at += word.size()) {
      const std::string_view rest = trimmed(header.substr(at + word.size()));
      if (rest.starts_with(':')) return trimmed(rest.substr(1));
    }
  }
  fail("the NumPy header has no '{}'", key);
}

std::string_view enclosed(std::string_view text, char open, char close, std::string_view key) {
  const size_t end = text.find(close, 1);
  if (!text.starts_with(open) || end == std::string_view::npos) fail("the NumPy header's '{}' is malformed", key);
  return text.substr(1, end - 1);
}

Shape read_shape(std::string_view header) {
  std::string_view list = enclosed(value_after(header, "shape"), '(', ')', "shape");
  Shape shape;
  while (!(list = trimmed(list)).empty()) {
    std::string_view word = trimmed(list.substr(0, list.find(',')));
    list.remove_prefix(std::min(list.find(','), list.size() - 1) + 1);
    if (word.ends_with('L')) word.remove_suffix(1);  // Python 2
    const std::optional<int64_t> size = parse_integer(word);
    if (!size) fail("the NumPy header's shape holds {}", in_quotes(word));
    shape.push_back(*size);
  }
  return shape;
}

void read_type(std::string_view header, NpyHeader& result) {
  const std::string_view value = value_after(header, "descr");
  if (value.starts_with('[')) {
    if (result.records.emplace(value).has_objects)
      throw UnsupportedArray("it is a structured array with Python objects in it");
    return;
  }
  const std::string_view descr =
      enclosed(value, value.starts_with('"') ? '"' : '\'', value.starts_with('"') ? '"' : '\'', "descr");
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  result.stored.big_endian = descr.starts_with('>');
  const auto found = std::ranges::find(all_dtypes(), code, &DTypeInfo::numpy_name);
  if (!code.empty() && found != all_dtypes().end()) {
    result.stored.dtype = found->dtype;
  } else if (code == "f1" || code == "V2" || code == "V1") {
    // This is how ml_dtypes arrays end up.
    result.stored.dtype = code == "f1" ? DType::f8_e5m2 : code == "V2" ? DType::bf16 : DType::u8;
    result.note =
        fmt("type {} does not say what it holds; read as {}", in_quotes(descr), info(result.stored.dtype).name);
  } else if (code.starts_with('O')) {
    result.is_pickled = true;
  } else {
    throw UnsupportedArray(fmt("NumPy type {} is not supported", in_quotes(descr)));
  }
}

}  // namespace

NpyHeader read_npy_header(const ByteReader& reader, int64_t total_bytes) {
  NpyHeader result;
  const auto take = [&](int64_t length) {
    if (length > total_bytes - result.data_offset)
      fail("the file ends inside its NumPy header, after {}", counted(total_bytes, "byte"));
    std::string text(length, '\0');
    reader(std::as_writable_bytes(std::span(text)));
    result.data_offset += length;
    return text;
  };
  if (take(kNpyMagic.size()) != kNpyMagic) fail("not a NumPy array");
  const int version = static_cast<uint8_t>(take(2).front());
  if (version < 1 || version > 3) fail("NumPy format version {} is not supported", version);
  int64_t length = 0;
  int shift = 0;
  for (const char byte : take(version == 1 ? 2 : 4))
    length |= int64_t{static_cast<uint8_t>(byte)} << std::exchange(shift, shift + 8);
  if (length > 1 << 20) fail("the NumPy header claims to take {}", counted(length, "byte"));

  const std::string header = take(length);
  read_type(header, result);
  result.stored.shape = read_shape(header);
  const std::string_view fortran = value_after(header, "fortran_order");
  if (!fortran.starts_with("True") && !fortran.starts_with("False"))
    fail("the NumPy header's 'fortran_order' is malformed");
  result.stored.order = fortran.starts_with("True") ? Order::column_major : Order::row_major;

  if (result.is_compound()) return result;
  const int64_t needed = packed_bytes(result.stored.dtype, element_count(result.stored.shape));
  result.spare_bytes = total_bytes - result.data_offset - needed;
  return result;
}

std::string npy_header(const NamedTensor& named, DType dtype) {
  if (info(dtype).numpy_name.empty()) {
    fail("tensor {} is {}, which NumPy does not have; save it as f32, or to safetensors or JSON", in_quotes(named.name),
         info(dtype).name);
  }
  const Layout& layout = named.tensor.layout;
  std::string dict =
      fmt("{{'descr': '{}{}', 'fortran_order': {}, 'shape': ({}{}), }}", element_size(dtype) == 1 ? '|' : '<',
          info(dtype).numpy_name, layout.nearest_order() == Order::column_major ? "True" : "False",
          join(layout.shape, ", "), layout.rank() == 1 ? "," : "");
  constexpr size_t kPreamble = 10;
  dict.resize((kPreamble + dict.size()) / 64 * 64 + 63 - kPreamble, ' ');
  dict += '\n';
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dict.size() % 256) +
         static_cast<char>(dict.size() / 256) + dict;
}

}  // namespace tensorloupe
