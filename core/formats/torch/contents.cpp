#include "core/formats/torch/contents.h"

#include <array>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/torch/dtensor.h"
#include "core/formats/torch/numpy_values.h"
#include "core/formats/torch/optimizer.h"
#include "core/formats/torch/rebuild.h"

namespace tensorloupe::torch {
namespace {

using Kind = Value::Kind;

std::string scalar_text(const Value& value, bool is_item) {
  switch (value.kind) {
    case Kind::none:
      return "None";
    case Kind::boolean:
      return value.number != 0 ? "True" : "False";
    case Kind::integer:
      return std::to_string(value.number);
    case Kind::real:
      return fmt("{}", value.real());
    case Kind::bytes:
      return counted(value.length, "byte");
    default: {
      const std::string text = fmt("{}{}", value.text, std::ssize(value.text) < value.length ? "…" : "");
      return is_item && value.kind == Kind::text ? quoted_item(text) : text;
    }
  }
}

bool has_only_scalars(const Value& sequence) {
  return std::ranges::all_of(sequence.items, [](const Value* item) { return item->is_scalar(); });
}

std::vector<std::string> item_texts(const Value& sequence, bool in_quotes) {
  std::vector<std::string> texts;
  texts.reserve(sequence.items.size());
  for (const Value* item : sequence.items) texts.push_back(scalar_text(*item, in_quotes));
  return texts;
}

// The __dict__ of a torch.nn.Module.
bool is_module_state(const Value* dict) {
  return dict != nullptr && dict->find("_parameters") != nullptr && dict->find("_modules") != nullptr;
}

class Walker {
 public:
  Walker(const Pickle& pickle, const InputFile& file, const StorageHome& home, TensorFile& result)
      : pickle_(pickle),
        file_(file),
        rebuilder_(pickle, file, home),
        result_(result),
        visits_(pickle.values().size()) {}

  void run(const Value& root, const std::string& prefix) {
    walk(root, prefix, prefix.size(), 0);
    label_optimizer_state(result_.tensors, outline_);
    const auto is_shard = [](const NamedTensor& named) {
      return named.name.ends_with("._local_tensor") || named.name.find("._local_shards.") != std::string::npos;
    };
    if (const int64_t shards = std::ranges::count_if(result_.tensors, is_shard); shards > 0) {
      add_caveat(result_, Caveat::Kind::left_out,
                 fmt("this is one rank's part of {}; the rest is in the other ranks' files, which were not read",
                     counted(shards, "distributed tensor")));
    }
    if (const int64_t unlisted = rebuilder_.unused_storages(); unlisted > 0 && !has_meshes_) {
      add_caveat(result_, Caveat::Kind::left_out,
                 fmt("left out the tensors of {}, such as those that a module holds outside its state_dict",
                     counted(unlisted, "storage")));
    }
  }

 private:
  enum class Visit : uint8_t { never, under_way, gave_tensors, gave_none };

  // A small pickle can name the same values over and over, so the work is counted too.
  void spend(size_t effort) {
    constexpr size_t kMostEffort = 4 * kLargestHeader;
    effort_ += effort;
    if (effort_ > kMostEffort) fail("the pickle repeats its values too often");
  }

  bool admits_metadata(const std::string& name) {
    constexpr size_t kMostEntries = 100'000;
    if (result_.metadata.size() < kMostEntries) return !name.empty();
    if (!std::exchange(metadata_is_full_, true))
      result_.notes.push_back(fmt("only the first {} values are listed as metadata", with_commas(kMostEntries)));
    return false;
  }

  void add_metadata(const std::string& name, const std::string& text) {
    spend(text.size());
    if (admits_metadata(name)) result_.metadata.emplace(name, text);
  }

  void add_tensor(const Value& value, const std::string& name, size_t scope_length) {
    constexpr size_t kEffort = 128;
    spend(kEffort);
    // A tensor takes about a dozen values, so real sharing stays far below this.
    if (++tensors_named_ > 4096 + 16 * visits_.size()) fail("the pickle repeats its values too often");
    const std::string own_name = name.empty() ? file_.path().stem().string() : name;
    try {
      const Value* distributed = dtensor_state(value);
      has_meshes_ = has_meshes_ || distributed != nullptr;
      NamedTensor named =
          rebuilder_.rebuild(distributed != nullptr ? *distributed->find("_local_tensor") : value, own_name);
      if (distributed != nullptr)
        named.chunking = std::make_shared<const Chunking>(place_of_piece(*distributed, named.tensor.layout.shape));
      result_.tensors.push_back(std::move(named));
    } catch (const Error& reason) {
      return skip_tensor(result_, file_, own_name, reason.what());
    }
    check_tensor_count(std::ssize(result_.tensors));
    outline_.members[name.substr(0, scope_length)].push_back(result_.tensors.size() - 1);
  }

  // The first `scope_length` characters of the name are those of the dict, or the outermost module, that holds it.
  void walk(const Value& value, const std::string& name, size_t scope_length, int depth) {
    spend(name.size() + value.items.size() + 16);
    if (value.is_scalar()) return add_metadata(name, scalar_text(value, false));
    if (is_tensor(value) || dtensor_state(value) != nullptr) return add_tensor(value, name, scope_length);
    if (value.is_sequence() && has_only_scalars(value)) return add_list(value, name);
    // A container that is shared appears under each name, but only if it has tensors.
    Visit& visit = visits_[value.id];
    if (visit == Visit::under_way || visit == Visit::gave_none) return;
    if (depth > kDeepestNesting) {
      if (!std::exchange(was_too_deep_, true))
        skip_tensor(result_, file_, name, fmt("values are nested more than {} deep", kDeepestNesting));
      return;
    }
    report_progress(value.id, std::ssize(visits_));
    visit = Visit::under_way;
    const size_t before = result_.tensors.size();
    if (value.kind == Kind::object) {
      walk_object(value, name, scope_length, depth + 1);
    } else {
      walk_items(value, name, name.size(), depth + 1);
    }
    visit = result_.tensors.size() > before ? Visit::gave_tensors : Visit::gave_none;
  }

  void add_list(const Value& list, const std::string& name) {
    if (!admits_metadata(name)) return;
    for (const Value* item : list.items) spend(item->text.size() + 32);
    add_metadata_list(result_, name, item_texts(list, true));
  }

  void walk_items(const Value& container, const std::string& name, size_t scope_length, int depth) {
    if (is_optimizer(container)) outline_.optimizers.emplace_back(name, &container);
    const size_t step = container.has_pairs ? 2 : 1;
    for (size_t i = 0; i < container.items.size(); i += step) {
      const std::string key = container.has_pairs ? key_text(container.item(i), i / 2) : std::to_string(i);
      walk(container.item(i + step - 1), nested_name(name, key), scope_length, depth);
    }
  }

  // Python 2 gives an OrderedDict its contents as a list of pairs.
  void walk_pairs(const Value& pairs, const std::string& name, size_t scope_length, int depth) {
    for (size_t i = 0; i < pairs.items.size(); ++i)
      walk(pairs.item(i).item(1), nested_name(name, key_text(pairs.item(i).item(0), i)), scope_length, depth);
  }

  void walk_mapping(const Value& mapping, const std::string& name, size_t scope_length, int depth) {
    spend(mapping.items.size());
    if (mapping.callee_name() == "collections.OrderedDict" && mapping.argument_count() == 1)
      walk_pairs(mapping.argument(0), name, scope_length, depth);
    walk_items(mapping, name, scope_length, depth);
  }

  void walk_object(const Value& object, const std::string& name, size_t scope_length, int depth) {
    const std::string_view callee = object.callee_name();
    if (const std::optional<Element> number = numpy_scalar(pickle_, object))
      return add_metadata(name, to_text(*number));
    if (const Value* objects = numpy_objects(object)) return walk(*objects, name, name.size(), depth);
    // torch.fx passes the state as an argument.
    const bool is_graph = callee.starts_with("torch.fx.") && object.argument_count() > 0;
    const Value* module_state = is_graph ? &object.argument(0) : object.state;
    if (module_state != nullptr) spend(module_state->items.size());
    if (is_module_state(module_state))
      return walk_module(callee, *module_state, name, module_depth_ > 0 ? scope_length : name.size(), depth);
    if (callee.ends_with(".OptimizedModule") && object.argument_count() > 0)
      return walk(object.argument(0), nested_name(name, "_orig_mod"), scope_length, depth);
    walk_mapping(object, name, name.size(), depth);
    if (callee.starts_with("torch._tensor._rebuild_from_type") && object.argument_count() > 3)
      return walk(object.argument(3), name, name.size(), depth);
    if (callee.starts_with("torch.jit._pickle.") || callee.starts_with("torch._utils._rebuild_parameter"))
      return walk(object.argument(0), name, scope_length, depth);
    if (callee == "collections.OrderedDict") return;  // Its state is only a state_dict's version numbers.
    walk_arguments(object, name, scope_length, depth);
    if (object.state == nullptr) return;
    // With __slots__, the state is a pair of dicts.
    const Value& state = *object.state;
    const bool has_slots = state.kind == Kind::tuple && state.items.size() == 2 && state.item(1).kind == Kind::dict &&
                           (state.item(0).kind == Kind::dict || state.item(0).kind == Kind::none);
    if (!has_slots) return walk(state, name, name.size(), depth);
    for (const Value* part : state.items) walk_items(*part, name, name.size(), depth);
  }

  void walk_arguments(const Value& object, const std::string& name, size_t scope_length, int depth) {
    const Value& arguments = *object.arguments;
    spend(arguments.items.size());
    if (!has_only_scalars(arguments))
      return walk(arguments.items.size() == 1 ? arguments.item(0) : arguments, name, scope_length, depth);
    if (object.state != nullptr || object.has_pairs || !object.items.empty() || arguments.items.size() > 32) return;
    add_metadata(name, fmt("{}({})", object.callee_name(), join(item_texts(arguments, true), ", ")));
  }

  // In the order of its state_dict, and with the same names.
  void walk_module(std::string_view class_name, const Value& state, const std::string& name, size_t scope_length,
                   int depth) {
    if (module_depth_ == 0) add_metadata(nested_name(name, "__class__"), std::string(class_name));
    const Value* transient = state.find("_non_persistent_buffers_set");
    if (transient != nullptr && transient->argument_count() == 1) transient = &transient->argument(0);
    ++module_depth_;
    for (const char* group : {"_parameters", "_buffers", "_modules"}) {
      const Value* members = state.find(group);
      if (members == nullptr) continue;
      if (members->argument_count() == 1) walk_pairs(members->argument(0), name, scope_length, depth);
      for (size_t i = 0; members->has_pairs && i < members->items.size(); i += 2) {
        const std::string key = key_text(members->item(i), i / 2);
        spend(1 + (transient == nullptr ? 0 : transient->items.size()));
        const bool is_transient = transient != nullptr && std::ranges::count(transient->items, key, &Value::text) > 0;
        if (!is_transient && members->item(i + 1).kind != Kind::none)
          walk(members->item(i + 1), nested_name(name, key), scope_length, depth);
      }
    }
    // A quantized layer's weight is in no parameter.
    if (const Value* packed = state.find("_packed_params"))
      walk(*packed, nested_name(name, "_packed_params"), scope_length, depth);
    --module_depth_;
  }

  const Pickle& pickle_;
  const InputFile& file_;
  TensorRebuilder rebuilder_;
  TensorFile& result_;
  std::vector<Visit> visits_;
  Outline outline_;
  size_t effort_ = 0;
  size_t tensors_named_ = 0;
  int module_depth_ = 0;

  bool has_meshes_ = false;  // Each has a storage, with its ranks.
  bool was_too_deep_ = false;
  bool metadata_is_full_ = false;
};

}  // namespace

std::string key_text(const Value& key, size_t position) {
  if (key.is_scalar()) return key.kind == Kind::bytes ? std::string(key.text) : scalar_text(key, false);
  const bool is_short_tuple = key.kind == Kind::tuple && key.items.size() <= 8 && has_only_scalars(key);
  return is_short_tuple ? join(item_texts(key, false), ".") : std::to_string(position);
}

void add_contents(const Pickle& pickle, const Value& root, const InputFile& file, const StorageHome& home,
                  const std::string& prefix, TensorFile& result) {
  Walker(pickle, file, home, result).run(root, prefix);
  make_names_unique(result);
}

}  // namespace tensorloupe::torch
