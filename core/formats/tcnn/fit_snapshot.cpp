#include <array>
#include <cmath>
#include <numeric>

#include "core/base/names.h"
#include "core/formats/tcnn/layers.h"
#include "core/formats/tcnn/settings.h"

namespace tensorloupe::tcnn {
namespace {

struct Mode {
  std::string_view name;
  int64_t input_dims;
  int64_t output_dims;
  float finest_resolution;  // 0 where it comes from the training data, which the file does not describe.
};

constexpr auto kModes =
    std::to_array<Mode>({{"nerf", 3, 3, 2048}, {"sdf", 3, 1, 2048}, {"image", 2, 3, 0}, {"volume", 3, 4, 0}});

// What a snapshot does not record.
struct Unknowns {
  bool old_alignment;
  bool light_directions;
};

class SnapshotNetwork {
 public:
  SnapshotNetwork(const Json& config, const Json& snapshot)
      : config_(config),
        nerf_(section(snapshot, "nerf")),
        mode_(row_named(kModes, word_setting(snapshot, "mode", snapshot.contains("nerf") ? "nerf" : ""), "mode")),
        encoding_(section(config, "encoding")),
        derives_scale_(is_grid(encoding_) && real_setting(encoding_, "per_level_scale", 0) <= 0) {
    if (is_grid(encoding_) && real_setting(encoding_, "base_resolution", 0) == 0)
      encoding_["base_resolution"] = 1 << (count_setting(encoding_, "log2_hashmap_size", 15, 0, 31) / mode_.input_dims);
  }

  Network usual(Unknowns unknowns) const {
    if (!derives_scale_) return build(encoding_, unknowns);
    const int64_t levels = grid_levels(encoding_);
    const auto box = static_cast<float>(count_setting(
        nerf_, "aabb_scale", count_setting(section(nerf_, "dataset"), "aabb_scale", 1, 1, 1 << 16), 1, 1 << 16));
    const auto base = static_cast<float>(count_setting(encoding_, "base_resolution", 0, 1, 1 << 24));
    if (levels == 1 || mode_.finest_resolution == 0) return with_scale(2, unknowns);
    return with_scale(std::exp(std::log(mode_.finest_resolution * box / base) / static_cast<float>(levels - 1)),
                      unknowns);
  }

  // No level shrinks as the scale grows, so all scales that give the count also give the same levels.
  std::optional<Network> search_scale(Unknowns unknowns, int64_t count) const {
    if (!derives_scale_) return std::nullopt;
    float low = 0.25F;
    float high = 4096;
    while (std::nextafter(low, high) < high) {
      const float scale = std::midpoint(low, high);
      Network network = with_scale(scale, unknowns);
      if (network.parameter_count() == count) {
        network.assumptions.push_back(fmt("per_level_scale is not in the file; {} fits", scale));
        return network;
      }
      (network.parameter_count() < count ? low : high) = scale;
    }
    return std::nullopt;
  }

 private:
  Network with_scale(float scale, Unknowns unknowns) const {
    Json encoding = encoding_;
    encoding["per_level_scale"] = scale;
    return build(encoding, unknowns);
  }

  Network build(const Json& encoding, Unknowns unknowns) const {
    const Mlp mlp(section(config_, "network"), unknowns.old_alignment);
    Network network = mode_.name == "nerf" ? radiance_field(encoding, mlp, unknowns)
                                           : plain_network(encoding, mlp, mode_.input_dims, mode_.output_dims);
    if (unknowns.old_alignment) network.assumptions.emplace_back(kOldAlignmentNote);
    if (unknowns.light_directions) network.assumptions.emplace_back("it was trained with light directions");
    return network;
  }

  Network radiance_field(const Json& encoding, const Mlp& density, Unknowns unknowns) const {
    const Mlp color(section(config_, "rgb_network"), unknowns.old_alignment);
    const int64_t extra_dims = count_setting(section(nerf_, "dataset"), "n_extra_learnable_dims", 0, 0, 1 << 16);
    const InputEncoding position = InputEncoding::of(encoding, 3);
    const InputEncoding direction =
        InputEncoding::of(section(config_, "dir_encoding"), 3 + extra_dims + (unknowns.light_directions ? 3 : 0));
    const int64_t features = count_setting(section(config_, "network"), "n_output_dims", 16, 1, kMostDims);
    const int64_t color_inputs = round_up(features, density.alignment) + direction.padded_width(color.alignment);

    Network network;
    density.add_to(network, "density_", position.padded_width(density.is_fused ? 16 : 8), features);
    color.add_to(network, "rgb_", round_up(color_inputs, color.alignment), mode_.output_dims);
    add_grids(network, "", position);
    add_grids(network, "dir_", direction);
    return network;
  }

  const Json& config_;
  const Json& nerf_;
  const Mode& mode_;
  Json encoding_;
  bool derives_scale_;
};

}  // namespace

Network fit_snapshot(const Json& config, const Json& snapshot, int64_t count) {
  constexpr auto kPossible = std::to_array<Unknowns>({{false, false}, {false, true}, {true, false}, {true, true}});
  const SnapshotNetwork builder(config, snapshot);
  const Network likeliest = builder.usual(kPossible.front());
  for (const bool search : {false, true}) {
    for (const Unknowns unknowns : kPossible) {
      try {
        const std::optional<Network> network = search ? builder.search_scale(unknowns, count) : builder.usual(unknowns);
        if (network && network->parameter_count() == count) return *network;
      } catch (const Error&) {
        continue;  // The direction encoding has no room for light directions.
      }
    }
  }
  fail_to_fit(likeliest, "", count);
}

}  // namespace tensorloupe::tcnn
