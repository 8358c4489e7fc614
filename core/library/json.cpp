#include "tensorloupe/json.h"

#include <cstring>

#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/formats/json/fields.h"
#include "core/formats/json/stored_fields.h"
#include "core/tensor/packing.h"

namespace tensorloupe::detail {

namespace {

Element element_from(const Json& value, DType dtype) {
  if (!is_complex(dtype)) return parse_element(dtype, value.is_string() ? value.get<std::string>() : dump_json(value));
  if (!value.is_array() || value.size() != 2)
    fail("a complex value is [real, imaginary], not {}", in_quotes(dump_json(value)));
  return Element::complex(element_from(value[0], part_type(dtype)), element_from(value[1], part_type(dtype)));
}

Tensor from_values(const Json& rows, const StoredElements& stored) {
  const Shape& shape = stored.shape;
  const auto has_length = [](const Json& list, int64_t length) {
    return list.is_array() && std::ssize(list) == length;
  };
  const bool fits = (element_count(shape) == 0 && has_length(rows, 0)) ||
                    (has_length(rows, shape[0]) &&
                     std::all_of(rows.begin(), rows.end(), [&](const Json& row) { return has_length(row, shape[1]); }));
  if (!fits) fail("\"values\" are not {} lists of {}", shape[0], shape[1]);
  Tensor host = allocate_tensor(Device::cpu, stored.dtype, shape, stored.order);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    for (int64_t column = 0; column < shape[1]; ++column)
      element_from(rows[row][column], stored.dtype)
          .store(host.storage.data() + host.layout.offset_of({row, column}) * element_size(stored.dtype));
  }
  return host;
}

}  // namespace

std::vector<uint8_t> bytes_from_json(const Json& json, int64_t element_bytes) {
  std::vector<uint8_t> bytes = json.is_binary() ? std::vector<uint8_t>(json.get_binary()) : byte_list_of(json);
  if (std::ssize(bytes) % element_bytes != 0)
    fail("{} are not a whole number of {}-byte elements", counted(std::ssize(bytes), "byte"), element_bytes);
  return bytes;
}

Json matrix_to_json(const UntypedMatrix& matrix) {
  const Tensor source = matrix.tensor();
  const Tensor host = allocate_tensor(Device::cpu, source.dtype, source.layout.shape, matrix.order());
  copy_tensor(source, host);
  const std::span<const std::byte> elements(host.storage.data(), host.storage.bytes);
  std::vector<uint8_t> bytes(packed_bytes(source.dtype, matrix.size()));
  if (const int bits = info(source.dtype).encoding.bits; bits < 8) {
    pack_bits(elements, bits, std::as_writable_bytes(std::span(bytes)));
  } else {
    std::ranges::copy(elements, reinterpret_cast<std::byte*>(bytes.data()));
  }
  return {{"dtype", dtype_name(source.dtype)},
          {"shape", source.layout.shape},
          {"layout", layout_word(matrix.order())},
          {"data", Json::binary(std::move(bytes))}};
}

Tensor matrix_from_json(const Json& json, DType dtype, const UntypedMatrix& target) {
  const bool described = json.contains("shape");
  const StoredElements stored =
      described ? stored_fields(json) : StoredElements{dtype, {target.rows(), target.columns()}, target.order()};
  if (stored.dtype != dtype || stored.shape.size() != 2)
    fail("expected a matrix of {}, not {} {}", dtype_name(dtype), dtype_name(stored.dtype), shape_text(stored.shape));
  if (described && json.contains("values")) return from_values(json["values"], stored);
  const std::vector<uint8_t> bytes = bytes_from_json(described ? field(json, "data") : json, element_size(dtype));
  check_data_size(stored, std::ssize(bytes));

  Tensor host = allocate_tensor(Device::cpu, dtype, stored.shape, stored.order);
  const std::span<std::byte> elements(host.storage.data(), host.storage.bytes);
  if (const int bits = info(dtype).encoding.bits; bits < 8) {
    unpack_bits(std::as_bytes(std::span(bytes)), bits, elements);
  } else {
    std::ranges::copy(std::as_bytes(std::span(bytes)), elements.begin());
  }
  return host;
}

}  // namespace tensorloupe::detail
