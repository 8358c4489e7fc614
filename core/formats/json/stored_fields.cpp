#include "core/formats/json/stored_fields.h"

#include "core/base/text.h"

namespace tensorloupe {

StoredElements stored_fields(const Json& entry) {
  const std::string layout = entry.contains("layout") ? string_field(entry, "layout") : "row";
  if (layout != "row" && layout != "col") fail("\"layout\" must be \"row\" or \"col\", not {}", in_quotes(layout));
  const DType dtype = parse_dtype(string_field(entry, "dtype"));
  if (is_block_type(dtype)) fail("only GGUF files hold {}", dtype_name(dtype));
  return {dtype, counts_field(entry, "shape"), layout == "col" ? Order::column_major : Order::row_major};
}

const char* layout_word(Order order) { return order == Order::row_major ? "row" : "col"; }

void check_data_size(const StoredElements& stored, int64_t bytes) {
  const int64_t needed = packed_bytes(stored.dtype, element_count(stored.shape));
  if (bytes != needed) {
    fail("{} {} takes {}, but \"data\" holds {}", info(stored.dtype).name, shape_text(stored.shape),
         counted(needed, "byte"), with_commas(bytes));
  }
}

std::vector<uint8_t> byte_list_of(const Json& object) {
  if (!object.contains("bytes") || !object["bytes"].is_array())
    fail("expected binary data or a {{\"bytes\": [...]}} object, found {}", object.type_name());
  std::vector<uint8_t> bytes;
  bytes.reserve(object["bytes"].size());
  for (const Json& value : object["bytes"]) {
    if (!value.is_number_integer() || value.get<uint64_t>() > 255) fail_as_byte(dump_json(value));
    bytes.push_back(value.get<uint8_t>());
  }
  return bytes;
}

void fail_as_byte(std::string_view text) {
  fail("\"bytes\" must hold whole numbers from 0 to 255, not {}", in_quotes(text));
}

}  // namespace tensorloupe
