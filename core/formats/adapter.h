#pragma once

#include "core/formats/tensor_file.h"

// LoRAs, as PEFT, kohya, diffusers and llama.cpp save them.
namespace tensorloupe {

// What merging adds to one weight.
struct Update {
  LazyTensor times(double share) const;

  std::string target;              // As the adapter spells it, such as lora_unet_mid_block_proj_in.weight.
  std::vector<std::string> parts;  // The factor that narrows, the one that widens, and perhaps alpha.
  std::vector<LazyTensor> factors;
  int64_t rank = 0;
  double scale = 1;  // alpha / r
  bool is_transposed = false;
};

struct Adapter {
  static Adapter of(const TensorFile& file);

  std::vector<Update> updates;
  std::vector<NamedTensor> replacements;  // Weights that were trained whole.
  std::string objection;                  // Why the updates do not tell what a merge does.
  std::string assumption;
};

// By the names alone.
bool holds_adapter(const TensorFile& file);
// Lists the updates beside their factors, or instead of them.
void list_updates(TensorFile& file, Decode decode);

}  // namespace tensorloupe
