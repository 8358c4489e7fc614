#include "core/formats/quantized/decodings.h"

#include <unordered_set>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/quantized/schemes.h"

namespace tensorloupe {
namespace quantized {
namespace {

namespace fs = std::filesystem;

Config config_from(const Json& settings) {
  Config config{.was_found = true};
  const auto text = [&](const char* key) {
    return settings.contains(key) && settings[key].is_string() ? lower_case(settings[key].get<std::string>()) : "";
  };
  const auto size = [](const Json& value) {
    return value.is_number_integer() && value.get<int64_t>() > 0 && value.get<int64_t>() <= INT32_MAX
               ? std::optional(value.get<int64_t>())
               : std::nullopt;
  };
  config.method = text("quant_method");
  config.variant = text(config.method == "awq" || settings.contains("w_bit") ? "version"
                        : settings.contains("checkpoint_format")             ? "checkpoint_format"
                                                                             : "format");
  for (const char* key : {"group_size", "q_group_size"}) {
    if (settings.contains(key)) config.group_size = size(settings[key]);
  }
  for (const Json* block : {&nested(settings, {"weight_block_size"}),
                            &nested(settings, {"config_groups", "group_0", "weights", "block_structure"})}) {
    if (block->is_array() && block->size() == 2 && size(block->front()) && size(block->back()))
      config.block = block->get<Shape>();
  }
  if (const auto group = size(nested(settings, {"config_groups", "group_0", "weights", "group_size"})))
    config.block = {1, *group};
  return config;
}

Config read_config(const fs::path& source) {
  const Json model = read_settings_beside(source, "config.json");
  // What is in config.json counts over the older files, but may leave keys out.
  Json merged = Json::object();
  for (const Json& settings :
       {read_settings_beside(source, "quant_config.json"), read_settings_beside(source, "quantize_config.json"),
        nested(model, {"text_config", "quantization_config"}), nested(model, {"quantization_config"})}) {
    if (settings.is_object()) merged.update(settings);
  }
  return merged.empty() ? Config() : config_from(merged);
}

NameIndex names_of(std::span<const NamedTensor> tensors, size_t further_names) {
  NameIndex names(tensors.size() + further_names);
  for (const NamedTensor& named : tensors) names.add(named.name);
  return names;
}

// Empty if `named` holds no codes. It has no tensor unless one is wanted.
std::optional<NamedTensor> decode_from(const NamedTensor& named, const Model& model, Decode decode) {
  for (const auto match : {match_bitsandbytes, match_gptq_or_awq, match_scaled}) {
    std::optional<Decoding> decoding = match(named, model);
    if (!decoding) continue;
    if (decode == Decode::no) return NamedTensor{.decoding = std::make_shared<const Decoding>(std::move(*decoding))};
    const std::vector<LazyTensor> parts = model.parts_of(*decoding);
    NamedTensor decoded{
        .name = decoding->name, .tensor = decoding->decode(parts), .label = "decoded: " + decoding->scheme};
    decoded.decoding = std::make_shared<const Decoding>(std::move(*decoding));
    return decoded;
  }
  return std::nullopt;
}

std::vector<NamedTensor> decode_all(TensorFile& file, Decode decode) {
  const Model model(file);
  std::vector<NamedTensor> decoded;
  for (NamedTensor& named : file.tensors) {
    try {
      std::optional<NamedTensor> found = decode_from(named, model, decode);
      if (!found) continue;
      named.label = "stored: " + found->decoding->scheme;
      file.decodings.push_back(found->decoding);
      if (decode != Decode::no) decoded.push_back(std::move(*found));
    } catch (const Error& reason) {
      named.label = "stored: codes that cannot be decoded";
      file.notes.push_back(
          fmt("{} is shown as stored, and cannot be decoded: {}", in_quotes(named.name), reason.what()));
    }
  }
  return decoded;
}

}  // namespace

Model::Model(const TensorFile& file) : file_(file) {}

const LazyTensor* Model::find(std::string_view name) const {
  if (!names_) names_ = names_of(file_.tensors, 0);
  const std::optional<size_t> index = names_->find(name);
  return index ? &file_.tensors[*index].tensor : nullptr;
}

std::vector<LazyTensor> Model::parts_of(const Decoding& decoding) const {
  std::vector<LazyTensor> parts;
  for (const std::string& name : decoding.parts) {
    const LazyTensor* part = find(name);
    if (part == nullptr) fail("{} is missing", in_quotes(name));
    parts.push_back(*part);
  }
  return parts;
}

const Config& Model::config() const {
  if (!config_) config_ = read_config(file_.source);
  return *config_;
}

void expect_shape(const LazyTensor& tensor, std::string_view role, const Shape& shape) {
  if (tensor.layout.shape != shape)
    fail("{} has shape {}, where {} would fit", role, shape_text(tensor.layout.shape), shape_text(shape));
}

}  // namespace quantized

bool leaves_config_behind(const TensorFile& file, const std::filesystem::path& destination) {
  if (file.decodings.empty()) return false;
  const quantized::Config before = quantized::read_config(file.source);
  const quantized::Config after = quantized::read_config(std::filesystem::absolute(destination));
  return std::tie(before.variant, before.block, before.group_size) !=
         std::tie(after.variant, after.block, after.group_size);
}

void apply_decodings(TensorFile& file, Decode decode) {
  std::vector<NamedTensor> decoded;
  if (file.format != "onnx" && !file.trainer) decoded = quantized::decode_all(file, decode);
  if (decode == Decode::instead_of_parts) {
    std::map<std::string_view, int64_t> schemes;
    for (const auto& decoding : file.decodings) ++schemes[decoding->scheme];
    for (const auto& [scheme, count] : schemes)
      file.notes.push_back(fmt("decoded {}: {}", counted(count, "weight"), scheme));
    if (schemes.empty())
      file.notes.emplace_back("nothing is decoded: no weights are scaled or packed in a way that Tensorloupe knows");
  }
  if (decode == Decode::no || decoded.empty()) return;
  if (decode == Decode::instead_of_parts) {
    std::unordered_set<std::string_view> parts;
    for (const auto& decoding : file.decodings) parts.insert(decoding->parts.begin(), decoding->parts.end());
    std::erase_if(file.tensors, [&](const NamedTensor& named) { return parts.contains(named.name); });
    file.partly_read = file.source;
  }

  file.tensors.reserve(file.tensors.size() + decoded.size());
  NameIndex taken = quantized::names_of(file.tensors, decoded.size());
  for (NamedTensor& named : decoded) {
    if (decode == Decode::beside_parts || taken.find(named.name)) named.name = named.decoding->name + " (decoded)";
    if (decode == Decode::instead_of_parts) named.decoding = nullptr;
    if (taken.find(named.name)) continue;
    taken.add(file.tensors.emplace_back(std::move(named)).name);
  }
  if (decode == Decode::instead_of_parts) file.decodings.clear();
}

}  // namespace tensorloupe
