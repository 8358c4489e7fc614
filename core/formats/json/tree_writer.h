#pragma once

#include <functional>
#include <memory>
#include <span>

#include "core/formats/json/tree.h"

namespace tensorloupe {

// Writes a document piece by piece, as JSON text or as MessagePack.
class TreeWriter {
 public:
  using Chunks = std::function<std::span<const std::byte>()>;  // Empty at the end.

  static std::unique_ptr<TreeWriter> text(OutputFile& out);
  static std::unique_ptr<TreeWriter> msgpack(std::function<void(std::span<const std::byte>)> write);
  virtual ~TreeWriter() = default;

  virtual bool is_text() const = 0;
  virtual void begin_object(size_t keys) = 0;
  virtual void begin_array(size_t items) = 0;
  virtual void end() = 0;
  virtual void key(const std::string& name) = 0;
  // A value without payloads, on one line.
  virtual void plain(const Json& value) = 0;
  virtual void blob(int64_t bytes, const Chunks& next_chunk) = 0;

  // A node of `source`, with its payloads.
  void copy(const Json& node, const JsonTree& source);
  // `ours` in their order, then the keys of `kept`, a node of `source`, that are not among `ours` or `dropped`.
  struct Member {
    std::string key;
    std::function<void()> write_value;
  };
  Member member(std::string name, Json value);
  void merged_object(const std::vector<Member>& ours, const Json* kept, const JsonTree* source,
                     std::span<const std::string_view> dropped = {});
};

}  // namespace tensorloupe
