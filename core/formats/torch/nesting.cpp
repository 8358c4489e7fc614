#include "core/formats/torch/nesting.h"

#include "core/base/names.h"
#include "core/formats/findings.h"
#include "core/formats/torch/contents.h"
#include "core/formats/torch/dtensor.h"
#include "core/formats/torch/numpy_values.h"
#include "core/formats/torch/rebuild.h"
#include "core/tensor/casting.h"

namespace tensorloupe::torch {
namespace {

bool is_dict(const Value& value) {
  return value.kind == Value::Kind::dict ||
         (value.callee_name() == "collections.OrderedDict" && value.argument_count() == 0) ||
         value.callee_name() == "collections.defaultdict";
}

// A type such as torch.float32. Nothing that could be called is ever written.
bool is_type_name(std::string_view name) {
  return name.starts_with("torch.") && std::ranges::count(all_dtypes(), name.substr(6), &DTypeInfo::long_name) > 0;
}

class Nester {
 public:
  Nester(const TensorFile& file, const PickleTensor& write_tensor) : file_(file), write_tensor_(write_tensor) {}

  NestedPickle run() && {
    for (const NamedTensor& named : file_.tensors) {
      if (!named.decoding) unplaced_.emplace(named.name, &named);
    }
    const bool is_part = !file_.left_out.empty();
    const Value* root = file_.pickle && !is_part ? &file_.pickle->root() : nullptr;
    if (root != nullptr && is_tensor(*root) && unplaced_.size() == 1) {
      write_tensor_(out_, *unplaced_.begin()->second);
      return {std::move(out_).finished()};
    }
    const auto all = unplaced_;
    const size_t start = out_.size();
    // A list has no place for a new name, and an object is not written.
    if (root == nullptr || !write(*root, "", 0) || !unplaced_.empty()) {
      if (root != nullptr) left_out_ = {"everything but the tensors"};
      out_.take_back_to(start);
      unplaced_ = all;
      out_.begin_dict(false);
      write_unplaced("");
      out_.end_dict();
    }
    return {std::move(out_).finished(), std::move(left_out_)};
  }

 private:
  // Returns whether it wrote anything.
  bool write(const Value& value, const std::string& name, int depth) {
    spent_ += 8 + std::ssize(name);
    if (spent_ > 4 * kLargestHeader || std::cmp_greater(out_.size(), kLargestHeader))
      fail("the pickle repeats its values too often");
    if (dtensor_state(value) != nullptr) left_out_.push_back("the mesh of " + name);
    if (is_tensor(value) || dtensor_state(value) != nullptr) return write_tensor(value, name);
    if (file_.chosen_keys.contains(name) && !file_.metadata.contains(name)) return false;
    const size_t start = out_.size();
    const auto outer = std::ranges::find(open_, &value);
    const bool is_cycle = outer != open_.end();
    open_.push_back(&value);
    const bool is_written = depth <= kDeepestNesting && !is_cycle &&
                            (value.is_scalar() ? write_scalar(value)
                             : is_dict(value)  ? write_dict(value, name, depth + 1)
                                               : write_other(value, name, depth + 1));
    open_.pop_back();
    if (!is_written) out_.take_back_to(start);
    if (is_dict(value) && !is_cycle) return is_written;
    if (!is_written) left_out_.push_back(name);
    if (is_written || name.empty() || !has_unplaced_within(name)) return is_written;
    // Of a module, its state_dict remains.
    left_out_.back() = "all but the tensors of " + name;
    out_.begin_dict(false);
    write_unplaced(name);
    out_.end_dict();
    return true;
  }

  bool has_unplaced_within(const std::string& name) const {
    const auto next = unplaced_.lower_bound(name + ".");
    return next != unplaced_.end() && next->first.starts_with(name + ".");
  }

  // The key that a state_dict has now, if all its tensors were renamed to another beside it.
  std::optional<std::string> new_key_of(const Value& dict, const std::string& old_name,
                                        const std::string& outer) const {
    if (!is_dict(dict) || dict.items.size() < 2 || !is_tensor(dict.item(1)) || has_unplaced_within(old_name))
      return std::nullopt;
    const std::string start = outer.empty() ? "" : outer + ".";
    const std::string end = "." + key_text(dict.item(0), 0);
    for (auto entry = unplaced_.lower_bound(start); entry != unplaced_.end() && entry->first.starts_with(start);
         ++entry) {
      const std::string& name = entry->first;
      std::string key = name.substr(start.size(), name.find('.', start.size()) - start.size());
      if (name.substr(start.size() + key.size()) == end && open_.back()->find(key) == nullptr) return key;
    }
    return std::nullopt;
  }

  bool write_tensor(const Value& old, const std::string& name) {
    const auto found = unplaced_.find(name);
    if (found == unplaced_.end()) return false;
    const bool is_parameter =
        old.callee_name().starts_with("torch._utils._rebuild_parameter") && old.argument_count() > 1;
    if (is_parameter) out_.global("torch._utils._rebuild_parameter");
    if (is_parameter) out_.begin();
    write_tensor_(out_, *found->second);
    if (is_parameter) {
      out_.boolean(old.argument(1).number != 0 && !is_integer(info(found->second->tensor.dtype).encoding) &&
                   found->second->tensor.dtype != DType::boolean);
      out_.begin_dict(true);
      out_.end_dict();
      out_.end_call();
    }
    unplaced_.erase(found);
    return true;
  }

  bool write_scalar(const Value& value) {
    using enum Value::Kind;
    if (value.kind == none) out_.none();
    if (value.kind == boolean) out_.boolean(value.number != 0);
    if (value.kind == integer) out_.integer(value.number);
    if (value.kind == real) out_.real(value.real());
    if (value.kind == global && is_type_name(value.text)) out_.global(value.text);
    if (value.kind == text && value.is_utf8)
      out_.text(std::ssize(value.text) < value.length ? file_.pickle->file()->read_text(value.number, value.length)
                                                      : std::string(value.text));
    return value.kind <= real || (value.kind == text && value.is_utf8) ||
           (value.kind == global && is_type_name(value.text));
  }

  // False if all that it held was renamed to elsewhere.
  bool write_dict(const Value& dict, const std::string& name, int depth) {
    const bool is_ordered = dict.callee_name() == "collections.OrderedDict";
    out_.begin_dict(is_ordered);
    const size_t start = out_.size();
    for (size_t i = 0; i + 1 < dict.items.size(); i += 2) {
      const size_t before = out_.size();
      const std::string inner = nested_name(name, key_text(dict.item(i), i / 2));
      const std::optional<std::string> key = new_key_of(dict.item(i + 1), inner, name);
      if (key) out_.text(*key);
      const bool has_key =
          key || (dict.item(i).is_scalar() ? write_scalar(dict.item(i)) : write(dict.item(i), inner, depth));
      if (!has_key) left_out_.push_back(inner);
      if (!has_key || !write(dict.item(i + 1), key ? nested_name(name, *key) : inner, depth)) out_.take_back_to(before);
    }
    write_unplaced(name);
    const bool is_emptied = out_.size() == start && !dict.items.empty() && !name.empty() && file_.deleted.empty() &&
                            file_.chosen_keys.empty();
    out_.end_dict();
    // A state_dict's version numbers.
    if (is_ordered && dict.state != nullptr && dict.state->kind == Value::Kind::dict) {
      const auto waiting = std::exchange(unplaced_, {});
      if (write(*dict.state, name, depth)) out_.set_state();
      unplaced_ = waiting;
    }
    return !is_emptied;
  }

  // Those that are new to this dict. One whose own place is yet to come, as "a.b" beside "a", waits for it.
  void write_unplaced(const std::string& name) {
    const std::string start = name.empty() ? "" : name + ".";
    std::vector<const NamedTensor*> inside;
    for (auto entry = unplaced_.lower_bound(start); entry != unplaced_.end() && entry->first.starts_with(start);
         ++entry) {
      if (name.empty() || !is_key_further_out(entry->first, name)) inside.push_back(entry->second);
    }
    std::ranges::stable_sort(inside, {}, &NamedTensor::stored_place);
    for (const NamedTensor* named : inside) {
      out_.text(std::string_view(named->name).substr(start.size()));
      write_tensor_(out_, *named);
      unplaced_.erase(named->name);
    }
  }

  bool is_key_further_out(std::string_view tensor, std::string_view dict_name) const {
    for (size_t dot = 0; dot < dict_name.size(); dot = std::min(dict_name.find('.', dot), dict_name.size()) + 1) {
      const auto has_key = [&](const Value* outer) {
        return outer != open_.back() && outer->find(tensor.substr(dot)) != nullptr;
      };
      if (std::ranges::any_of(open_, has_key)) return true;
    }
    return false;
  }

  // An item that is gone leaves None, so that the others keep their places.
  void write_items(const Value& sequence, const std::string& name, int depth) {
    for (size_t i = 0; i < sequence.items.size(); ++i) {
      if (!write(sequence.item(i), nested_name(name, std::to_string(i)), depth)) out_.none();
    }
  }

  bool write_other(const Value& value, const std::string& name, int depth) {
    if (value.is_sequence()) {
      value.kind == Value::Kind::list ? out_.begin_list() : out_.begin();
      write_items(value, name, depth);
      value.kind == Value::Kind::list ? out_.end_list() : out_.end_tuple();
      return true;
    }
    if (const std::optional<Element> number = numpy_scalar(*file_.pickle, value);
        number && !is_complex(number->dtype)) {
      info(number->dtype).encoding.kind == tensorloupe::Kind::floating || std::abs(number->value()) > 0x1p53
          ? out_.real(number->value())
          : out_.integer(static_cast<int64_t>(number->value()));
      return true;
    }
    const std::string_view callee = value.callee_name();
    const bool encodes_bytes =
        callee == "_codecs.encode" && value.argument_count() == 2 && value.argument(1).text == "latin1";
    if (value.arguments == nullptr || value.state != nullptr || !value.items.empty() ||
        !(encodes_bytes || is_one_of(callee, {"torch.Size", "torch.device", "__builtin__.set", "collections.Counter"})))
      return false;
    out_.global(callee);
    out_.begin();
    write_items(*value.arguments, name, depth);
    out_.end_call();
    return true;
  }

  const TensorFile& file_;
  const PickleTensor& write_tensor_;
  Pickler out_;
  std::map<std::string, const NamedTensor*> unplaced_;
  std::vector<const Value*> open_;
  std::vector<std::string> left_out_;
  int64_t spent_ = 0;
};

}  // namespace

NestedPickle pickle_in_place(const TensorFile& file, const PickleTensor& write_tensor) {
  return Nester(file, write_tensor).run();
}

}  // namespace tensorloupe::torch
