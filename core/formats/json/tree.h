#pragma once

#include <optional>
#include <vector>

#include "core/formats/format.h"
#include "core/formats/json/fields.h"
#include "core/formats/limits.h"

namespace tensorloupe {

// A bulky value that stays in the file until it is needed.
struct Payload {
  enum class Form : uint8_t { binary, byte_list, value_list };

  Form form;
  int64_t offset;
  int64_t end;
  int64_t count;  // Of bytes, or of comma-separated items.
};

struct Blob {
  int64_t bytes;
  ByteSource source;
  std::optional<int64_t> file_offset;
};

inline constexpr const char* kExtensionKey = "__extension__";

// A JSON or MessagePack document. Each payload stands in `root` as a binary value whose subtype is its number.
struct JsonTree {
  Json add_payload(const Payload& payload);
  const Payload* payload_at(const Json& node) const;
  // A binary value or a {"bytes": [...]} object; fails for anything else.
  Blob blob_at(const Json& node) const;

  SharedFile file;
  Json root;
  std::vector<Payload> payloads;
  bool has_extensions = false;  // Each is an object with kExtensionKey.
  std::string cut_reason;       // Why the rest of such a document is not here.
};

JsonTree read_json_tree(const SharedFile& file);
JsonTree read_msgpack_tree(const SharedFile& file);

}  // namespace tensorloupe
