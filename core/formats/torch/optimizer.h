#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/formats/torch/pickle.h"

namespace tensorloupe::torch {

bool is_optimizer(const Value& dict);

// Where things were found in a checkpoint.
struct Outline {
  std::map<std::string, std::vector<size_t>> members;  // The tensors of each dict or module, in order, by its name.
  std::vector<std::pair<std::string, const Value*>> optimizers;
};

// An optimizer only numbers its parameters. Marks its state as auxiliary, and labels it with the parameter's name
// wherever just one fits: each group is taken to list parameters in the order of the model's state_dict.
void label_optimizer_state(std::vector<NamedTensor>& tensors, const Outline& outline);

}  // namespace tensorloupe::torch
