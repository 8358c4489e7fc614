#pragma once

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/cursor.h"

// A pickle as inert data. Nothing is imported or called: a call is recorded as its callee's name and its arguments.
namespace tensorloupe::torch {

struct Value {
  enum class Kind : uint8_t {
    none,
    boolean,
    integer,
    real,
    text,
    bytes,
    tuple,
    list,
    dict,
    global,
    object,
    persistent
  };

  bool is_sequence() const { return kind == Kind::tuple || kind == Kind::list; }
  bool is_scalar() const { return kind < Kind::tuple || kind == Kind::global; }
  // Each fails if the value is of another kind, or has too few items.
  int64_t integer() const;
  double real() const;
  std::vector<int64_t> integers() const;
  const Value& item(size_t index) const;

  // The value for a text key, in a dict or an object that acts as one. Null if there is none.
  const Value* find(std::string_view key) const;
  // Of an object. Fails if it has none such.
  const Value& attribute(std::string_view name) const;
  // "module.name" of an object's class or function. Empty for anything else.
  std::string_view callee_name() const;
  const Value& argument(size_t index) const;
  size_t argument_count() const { return arguments == nullptr ? 0 : arguments->items.size(); }

  Kind kind = Kind::none;
  bool has_pairs = false;  // `items` are keys and values in turn.
  bool is_utf8 = false;    // Of text. Python 2's strings are also its bytes.
  uint32_t id = 0;         // Counts from 0 in each pickle.
  int64_t number = 0;      // The bits of a real. For text and bytes, the offset in the file.
  int64_t length = 0;      // Of text and bytes, of which `text` holds only the beginning.
  std::string_view text;
  std::vector<Value*> items;  // A persistent id's one item is the id.
  Value* callee = nullptr;
  Value* arguments = nullptr;
  Value* state = nullptr;
};

class Pickle {
 public:
  // Leaves the cursor after the pickle.
  Pickle(SharedFile file, Cursor& cursor);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Value& root() const { return *root_; }
  const std::deque<Value>& values() const { return values_; }
  const SharedFile& file() const { return file_; }

  // A bytes value, however the protocol spells it. Fails unless it has exactly `bytes`.
  ByteSource bytes_of(const Value& value, int64_t bytes) const;

 private:
  class Machine;

  SharedFile file_;
  std::deque<Value> values_;
  std::deque<std::string> text_pages_;
  const Value* root_ = nullptr;
};

}  // namespace tensorloupe::torch
