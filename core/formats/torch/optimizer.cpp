#include "core/formats/torch/optimizer.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/formats/findings.h"

namespace tensorloupe::torch {
namespace {

// One parameter of a group.
struct Slot {
  std::span<const size_t> state;
  const Shape* shape = nullptr;  // Null if it has no state to tell.
};

struct Model {
  size_t prefix_length;
  std::vector<const NamedTensor*> parameters;
};

std::vector<Slot> slots_of(const Value& numbers, const std::string& optimizer, std::span<const NamedTensor> tensors,
                           const Outline& outline) {
  std::vector<Slot> slots;
  for (const Value* number : numbers.items) {
    Slot& slot = slots.emplace_back();
    const auto state = outline.members.find(nested_name(optimizer, fmt("state.{}", number->number)));
    if (number->kind != Value::Kind::integer || state == outline.members.end()) continue;
    slot.state = state->second;
    for (const size_t index : slot.state) {
      const Shape& shape = tensors[index].tensor.layout.shape;
      if (tensors[index].name.ends_with(".step")) continue;
      if (slot.shape == nullptr ||
          std::pair(shape.size(), element_count(shape)) > std::pair(slot.shape->size(), element_count(*slot.shape)))
        slot.shape = &shape;
    }
  }
  return slots;
}

// Leaves out what is surely a buffer, and the second name of a tied weight.
std::vector<Model> models_in(std::span<const NamedTensor> tensors, const Outline& outline) {
  std::vector<Model> models;
  for (const auto& [prefix, members] : outline.members) {
    Model model{prefix.empty() ? 0 : prefix.size() + 1};
    std::set<std::tuple<const LazyStorage*, int64_t, Shape>> seen;
    for (const size_t index : members) {
      const NamedTensor& named = tensors[index];
      const LazyTensor& tensor = named.tensor;
      const bool can_learn =
          info(tensor.dtype).encoding.kind == tensorloupe::Kind::floating || is_complex(tensor.dtype);
      if (can_learn && !named.is_auxiliary && !named.name.ends_with("running_mean") &&
          !named.name.ends_with("running_var") &&
          seen.emplace(tensor.storage.get(), tensor.layout.offset, tensor.layout.shape).second) {
        model.parameters.push_back(&named);
      }
    }
    if (!model.parameters.empty()) models.push_back(std::move(model));
  }
  return models;
}

// Gives each slot the first parameter that fits, from the front or from the back. Empty if they run out.
std::vector<const NamedTensor*> fit_greedily(std::vector<Slot> slots, std::vector<const NamedTensor*> parameters,
                                             bool backwards) {
  if (backwards) std::ranges::reverse(slots);
  if (backwards) std::ranges::reverse(parameters);
  std::vector<const NamedTensor*> chosen;
  for (const NamedTensor* parameter : parameters) {
    if (chosen.size() == slots.size()) break;
    const Shape* shape = slots[chosen.size()].shape;
    if (shape == nullptr || *shape == parameter->tensor.layout.shape) chosen.push_back(parameter);
  }
  if (chosen.size() < slots.size()) return {};
  if (backwards) std::ranges::reverse(chosen);
  return chosen;
}

// A slot is settled where the earliest and the latest fit agree. Models that fit alike, such as one and its moving
// average, must agree on the name within them.
std::vector<std::string> names_by_order(const std::vector<Slot>& slots, std::span<const Model> models) {
  std::vector<std::string> names(slots.size());
  size_t first_prefix = 0;
  int fitting = 0;
  for (const Model& model : models) {
    if (model.parameters.size() < slots.size()) continue;
    const std::vector<const NamedTensor*> earliest = fit_greedily(slots, model.parameters, false);
    if (earliest.empty()) continue;
    const std::vector<const NamedTensor*> latest = fit_greedily(slots, model.parameters, true);
    for (size_t i = 0; i < slots.size(); ++i) {
      const std::string name = earliest[i] == latest[i] ? earliest[i]->name : "";
      const auto within = [](const std::string& whole, size_t prefix) {
        return whole.substr(std::min(prefix, whole.size()));
      };
      const std::string so_far = within(names[i], fitting == 1 ? first_prefix : 0);
      names[i] = fitting == 0 ? name : so_far == within(name, model.prefix_length) ? so_far : "";
    }
    if (fitting++ == 0) first_prefix = model.prefix_length;
  }
  return names;
}

}  // namespace

bool is_optimizer(const Value& dict) {
  constexpr size_t kMostKeys = 32;
  return dict.items.size() <= 2 * kMostKeys && dict.find("state") != nullptr && dict.find("param_groups") != nullptr;
}

void label_optimizer_state(std::vector<NamedTensor>& tensors, const Outline& outline) {
  for (const auto& [name, optimizer] : outline.optimizers) {
    const std::string prefix = nested_name(name, "state.");
    for (auto dict = outline.members.lower_bound(prefix);
         dict != outline.members.end() && dict->first.starts_with(prefix); ++dict) {
      for (const size_t index : dict->second) tensors[index].is_auxiliary = true;
    }
  }
  if (outline.optimizers.empty()) return;
  const std::vector<Model> models = models_in(tensors, outline);
  // Labels are a courtesy, so a file with countless groups just gets fewer.
  int64_t budget = 20 * kMostTensors;
  for (const auto& [name, optimizer] : outline.optimizers) {
    for (const Value* group : optimizer->find("param_groups")->items) {
      budget -= 1 + std::ssize(group->items);
      const Value* numbers = budget < 0 ? nullptr : group->find("params");
      if (numbers == nullptr) continue;
      budget -= std::ssize(tensors) + 16 * std::ssize(numbers->items);
      const std::vector<Slot> slots = slots_of(*numbers, name, tensors, outline);
      const Value* given = group->find("param_names");
      const std::vector<std::string> fitted = names_by_order(slots, models);
      for (size_t i = 0; i < slots.size(); ++i) {
        const std::string_view parameter =
            given != nullptr && given->items.size() == slots.size() ? given->item(i).text : fitted[i];
        budget -= std::ssize(slots[i].state);
        if (parameter.empty() || budget < 0) continue;
        for (const size_t index : slots[i].state) tensors[index].label = fmt("for {}", parameter);
      }
    }
  }
  if (std::ranges::all_of(tensors, &NamedTensor::is_auxiliary)) {
    for (NamedTensor& named : tensors) named.is_auxiliary = false;
  }
}

}  // namespace tensorloupe::torch
