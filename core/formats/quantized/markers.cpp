#include "core/formats/quantized/markers.h"

#include <algorithm>

#include "core/base/names.h"
#include "core/formats/model_config.h"

namespace tensorloupe::quantized {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUnreadable = "unreadable";

bool is_set(const Json& value) {
  return value.is_string() ? !text_setting(value).empty() : !value.empty() && value != false && value != 0;
}

bool is_understood(std::string_view key) {
  return is_one_of(key, {"quant_method",      "quant_algo",    "version",    "format",       "checkpoint_format",
                         "packing_format",    "bits",          "w_bit",      "group_size",   "q_group_size",
                         "weight_block_size", "config_groups", "dynamic",    "extra_config", "weight_scale_semantics",
                         "expert_dtype",      "quantizer",     "pack_dtype", "pack_impl",    "mlx_layers",
                         kUnreadable});
}

// Most keys are about calibration or activations. These words are about what the stored numbers mean.
bool hints_at_another_meaning(std::string_view key, const Json& value) {
  return !is_understood(key) && is_set(value) &&
         mentions(key, {"semantic", "rotat", "convrot", "hadamard", "swizzl", "layout", "pack", "interleav",
                        "transform_", "shuffl", "permut", "marlin", "transpos"});
}

Json gathered_beside(const fs::path& source) {
  Json merged = Json::object();
  const auto read = [&](const char* name) {
    Json settings = read_settings_beside(source, name);
    if (!settings.is_object() && has_settings_beside(source, name)) merged[kUnreadable] = name;
    return settings;
  };
  const auto take = [&](const Json& settings) {
    if (settings.is_object()) merged.update(settings);
  };
  // What is in config.json counts over the older files, but may leave keys out.
  take(read("quant_config.json"));
  take(read("quantize_config.json"));
  if (const Json modelopt = read("hf_quant_config.json"); modelopt.is_object())
    take({{"quant_method", "modelopt"}, {"quant_algo", nested(modelopt, {"quantization", "quant_algo"})}});
  const Json model = read("config.json");
  for (const Json* level : {&nested(model, {"text_config"}), &model}) {
    if (const Json& mlx = nested(*level, {"quantization"}); mlx.contains("bits")) {
      take({{"quant_method", "mlx"},
            {"bits", mlx["bits"]},
            {"group_size", nested(mlx, {"group_size"})},
            {"format", nested(mlx, {"mode"})}});
      for (const auto& [layer, own] : mlx.items()) {
        if (own.is_object()) merged["mlx_layers"][layer] = own;
      }
    }
    if (const Json& bits = nested(*level, {"quantization_bit"}); is_set(bits))
      take({{"quant_method", "chatglm"}, {"bits", bits}});
    if (level->contains("expert_dtype")) merged["expert_dtype"] = (*level)["expert_dtype"];
    take(nested(*level, {"compression_config"}));
    take(nested(*level, {"quantization_config"}));
  }
  if (const Json& writer = nested(merged, {"meta", "quantizer"}); !writer.is_null()) merged["quantizer"] = Json(writer);
  return merged;
}

void read_blocks(const Json& settings, Markers& markers) {
  const auto add = [&](const Json& block) {
    const bool is_block = block.is_array() && block.size() == 2 && size_setting(block[0]) && size_setting(block[1]);
    if (is_block) markers.blocks.push_back(block.get<Shape>());
    return is_block;
  };
  markers.has_only_blocks = add(nested(settings, {"weight_block_size"}));
  for (const Json& group : nested(settings, {"config_groups"})) {
    add(nested(group, {"weights", "block_structure"}));
    add(Json::array({1, nested(group, {"weights", "group_size"})}));
    if (const auto bits = size_setting(nested(group, {"weights", "num_bits"}));
        bits && nested(group, {"weights", "type"}) != "float")
      markers.integer_bits.insert(*bits);
  }
}

Markers markers_from(const Json& all) {
  Markers markers;
  Json settings = Json::object();
  for (const auto& [key, value] : all.items()) {
    const bool is_strange = hints_at_another_meaning(key, value);
    if (is_strange) markers.objection = fmt("its config sets {}, whose effect is not known", in_quotes(key));
    if (is_strange || (is_understood(key) && !value.is_null())) settings[key] = value;
  }
  if (settings.empty()) return markers;
  markers.settings = dump_json(settings);
  const auto first = [&](std::initializer_list<const char*> keys) -> const Json& {
    const auto* key = std::ranges::find_if(keys, [&](const char* name) { return settings.contains(name); });
    return nested(settings, {key == keys.end() ? "" : *key});
  };
  markers.method = text_setting(first({"quant_method"}));
  if (markers.method.empty() && settings.contains("w_bit")) markers.method = "awq";
  markers.variant =
      text_setting(markers.method == "awq" ? first({"version", "checkpoint_format", "format"})
                                           : first({"packing_format", "checkpoint_format", "quant_algo", "format"}));
  markers.differs_by_layer = is_set(first({"dynamic"})) || is_set(first({"extra_config"}));
  if (!markers.differs_by_layer) markers.bits = size_setting(first({"bits", "w_bit"}));
  const Json& group = first({"group_size", "q_group_size"});
  markers.group_size = group == -1 ? -1 : size_setting(group);
  read_blocks(settings, markers);
  for (const auto& [layer, own] : first({"mlx_layers"}).items()) {
    markers.mlx_layers[layer + "."] = {size_setting(nested(own, {"bits"})).value_or(0),
                                       size_setting(nested(own, {"group_size"})).value_or(0),
                                       text_setting(nested(own, {"mode"}))};
  }
  markers.has_fp4_experts = text_setting(first({"expert_dtype"})) == "fp4";
  markers.is_from_gptqmodel = mentions(dump_json(first({"quantizer"})), {"gptqmodel"});

  const std::string semantics = text_setting(first({"weight_scale_semantics"}));
  markers.divides_by_scales = semantics == "inverse";
  if (!semantics.empty() && !markers.divides_by_scales)
    markers.objection = fmt("its weight_scale_semantics is {}", in_quotes(semantics));
  if (settings.contains(kUnreadable))
    markers.objection = fmt("{} is not valid JSON", printable(text_setting(settings[kUnreadable])));

  std::vector<std::string> words{markers.method, markers.variant == markers.method ? "" : markers.variant,
                                 markers.bits ? counted(*markers.bits, "bit") : ""};
  std::erase(words, "");
  markers.scheme = printable(join(words, ", "));
  return markers;
}

Json settings_in(const TensorFile& file, const char* key) {
  const auto found = file.metadata.find(key);
  if (found == file.metadata.end()) return {};
  try {
    if (Json settings = parse_json(found->second); settings.is_object()) return settings;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the marker is unreadable either way.
  }
  return {{kUnreadable, fmt("the metadata's {}", key)}};
}

}  // namespace

Markers Markers::beside(const fs::path& source) { return markers_from(gathered_beside(source)); }

Markers Markers::of(const TensorFile& file) {
  const Json own = settings_in(file, kSettingsKey);
  Markers markers = own.is_object() ? markers_from(own) : file.source.empty() ? Markers() : beside(file.source);
  const Json comfy = settings_in(file, kLayersKey);
  if (comfy.is_null()) return markers;
  const Json& layers = nested(comfy, {"layers"});
  if (!layers.is_object()) markers.objection = fmt("its {} lists no layers", kLayersKey);
  for (const auto& [layer, marker] : layers.items())
    markers.layers[layer + "."] = dump_json(marker.is_string() ? Json{{"format", marker}} : marker);
  return markers;
}

LayerMarker::LayerMarker(std::string_view json) {
  const Json marker = in_context("its comfy_quant", [&] { return parse_json(json); });
  format = text_setting(nested(marker, {"format"}));
  scheme = "ComfyUI " + printable(format);
  if (!is_one_of(format, {"float8_e4m3fn", "float8_e5m2", "int8_tensorwise", "mxfp8", "convrot_w4a4"})) {
    objection = fmt("its marker says {}", in_quotes(format));
    return;
  }
  if (format == "convrot_w4a4" || (format == "int8_tensorwise" && is_set(nested(marker, {"convrot"})))) {
    rotated_group = size_setting(nested(marker, {"convrot_groupsize"})).value_or(0);
    if (rotated_group == 0) objection = "its marker gives no size for its rotation";
  }
  for (const auto& [key, value] : marker.items()) {
    if (key == "convrot_groupsize" || (key == "convrot" && rotated_group > 0)) continue;
    if (!is_set(value) || is_one_of(key, {"format", "full_precision_matrix_mult"})) continue;
    scheme += ", " + printable(key);
    objection = fmt("its marker sets {}", in_quotes(key));
    return;
  }
}

}  // namespace tensorloupe::quantized
