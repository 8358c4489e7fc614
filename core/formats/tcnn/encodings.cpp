#include "core/formats/tcnn/encodings.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/formats/tcnn/settings.h"

namespace tensorloupe::tcnn {
namespace {

constexpr int64_t kMostEntries = (int64_t{1} << 31) - 1;

int64_t features_per_level(const Json& config) {
  const int64_t features = count_setting(config, "n_features_per_level", 2, 1, 8);
  if ((features & (features - 1)) != 0) fail("\"n_features_per_level\" must be 1, 2, 4 or 8, not {}", features);
  return features;
}

// Stops at kMostEntries.
int64_t vertices(double resolution, int64_t dims) {
  double count = 1;
  for (int64_t i = 0; i < dims; ++i) count *= resolution;
  return count < kMostEntries ? static_cast<int64_t>(count) : kMostEntries;
}

InputEncoding grid(const Json& config, const std::string& otype, int64_t dims) {
  if (dims < 2 || dims > 4) fail("a grid encodes 2 to 4 dimensions, not {}", dims);
  const std::string type = word_setting(config, "type",
                                        otype == "densegrid"   ? "dense"
                                        : otype == "tiledgrid" ? "tiled"
                                                               : "hash");
  if (type != "hash" && type != "dense" && type != "tiled") fail("unknown grid type {}", in_quotes(type));
  const int64_t levels = grid_levels(config);
  const int64_t table = int64_t{1} << count_setting(config, "log2_hashmap_size", 19, 0, 31);
  const auto base = static_cast<float>(count_setting(config, "base_resolution", 16, 1, 1 << 24));
  // All in f32 and in this order: the ceiling below depends on the last bit.
  const float dense_scale = levels > 1 ? std::exp(std::log(256 / base) / static_cast<float>(levels - 1)) : 1;
  const double scale = real_setting(config, "per_level_scale", type == "dense" ? dense_scale : 2);
  if (std::isnan(scale) || scale < 1e-30 || scale > 1e30)
    fail("\"per_level_scale\" must be a positive number, not {}", scale);
  const float octaves = std::log2(static_cast<float>(scale));

  Grid result{features_per_level(config), {}};
  for (int64_t level = 0; level < levels; ++level) {
    const float extent = std::exp2(static_cast<float>(level) * octaves) * base - 1;
    const int64_t entries = round_up(vertices(static_cast<double>(std::ceil(extent)) + 1, dims), 8);
    result.level_entries.push_back(std::min(entries, type == "hash"    ? table
                                                     : type == "tiled" ? vertices(base, dims)
                                                                       : entries));
  }
  return {levels * result.features, result.features, {result}};
}

InputEncoding composite(const Json& config, int64_t dims) {
  const Json& nested = field(config, "nested");
  if (!nested.is_array()) fail("\"nested\" must be a list, not {}", nested.type_name());
  int64_t rest = dims;
  bool placed_by_hand = false;
  for (const Json& part : nested) {
    rest -= count_setting(part, "n_dims_to_encode", 0, 0, kMostDims);
    placed_by_hand = placed_by_hand || part.contains("dims_to_encode_begin");
  }
  if (rest < 0 && !placed_by_hand) fail("the nested encodings take {} dimensions, but there are {}", dims - rest, dims);
  bool rest_is_free = !placed_by_hand;

  const bool concatenates = word_setting(config, "reduction", "concatenation") == "concatenation";
  InputEncoding whole;
  for (const Json& part : nested) {
    if (!part.contains("n_dims_to_encode") && !std::exchange(rest_is_free, false))
      fail("only one nested encoding may leave out \"n_dims_to_encode\"");
    const int64_t part_dims = count_setting(part, "n_dims_to_encode", rest, 0, kMostDims);
    if (part_dims == 0) continue;
    const InputEncoding encoding = InputEncoding::of(part, part_dims);
    whole.width = concatenates ? round_up(whole.width, encoding.alignment) + encoding.width
                               : std::max(whole.width, encoding.width);
    if (whole.width > kMostEntries) fail("the encoding has more than {} outputs", with_commas(kMostEntries));
    whole.alignment = std::lcm(whole.alignment, encoding.alignment);
    whole.grids.insert(whole.grids.end(), encoding.grids.begin(), encoding.grids.end());
  }
  return whole;
}

}  // namespace

int64_t round_up(int64_t number, int64_t multiple) { return divide_up(number, multiple) * multiple; }

bool is_grid(const Json& config) {
  const std::string otype = word_setting(config, "otype", "");
  return otype == "grid" || otype == "hashgrid" || otype == "densegrid" || otype == "tiledgrid";
}

int64_t grid_levels(const Json& config) {
  constexpr int64_t kMostLevels = 128;
  const int64_t features = features_per_level(config);
  for (const char* key : {"n_features", "n_grid_features"}) {
    const int64_t total = count_setting(config, key, 0, 0, kMostLevels * features);
    if (total >= features) return total / features;
  }
  return count_setting(config, "n_levels", 16, 1, kMostLevels);
}

InputEncoding InputEncoding::of(const Json& config, int64_t dims) {
  if (!config.is_object()) fail("an encoding must be an object, not {}", config.type_name());
  const std::string otype = word_setting(config, "otype", "oneblob");
  const auto setting = [&](const char* key, int64_t otherwise) {
    return count_setting(config, key, otherwise, 0, 1 << 10);
  };
  if (is_grid(config)) return grid(config, otype, dims);
  if (otype == "composite") return composite(config, dims);
  if (otype == "empty") return {0};
  if (otype == "identity") return {dims};
  if (otype == "frequency") return {2 * setting("n_frequencies", 12) * dims};
  if (otype == "trianglewave") return {setting("n_frequencies", 12) * dims};
  if (otype == "oneblob") return {setting("n_bins", 16) * dims};
  if (otype == "sphericalharmonics") {
    if (dims != 3) fail("spherical harmonics encode 3 dimensions, not {}", dims);
    const int64_t degree = count_setting(config, "degree", 4, 1, 8);
    return {degree * degree};
  }
  if (otype == "nrc" || otype == "oneblobfrequency") {
    if (dims < 8) fail("the NRC encoding needs 8 dimensions or more, not {}", dims);
    return {3 * setting("n_frequencies", 12) + 5 * setting("n_bins", 4) + dims - 8};
  }
  if (otype == "takikawa") fail("the Takikawa encoding depends on a mesh, which the file does not hold");
  fail("unknown encoding {}", in_quotes(string_field(config, "otype")));
}

int64_t InputEncoding::padded_width(int64_t network_alignment) const {
  return round_up(width, std::lcm(network_alignment, alignment));
}

}  // namespace tensorloupe::tcnn
