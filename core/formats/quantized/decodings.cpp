#include "core/formats/quantized/decodings.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/base/names.h"
#include "core/formats/format_table.h"
#include "core/formats/quantized/families.h"

namespace tensorloupe {
namespace quantized {
namespace {

using NameSet = std::unordered_set<std::string>;

class Finder {
 public:
  explicit Finder(TensorFile& file) : file_(file), model_(file) {}

  // Returns the names of the tensors that go with packed weights without being needed to decode them.
  NameSet run() && {
    for (const NamedTensor& named : file_.tensors) {
      if (is_widened(named)) continue;
      const std::optional<Family> family = file_.gguf ? std::nullopt : Family::of(named, model_);
      if (family) in_laws_.insert(family->in_laws.begin(), family->in_laws.end());
      scheme_.clear();
      try {
        std::optional<Decoding> found = file_.gguf ? match_ggml_scale(named, model_) : match(named, family);
        if (!found) continue;
        found->decode(model_.parts_of(*found));
        file_.decodings.push_back(std::make_shared<const Decoding>(std::move(*found)));
      } catch (const Error& reason) {
        give_up(named, family.value_or(Family()), reason.what());
      }
    }
    return std::move(in_laws_);
  }

 private:
  std::optional<Decoding> match(const NamedTensor& named, const std::optional<Family>& family) {
    // It carries its own marker.
    if (std::optional<Decoding> marked = match_bitsandbytes(named, model_); marked || !family) return marked;
    const std::string marker_name = family->prefix + "comfy_quant";
    const LazyTensor* marker = model_.find(marker_name);
    const auto listed = model_.markers().layers.find(family->prefix);
    std::optional<Decoding> found;
    if (marker != nullptr || listed != model_.markers().layers.end()) {
      const LayerMarker said(marker != nullptr ? bytes_of(*marker) : listed->second);
      scheme_ = said.scheme;
      if (!said.objection.empty()) throw Error(said.objection);
      found = match_comfy(named, model_, said);
    }
    if (!model_.markers().objection.empty()) throw Error(model_.markers().objection);
    for (const auto matcher : {match_awq_gemv, match_gptq_or_awq, match_mlx, match_compressed_tensors, match_chatglm,
                               match_fp4, match_scaled}) {
      if (!found) found = matcher(named, model_);
    }
    if (!found) throw Error(family->relatives.empty() ? "its scales are missing" : "there is no decoder for it");
    if (marker != nullptr) in_laws_.insert(marker_name);
    for (const std::string& relative : family->relatives) {
      if (relative != marker_name && std::ranges::count(found->parts, relative) == 0)
        fail("the effect of {} is not known", in_quotes(relative));
    }
    return found;
  }

  // A plain cast of an FP8 model leaves its codes in a wider type, beside their scales. A careless decoder leaves
  // weights.
  bool is_widened(const NamedTensor& named) {
    const Encoding& type = info(value_type(named.tensor.dtype)).encoding;
    if (type.kind != Kind::floating || type.bits <= 8 || named.tensor.layout.rank() < 2) return false;
    std::string scales = named.name + "_scale_inv";
    if (model_.find(scales) == nullptr) scales = named.name + "_scale";
    if (model_.find(scales) == nullptr || (!scales.ends_with("inv") && !mentions(model_.markers().method, {"fp8"})))
      return false;
    file_.not_decoded.push_back({named.name,
                                 fmt("FP8 cast to {}", dtype_name(named.tensor.dtype)),
                                 "its scales are still beside it, so it may hold codes rather than weights",
                                 {named.name, scales}});
    return true;
  }

  void give_up(const NamedTensor& named, const Family& family, const std::string& reason) {
    const Markers& markers = model_.markers();
    std::string scheme = markers.has_fp4_experts && named.tensor.dtype == DType::i8 ? "MXFP4" : family.likely_scheme;
    const bool adds_to_marker = scheme.ends_with("FP4") && markers.scheme.find("fp4") == std::string::npos;
    if (!markers.scheme.empty())
      scheme = adds_to_marker ? fmt("{} under a config of {}", scheme, markers.scheme) : markers.scheme;
    if (!scheme_.empty()) scheme = scheme_;
    if (scheme.empty()) scheme = fmt("{} codes with scales", dtype_name(named.tensor.dtype));
    Undecoded& weight = file_.not_decoded.emplace_back(named.name, scheme, reason, family.relatives);
    weight.parts.insert(weight.parts.begin(), named.name);
  }

  TensorFile& file_;
  Model model_;
  NameSet in_laws_;
  std::string scheme_;  // If the layer has a marker of its own.
};

void label_parts(TensorFile& file, NameSet parts) {
  std::unordered_map<std::string_view, std::string> labels;
  for (const auto& decoding : file.decodings) {
    parts.insert(decoding->parts.begin(), decoding->parts.end());
    labels[decoding->parts.front()] = "stored: " + decoding->scheme;
  }
  for (const Undecoded& weight : file.not_decoded) {
    parts.insert(weight.parts.begin(), weight.parts.end());
    labels[weight.name] = "not decoded: " + weight.scheme;
  }
  for (NamedTensor& named : file.tensors) {
    named.is_packed = parts.contains(named.name);
    if (const auto label = labels.find(named.name); label != labels.end()) named.label = label->second;
  }
}

std::vector<NamedTensor> decoded_weights(const TensorFile& file) {
  const Model model(file);
  std::vector<NamedTensor> weights;
  weights.reserve(file.decodings.size());
  for (const auto& decoding : file.decodings) {
    const std::vector<LazyTensor> parts = model.parts_of(*decoding);
    NamedTensor& weight = weights.emplace_back(decoding->name, decoding->decode(parts));
    weight.label = "decoded: " + decoding->scheme;
    weight.decoding = weight.decoded_by = decoding;
    if (parts.front().layout.shape == weight.tensor.layout.shape && !decoding->is_rotated)
      weight.codes = std::make_shared<const LazyTensor>(parts.front());
  }
  return weights;
}

void remove_parts(TensorFile& file, std::span<const NamedTensor> weights, std::span<const std::string> chosen) {
  NameSet parts;
  for (const auto& decoding : file.decodings) parts.insert(decoding->parts.begin(), decoding->parts.end());
  // A scale may be shared with a weight that stays as it is.
  for (const Undecoded& weight : file.not_decoded) {
    for (const std::string& part : weight.parts) parts.erase(part);
  }
  for (const std::string& pattern : chosen) {
    const auto is_reached = [&](const std::string& name) { return name == pattern || matches_glob(name, pattern); };
    if (std::ranges::none_of(weights, is_reached, &NamedTensor::name)) std::erase_if(parts, is_reached);
  }
  std::erase_if(file.tensors, [&](const NamedTensor& named) { return parts.contains(named.name); });
  file.partly_read = file.source;
  std::map<std::string_view, int64_t> schemes;
  for (const auto& decoding : file.decodings) ++schemes[decoding->scheme];
  for (const auto& [scheme, count] : schemes)
    file.notes.push_back(fmt("decoded {}: {}", counted(count, "weight"), scheme));
}

}  // namespace
}  // namespace quantized

std::optional<std::string> settings_left_behind(const TensorFile& file, const std::filesystem::path& destination) {
  using namespace quantized;
  if (format_of(file).is(Format::kNamesItsScales) || file.gguf || std::ranges::none_of(file.tensors, holds_codes))
    return std::nullopt;
  const Markers own = Markers::of(file);
  if (!own.was_found() || own.settings == Markers::beside(std::filesystem::absolute(destination)).settings)
    return std::nullopt;
  return own.settings;
}

std::vector<UndecodedGroup> group_by_scheme(std::span<const Undecoded> weights) {
  std::map<std::string_view, std::vector<const Undecoded*>> schemes;
  for (const Undecoded& weight : weights) schemes[weight.scheme].push_back(&weight);
  std::vector<UndecodedGroup> groups;
  for (const auto& [scheme, members] : schemes) {
    const Undecoded& first = *members.front();
    UndecodedGroup& group = groups.emplace_back(
        fmt("{}{} not decoded ({}): {}", in_quotes(first.name),
            members.size() > 1 ? fmt(" and {} are", counted(std::ssize(members) - 1, "other weight")) : " is", scheme,
            first.reason));
    for (const Undecoded* member : members) group.names.push_back(member->name);
  }
  return groups;
}

void apply_decodings(TensorFile& file, Decode decode, std::span<const std::string> chosen) {
  using namespace quantized;
  NameSet in_laws = format_of(file).is(Format::kNamesItsScales) || file.trainer ? NameSet() : Finder(file).run();
  if (file.decodings.empty() && file.not_decoded.empty()) return;
  label_parts(file, std::move(in_laws));
  for (UndecodedGroup& group : group_by_scheme(file.not_decoded)) file.notes.push_back(std::move(group.text));
  if (decode == Decode::no || file.decodings.empty()) return;

  std::vector<NamedTensor> weights = decoded_weights(file);
  if (decode == Decode::instead_of_parts) remove_parts(file, weights, chosen);
  file.tensors.reserve(file.tensors.size() + weights.size());
  NameIndex taken(file.tensors.size() + weights.size());
  for (const NamedTensor& named : file.tensors) taken.add(named.name);
  for (NamedTensor& named : weights) {
    if (decode == Decode::beside_parts || taken.find(named.name)) named.name += kDecodedSuffix;
    if (decode == Decode::beside_parts) named.codes = nullptr;
    if (decode == Decode::instead_of_parts) named.decoding = nullptr;
    if (taken.find(named.name)) continue;
    taken.add(file.tensors.emplace_back(std::move(named)).name);
  }
  if (decode == Decode::instead_of_parts) file.decodings.clear();
}

}  // namespace tensorloupe
