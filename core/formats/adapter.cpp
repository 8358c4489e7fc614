#include "core/formats/adapter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>

#include "core/base/names.h"
#include "core/compute/memory.h"
#include "core/formats/model_config.h"
#include "core/formats/quantized/schemes.h"
#include "core/store/products.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

struct FactorNames {
  std::string_view narrowing;
  std::string_view widening;
};

constexpr auto kFactorNames = std::to_array<FactorNames>({{".lora_embedding_A", ".lora_embedding_B"},
                                                          {".lora_A", ".lora_B"},
                                                          {".lora_down", ".lora_up"},
                                                          {".lora.down", ".lora.up"},
                                                          {"_lora.down", "_lora.up"},
                                                          {".lora_linear_layer.down", ".lora_linear_layer.up"},
                                                          {".weight.lora_a", ".weight.lora_b"}});

const FactorNames* spelling_of(std::string_view name) {
  if (name.find("lora") == std::string_view::npos || name.ends_with("bias")) return nullptr;
  const auto* found = std::ranges::find_if(
      kFactorNames, [&](const FactorNames& names) { return name.find(names.narrowing) != name.npos; });
  return found == kFactorNames.end() ? nullptr : found;
}

std::string without(std::string name, std::string_view part) {
  const size_t place = name.find(part);
  return place == std::string::npos ? name : name.erase(place, part.size());
}

Json adapter_settings(const TensorFile& file) {
  if (const auto alpha = file.metadata.find("adapter.lora.alpha"); alpha != file.metadata.end())
    return {{"lora_alpha", parse_real(alpha->second).value_or(0)}};
  if (const auto own = file.metadata.find("lora_adapter_metadata"); own != file.metadata.end())
    return in_context("its lora_adapter_metadata", [&] { return parse_json(own->second); });
  return file.source.empty() ? Json() : read_settings_beside(file.source, "adapter_config.json");
}

// diffusers puts the component's name before each key.
const Json& setting_for(const Json& settings, std::string_view module, const char* key) {
  const Json& own = nested(settings, {fmt("{}.{}", module.substr(0, module.find('.')), key).c_str()});
  return own.is_null() ? nested(settings, {key}) : own;
}

std::optional<double> stated_alpha(const Json& settings, const std::string& module) {
  const Json& patterns = setting_for(settings, module, "alpha_pattern");
  for (const auto& [key, value] : patterns.items()) {
    // PEFT's keys are regular expressions for a name's end, but hold no more than these in practice.
    std::string glob = key;
    std::erase_if(glob, [](char c) { return c == '\\' || c == '$' || c == '^'; });
    while (glob.find(".*") != std::string::npos) glob.erase(glob.find(".*"), 1);
    if (value.is_number() &&
        (matches_glob(module, glob) || (!key.starts_with('^') && matches_glob(module, "*." + glob))))
      return value.get<double>();
  }
  const Json& alpha = setting_for(settings, module, "lora_alpha");
  return alpha.is_number() && alpha != 0 ? std::optional(alpha.get<double>()) : std::nullopt;
}

double only_value(const LazyTensor& tensor) {
  if (tensor.layout.count() != 1) fail("its alpha has shape {}", shape_text(tensor.layout.shape));
  return read_element(TensorCache(Device::cpu, 0).open(tensor), Index(tensor.layout.rank())).value();
}

void check_factors(const Update& update) {
  const Shape& narrowing = update.factors[0].layout.shape;
  const Shape& widening = update.factors[1].layout.shape;
  const bool are_real = std::ranges::all_of(update.factors, [](const LazyTensor& factor) {
    return info(value_type(factor.dtype)).encoding.kind == Kind::floating && factor.layout.count() > 0;
  });
  if (!are_real || narrowing.size() < 2 || widening.size() < 2 || widening[1] != narrowing[0] ||
      element_count(widening) != widening[0] * widening[1])
    fail("its factors are {} and {}", shape_text(narrowing), shape_text(widening));
  // 60 times the largest embedding there is.
  constexpr int64_t kMostValues = int64_t{1} << 38;
  if (element_count(narrowing) / narrowing[0] > kMostValues / widening[0]) fail("it would be too large");
}

Update update_from(const NamedTensor& named, const FactorNames& spelling, const quantized::Model& model,
                   const Json& settings, Adapter& adapter) {
  const size_t place = named.name.find(spelling.narrowing);
  const std::string stem = named.name.substr(0, place);
  const std::string module = without(without(stem, "base_model.model."), ".processor");
  Update update{module + ".weight", {named.name, named.name}};
  update.parts[1].replace(place, spelling.narrowing.size(), spelling.widening);
  update.factors = model.parts_of({.parts = update.parts});
  check_factors(update);
  update.rank = update.factors[0].layout.shape.front();
  update.is_transposed = update.factors[0].layout.rank() == 2 &&
                         (&spelling == kFactorNames.data() || setting_for(settings, module, "fan_in_fan_out") == true);
  std::optional<double> alpha = stated_alpha(settings, module);
  if (const LazyTensor* own = model.find(stem + ".alpha")) {
    alpha = only_value(*own);
    update.parts.push_back(stem + ".alpha");
  }
  const auto rank = static_cast<double>(update.rank);
  if (alpha) update.scale = *alpha / (setting_for(settings, module, "use_rslora") == true ? std::sqrt(rank) : rank);
  if (!alpha) adapter.assumption = "nothing gives the adapter's alpha, so it is taken to equal the rank";
  if (!std::isfinite(update.scale)) fail("its alpha is {}", short_real(update.scale));
  return update;
}

}  // namespace

LazyTensor Update::times(double share) const {
  const auto as_matrix = [](const LazyTensor& factor) {
    return apply_view(factor, View(factor.layout.shape).reshape({factor.layout.shape.front(), -1}));
  };
  const auto turned = [](const LazyTensor& matrix) {
    return apply_view(matrix, View(matrix.layout.shape).transpose());
  };
  const LazyTensor left = as_matrix(factors[1]);
  const LazyTensor right = as_matrix(factors[0]);
  if (is_transposed) return lazy_product(turned(right), turned(left), share * scale);
  const LazyTensor product = lazy_product(left, right, share * scale);
  Shape shape = factors[0].layout.shape;
  shape.front() = left.layout.shape.front();
  return apply_view(product, View(product.layout.shape).reshape(shape));
}

bool holds_adapter(const TensorFile& file) {
  return std::ranges::any_of(file.tensors, [](const NamedTensor& named) { return spelling_of(named.name) != nullptr; });
}

Adapter Adapter::of(const TensorFile& file) {
  Adapter adapter;
  const quantized::Model model(file);
  std::unordered_set<std::string> used;
  try {
    const Json settings = adapter_settings(file);
    for (const NamedTensor& named : file.tensors) {
      const FactorNames* spelling = named.decoding ? nullptr : spelling_of(named.name);
      if (spelling == nullptr) continue;
      adapter.updates.push_back(
          in_context(in_quotes(named.name), [&] { return update_from(named, *spelling, model, settings, adapter); }));
      used.insert(adapter.updates.back().parts.begin(), adapter.updates.back().parts.end());
    }
  } catch (const Error& reason) {
    return {.objection = reason.what()};
  }
  for (const NamedTensor& named : file.tensors) {
    if (named.decoding || used.contains(named.name) || mentions(named.name, {".original_module."})) continue;
    if (mentions(named.name, {"lora_magnitude", "dora_scale"}))
      return {.objection = "it is a DoRA, which also rescales rows"};
    if (mentions(named.name, {"lora_", ".lora", "hada_", "lokr_"}))
      return {.objection = fmt("the effect of {} is not known", in_quotes(named.name))};
    adapter.replacements.push_back(named);
    adapter.replacements.back().name =
        without(without(without(named.name, "base_model.model."), ".base_layer"), ".modules_to_save");
  }
  if (adapter.updates.empty()) adapter.objection = "it holds no LoRA factors";
  return adapter;
}

void list_updates(TensorFile& file, Decode decode) {
  if (!holds_adapter(file)) return;
  const Adapter adapter = Adapter::of(file);
  if (!adapter.objection.empty()) file.notes.push_back("its updates are not shown: " + adapter.objection);
  if (!adapter.assumption.empty()) file.notes.push_back(adapter.assumption);
  std::unordered_set<std::string> taken;
  for (const NamedTensor& named : file.tensors) taken.insert(named.name);
  std::unordered_set<std::string> parts;
  for (const Update& update : adapter.updates) {
    const bool is_beside = decode == Decode::beside_parts || taken.contains(update.target);
    NamedTensor named{update.target + (is_beside ? " (update)" : ""), update.times(1)};
    if (!taken.insert(named.name).second) continue;
    const std::string scheme = fmt("LoRA of rank {}, times {}", update.rank, short_real(update.scale));
    named.label = "update: " + scheme;
    parts.insert(update.parts.begin(), update.parts.end());
    if (decode == Decode::beside_parts) {
      const auto multiply = [update](std::span<const LazyTensor> given) {
        Update edited = update;
        edited.factors = {given[0], given[1]};
        check_factors(edited);
        if (given.size() > 2) edited.scale = only_value(given[2]) / static_cast<double>(update.rank);
        return edited.times(1);
      };
      named.decoding = file.decodings.emplace_back(std::make_shared<const Decoding>(Decoding{
          .name = update.target, .scheme = scheme, .parts = update.parts, .decode = multiply, .is_update = true}));
    }
    file.tensors.push_back(std::move(named));
  }
  if (decode == Decode::beside_parts || parts.empty()) return;
  std::erase_if(file.tensors, [&](const NamedTensor& named) { return parts.contains(named.name); });
  file.partly_read = file.source;
}

}  // namespace tensorloupe
