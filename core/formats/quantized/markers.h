#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

// What a model's config files and metadata say of its quantization. Look-alike schemes differ in nothing else.
namespace tensorloupe::quantized {

// The metadata key under which a file carries its own settings.
inline constexpr const char* kSettingsKey = "quantization_config";
// ComfyUI's, with an entry for each layer.
inline constexpr const char* kLayersKey = "_quantization_metadata";

// Text is in lower case.
struct Markers {
  struct MlxLayer {
    int64_t bits;
    int64_t group_size;
    std::string mode;
  };

  static Markers of(const TensorFile& file);
  // As the files beside `source` give them.
  static Markers beside(const std::filesystem::path& source);

  bool was_found() const { return !settings.empty(); }

  std::string settings;   // As JSON: those that bear on the values.
  std::string scheme;     // The method and its variant, for messages.
  std::string objection;  // Why no weight can be decoded. Empty if that depends on the weight.
  std::string method;
  std::string variant;
  std::optional<int64_t> bits;        // Only if it holds for every layer.
  std::optional<int64_t> group_size;  // -1 is the whole axis.
  bool differs_by_layer = false;
  std::vector<Shape> blocks;
  bool has_only_blocks = false;
  bool divides_by_scales = false;
  bool has_fp4_experts = false;
  bool is_from_gptqmodel = false;
  std::set<int64_t> integer_bits;                          // That any of compressed-tensors' groups has.
  std::map<std::string, MlxLayer> mlx_layers;              // Those with settings of their own.
  std::map<std::string, std::string, std::less<>> layers;  // Each one's own marker, as JSON.
};

// What ComfyUI's marker says of one layer.
struct LayerMarker {
  explicit LayerMarker(std::string_view json);

  std::string format;
  std::string scheme;
  std::string objection;
  int64_t rotated_group = 0;
};

}  // namespace tensorloupe::quantized
