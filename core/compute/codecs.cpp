#include "core/compute/codecs.h"

#include <vector>

namespace tensorloupe {

std::span<const ByteTable> byte_tables() {
  static const std::vector<ByteTable> tables = [] {
    std::vector<ByteTable> result;
    for (const DTypeInfo& type : all_dtypes()) {
      ByteTable& table = result.emplace_back();
      if (type.encoding.bits > 8) continue;
      for (size_t code = 0; code < table.size(); ++code) table[code] = static_cast<float>(decode(type.encoding, code));
    }
    return result;
  }();
  return tables;
}

}  // namespace tensorloupe
