#include "core/formats/torch/pickle.h"

#include <array>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe::torch {

using Kind = Value::Kind;

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, Cursor& cursor) : pickle_(pickle), cursor_(cursor) {}

  const Value* run() {
    for (int64_t steps = 0;; ++steps) {
      if (steps % 4096 == 0) report_progress(cursor_.offset(), pickle_.file_->size());
      if (steps > kMostSteps) fail("the pickle has more than {} instructions", with_commas(kMostSteps));
      const auto opcode = cursor_.take_number<uint8_t>();
      if (opcode == '.') return pop();
      if (!push_scalar(opcode) && !push_text(opcode) && !build_container(opcode) && !build_object(opcode) &&
          !steer(opcode))
        fail("the pickle has the unknown instruction 0x{:02x} at byte {}", opcode, with_commas(cursor_.offset() - 1));
    }
  }

 private:
  static constexpr int64_t kMostSteps = 5 * kMostValues;
  // Longer text is the data of an array, and stays in the file.
  static constexpr int64_t kLongestKept = 4096;

  Value* make(Kind kind) {
    if (std::ssize(pickle_.values_) >= kMostPickled)
      fail("the pickle has more than {} values", with_commas(kMostPickled));
    const auto id = static_cast<uint32_t>(pickle_.values_.size());
    return &pickle_.values_.emplace_back(Value{.kind = kind, .has_pairs = kind == Kind::dict, .id = id});
  }

  bool push(Value* value) {
    if (std::ssize(stack_) >= kMostPickled) fail("the pickle has more than {} values", with_commas(kMostPickled));
    stack_.push_back(value);
    return true;
  }

  Value*& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back()))
      fail("the pickle uses a value that it has not given, before byte {}", with_commas(cursor_.offset()));
    return stack_.back();
  }

  Value* pop() {
    Value* value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<Value*> pop(size_t count) {
    std::vector<Value*> values(count);
    while (count > 0) values[--count] = pop();
    return values;
  }

  std::vector<Value*> pop_marked() {
    if (marks_.empty())
      fail("the pickle ends a list that it has not begun, before byte {}", with_commas(cursor_.offset()));
    std::vector<Value*> values = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  // The commonest values are made once, since nothing can change them.
  bool push_number(Kind kind, int64_t number) {
    Value* fresh = nullptr;
    Value*& value = kind <= Kind::integer && number >= 0 && number < kShared
                        ? shared_[static_cast<int>(kind) * kShared + number]
                        : fresh;
    if (value == nullptr) (value = make(kind))->number = number;
    return push(value);
  }

  std::string_view keep(std::string_view text) {
    constexpr size_t kPage = 1 << 16;
    std::deque<std::string>& pages = pickle_.text_pages_;
    if (pages.empty() || pages.back().size() + text.size() > pages.back().capacity()) {
      check_header_size(static_cast<int64_t>(pages.size() * kPage));
      pages.emplace_back().reserve(kPage);
    }
    const size_t start = pages.back().size();
    return std::string_view(pages.back().append(text)).substr(start);
  }

  bool push_words(Kind kind, std::string_view text) {
    Value* value = make(kind);
    value->text = keep(text);
    return push(value);
  }

  template <class Length>
  bool push_counted(Kind kind, bool is_utf8) {
    Value* value = make(kind);
    value->is_utf8 = is_utf8;
    value->length = cursor_.checked_count(cursor_.take_number<Length>(), 1, "the length of a pickled string");
    value->number = cursor_.offset();
    const int64_t kept =
        std::min(value->length, kind == Kind::text && value->length <= kLongestKept ? kLongestKept : 64);
    value->text = keep(cursor_.take(kept));
    cursor_.skip(value->length - kept);
    return push(value);
  }

  std::string take_line() {
    std::string line;
    for (char c = 0; (c = cursor_.take()) != '\n'; line += c) {
      if (std::ssize(line) > kLongestKept) fail("the pickle has a line of more than {}", counted(kLongestKept, "byte"));
    }
    return line;
  }

  bool push_decimal(std::string text) {
    if (text == "00" || text == "01") return push_number(Kind::boolean, text == "01" ? 1 : 0);
    if (text.ends_with('L')) text.pop_back();
    const std::optional<int64_t> number = parse_integer(text);
    return number ? push_number(Kind::integer, *number) : push_words(Kind::text, text);
  }

  // One that is too large becomes its hexadecimal text.
  bool push_long(uint64_t length) {
    if (length > kLongestKept) fail("the pickle has an integer of {} bytes", length);
    const std::string bytes = cursor_.take(static_cast<int64_t>(length));
    uint64_t bits = !bytes.empty() && static_cast<uint8_t>(bytes.back()) >= 0x80 ? ~uint64_t{0} : 0;
    std::string digits = "0x";
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte) {
      bits = (bits << 8) | static_cast<uint8_t>(*byte);
      if (length > sizeof bits) digits += fmt("{:02x}", static_cast<uint8_t>(*byte));
    }
    return length > sizeof bits ? push_words(Kind::text, digits)
                                : push_number(Kind::integer, static_cast<int64_t>(bits));
  }

  bool push_scalar(uint8_t opcode) {
    switch (opcode) {
      case 'N':
        return push_number(Kind::none, 0);
      case 0x88:
      case 0x89:
        return push_number(Kind::boolean, opcode == 0x88 ? 1 : 0);
      case 'K':
        return push_number(Kind::integer, cursor_.take_number<uint8_t>());
      case 'M':
        return push_number(Kind::integer, cursor_.take_number<uint16_t>());
      case 'J':
        return push_number(Kind::integer, cursor_.take_number<int32_t>());
      case 0x8A:
        return push_long(cursor_.take_number<uint8_t>());
      case 0x8B:
        return push_long(cursor_.take_number<uint32_t>());
      case 'I':
      case 'L':
        return push_decimal(take_line());
      case 'G':
        return push_number(Kind::real, cursor_.take_number<int64_t>(std::endian::big));
      default:
        return false;
    }
  }

  bool push_text(uint8_t opcode) {
    switch (opcode) {
      case 0x8C:
        return push_counted<uint8_t>(Kind::text, true);
      case 'X':
        return push_counted<uint32_t>(Kind::text, true);
      case 0x8D:
        return push_counted<uint64_t>(Kind::text, true);
      case 'U':
        return push_counted<uint8_t>(Kind::text, false);
      case 'T':
        return push_counted<uint32_t>(Kind::text, false);
      case 'C':
        return push_counted<uint8_t>(Kind::bytes, false);
      case 'B':
        return push_counted<uint32_t>(Kind::bytes, false);
      case 0x8E:
      case 0x96:
        return push_counted<uint64_t>(Kind::bytes, false);
      default:
        return false;
    }
  }

  bool push_container(Kind kind, std::vector<Value*> items) {
    Value* container = make(kind);
    container->items = std::move(items);
    if (kind == Kind::dict && container->items.size() % 2 != 0) fail("the pickle has a key without a value");
    return push(container);
  }

  bool add_to_top(const std::vector<Value*>& items, bool are_pairs) {
    Value& target = *top();
    if (target.kind == Kind::object && target.items.empty()) target.has_pairs = are_pairs;
    const bool can_grow = target.kind == Kind::list || target.kind == Kind::dict || target.kind == Kind::object;
    if (!can_grow || target.has_pairs != are_pairs || (are_pairs && items.size() % 2 != 0))
      fail("the pickle adds to something that cannot take it, before byte {}", with_commas(cursor_.offset()));
    target.items.insert(target.items.end(), items.begin(), items.end());
    return true;
  }

  // Sets are lists here.
  bool build_container(uint8_t opcode) {
    switch (opcode) {
      case ')':
        if (empty_tuple_ == nullptr) empty_tuple_ = make(Kind::tuple);
        return push(empty_tuple_);
      case 0x85:
      case 0x86:
      case 0x87:
        return push_container(Kind::tuple, pop(opcode - 0x84));
      case 't':
      case 0x91:
        return push_container(Kind::tuple, pop_marked());
      case ']':
      case 0x8F:
        return push_container(Kind::list, {});
      case 'l':
        return push_container(Kind::list, pop_marked());
      case '}':
        return push_container(Kind::dict, {});
      case 'd':
        return push_container(Kind::dict, pop_marked());
      case 'a':
        return add_to_top(pop(1), false);
      case 'e':
      case 0x90:
        return add_to_top(pop_marked(), false);
      case 's':
        return add_to_top(pop(2), true);
      case 'u':
        return add_to_top(pop_marked(), true);
      default:
        return false;
    }
  }

  bool push_global() {
    const std::string module = take_line();
    return push_words(Kind::global, module + "." + take_line());
  }

  // From a callee and its arguments on the stack.
  bool push_call() {
    Value* object = make(Kind::object);
    object->arguments = pop();
    object->callee = pop();
    if (object->arguments->kind != Kind::tuple) fail("the pickle gives arguments that are not a tuple");
    // The legacy format saves a module's class together with its source code.
    if (const Value& callee = *object->callee; callee.kind == Kind::persistent && callee.item(0).items.size() > 1)
      object->callee = callee.item(0).items[1];
    return push(object);
  }

  bool build_object(uint8_t opcode) {
    switch (opcode) {
      case 'c':
        return push_global();
      case 0x93: {
        const std::vector<Value*> names = pop(2);
        return push_words(Kind::global, fmt("{}.{}", names[0]->text.substr(0, 256), names[1]->text.substr(0, 256)));
      }
      case 0x92:
        pop();  // Keyword arguments.
        return push_call();
      case 'R':
      case 0x81:
        return push_call();
      case 'i':
      case 'o': {
        std::vector<Value*> items = pop_marked();
        if (opcode == 'i') push_global();
        if (opcode == 'o' && !items.empty() && push(items.front())) items.erase(items.begin());
        return push_container(Kind::tuple, std::move(items)) && push_call();
      }
      case 'b': {
        Value* state = pop();
        if (top()->kind == Kind::object) top()->state = state;
        return true;
      }
      case 'Q':
        return push_container(Kind::persistent, pop(1));
      default:
        return false;
    }
  }

  bool remember(size_t index) {
    // Writers count upwards, so a leap would only make us allocate.
    if (index > memo_.size() + 1024 || index > 2 * kMostPickled)
      fail("the pickle remembers a value as number {}", index);
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
    return true;
  }

  bool recall(size_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr)
      fail("the pickle recalls value {}, which it has not given", index);
    return push(memo_[index]);
  }

  bool steer(uint8_t opcode) {
    switch (opcode) {
      case 0x80:
        if (const int protocol = cursor_.take_number<uint8_t>(); protocol > 5)
          fail("pickle protocol {} is not supported", protocol);
        return true;
      case 0x95:
        cursor_.skip(8);  // The length of a frame.
        return true;
      case '(':
        if (std::ssize(marks_) >= kMostPickled) fail("the pickle is nested too deep");
        marks_.push_back(stack_.size());
        return true;
      case '0':
        pop();
        return true;
      case '1':
        pop_marked();
        return true;
      case '2':
        return push(top());
      case 'p':
        fail("pickle protocol 0 is not supported; load the file and save it again");
      case 'q':
        return remember(cursor_.take_number<uint8_t>());
      case 'r':
        return remember(cursor_.take_number<uint32_t>());
      case 0x94:
        return remember(memo_.size());
      case 'h':
        return recall(cursor_.take_number<uint8_t>());
      case 'j':
        return recall(cursor_.take_number<uint32_t>());
      default:
        return false;
    }
  }

  static constexpr int64_t kShared = 256;

  Pickle& pickle_;
  Cursor& cursor_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::vector<Value*> memo_;
  std::array<Value*, 3 * kShared> shared_{};
  Value* empty_tuple_ = nullptr;
};

Pickle::Pickle(SharedFile file, Cursor& cursor) : file_(std::move(file)) { root_ = Machine(*this, cursor).run(); }

}  // namespace tensorloupe::torch
