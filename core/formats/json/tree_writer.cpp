#include "core/formats/json/tree_writer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/formats/json/byte_lists.h"

namespace tensorloupe {
namespace {

class TextWriter final : public TreeWriter {
 public:
  explicit TextWriter(OutputFile& out) : out_(out) {}

  bool is_text() const override { return true; }
  void begin_object(size_t /*keys*/) override { open("{", '}'); }
  void begin_array(size_t /*items*/) override { open("[", ']'); }

  void end() override {
    const Level level = levels_.back();
    levels_.pop_back();
    if (level.has_items) new_line();
    out_.write(std::string(1, level.closer) + (levels_.empty() ? "\n" : ""));
  }

  void key(const std::string& name) override {
    next_item();
    out_.write(dump_json(name) + ": ");
  }

  void plain(const Json& value) override {
    begin_value();
    out_.write(dump_json(value));
  }

  void blob(int64_t /*bytes*/, const Chunks& next_chunk) override {
    begin_value();
    out_.write(R"({"bytes":[)");
    // One chunk is spelled out while the one before is written.
    std::array<std::string, 2> buffers;
    std::string_view pending;
    size_t skipped_comma = 1;
    size_t turn = 0;
    for (auto chunk = next_chunk(); !chunk.empty(); chunk = next_chunk()) {
      std::string_view text;
      cpu::parallel_for(2, 1, [&](int64_t task, int64_t) {
        if (task == 0) out_.write(pending);
        if (task == 1) text = byte_list_text(chunk, buffers[turn % 2]);
      });
      ++turn;
      pending = text.substr(std::exchange(skipped_comma, 0));
    }
    out_.write(pending);
    out_.write(R"(],"subtype":null})");
  }

 private:
  struct Level {
    char closer;
    bool has_items = false;
  };

  void new_line() { out_.write("\n" + std::string(2 * levels_.size(), ' ')); }

  void next_item() {
    if (std::exchange(levels_.back().has_items, true)) out_.write(",");
    new_line();
  }

  void begin_value() {
    if (!levels_.empty() && levels_.back().closer == ']') next_item();
  }

  void open(std::string_view opener, char closer) {
    begin_value();
    out_.write(opener);
    levels_.push_back({closer});
  }

  OutputFile& out_;
  std::vector<Level> levels_;
};

class MsgpackWriter final : public TreeWriter {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;
  explicit MsgpackWriter(Sink write) : write_(std::move(write)) {}

  bool is_text() const override { return false; }
  void begin_object(size_t keys) override { keys < 16 ? tagged(0x80 + keys, 0, 0) : tagged(0xDF, keys, 4); }
  void begin_array(size_t items) override { items < 16 ? tagged(0x90 + items, 0, 0) : tagged(0xDD, items, 4); }
  void end() override {}
  void key(const std::string& name) override { plain(name); }
  void plain(const Json& value) override { write_(std::as_bytes(std::span<const uint8_t>(Json::to_msgpack(value)))); }

  void blob(int64_t bytes, const Chunks& next_chunk) override {
    if (bytes > 0xFFFFFFFF)
      fail("MessagePack holds at most 4 GiB in one value, not {}; save to safetensors", short_bytes(bytes));
    const int width = bytes > 0xFFFF ? 2 : bytes > 0xFF ? 1 : 0;
    tagged(0xC4 + width, bytes, 1 << width);
    for (auto chunk = next_chunk(); !chunk.empty(); chunk = next_chunk()) write_(chunk);
  }

 private:
  void tagged(size_t tag, uint64_t number, int number_bytes) {
    std::string bytes(1, static_cast<char>(tag));
    while (number_bytes-- > 0) bytes += static_cast<char>(number >> (8 * number_bytes));
    write_(std::as_bytes(std::span(bytes)));
  }

  Sink write_;
};

bool has_payload(const Json& node) {
  return node.is_binary() || (node.is_structured() && std::any_of(node.begin(), node.end(), has_payload));
}

}  // namespace

std::unique_ptr<TreeWriter> TreeWriter::text(OutputFile& out) { return std::make_unique<TextWriter>(out); }
std::unique_ptr<TreeWriter> TreeWriter::msgpack(MsgpackWriter::Sink write) {
  return std::make_unique<MsgpackWriter>(std::move(write));
}

void TreeWriter::copy(const Json& node, const JsonTree& source) {
  const Payload* payload = source.payload_at(node);
  if (!has_payload(node)) {
    plain(node);
  } else if (node.is_object()) {
    merged_object({}, &node, &source);
  } else if (payload == nullptr) {
    begin_array(node.size());
    for (const Json& item : node) copy(item, source);
    end();
  } else if (payload->form == Payload::Form::value_list) {
    plain(parse_json(source.file->read_text(payload->offset, payload->end - payload->offset)));
  } else {
    const Blob data = source.blob_at(node);
    const ByteReader reader = data.source();
    std::vector<std::byte> chunk;
    int64_t left = data.bytes;
    blob(data.bytes, [&] {
      chunk.resize(std::min<int64_t>(left, 1 << 20));
      reader(chunk);
      left -= std::ssize(chunk);
      return std::span<const std::byte>(chunk);
    });
  }
}

TreeWriter::Member TreeWriter::member(std::string name, Json value) {
  return {std::move(name), [this, value = std::move(value)] { plain(value); }};
}

void TreeWriter::merged_object(const std::vector<Member>& ours, const Json* kept, const JsonTree* source,
                               std::span<const std::string_view> dropped) {
  std::vector<Member> members = ours;
  if (kept != nullptr) {
    for (auto item = kept->begin(); item != kept->end(); ++item) {
      if (std::ranges::count(ours, item.key(), &Member::key) + std::ranges::count(dropped, item.key()) > 0) continue;
      members.push_back({item.key(), [this, item, source] { copy(*item, *source); }});
    }
  }
  begin_object(members.size());
  for (const Member& entry : members) {
    key(entry.key);
    entry.write_value();
  }
  end();
}

}  // namespace tensorloupe
