#pragma once

#include "core/formats/tcnn/encodings.h"
#include "core/formats/tcnn/network.h"

// The pieces that networks are put together from.
namespace tensorloupe::tcnn {

struct Mlp {
  // CutlassMLP padded to 8, not 16, until September 2022.
  Mlp(const Json& config, bool before_september_2022);
  void add_to(Network& network, std::string_view prefix, int64_t padded_inputs, int64_t outputs) const;

  bool is_fused;
  int64_t alignment;
  int64_t neurons;
  int64_t hidden_layers;
  bool is_siren;
};

inline constexpr const char* kOldAlignmentNote = "the layers are padded to 8, as CutlassMLP did until September 2022";

void add_grids(Network& network, std::string_view prefix, const InputEncoding& encoding);
// An encoding and the MLP after it.
Network plain_network(const Json& encoding, const Mlp& mlp, int64_t input_dims, int64_t output_dims);
[[noreturn]] void fail_to_fit(const Network& network, std::string_view conditions, int64_t count);

}  // namespace tensorloupe::tcnn
