#include "tensorloupe/json.h"

#include <cstring>

#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/formats/json/fields.h"
#include "core/formats/json/stored_fields.h"
#include "core/tensor/packing.h"

namespace tensorloupe::detail {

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
