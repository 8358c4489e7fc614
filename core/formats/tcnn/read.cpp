#include <algorithm>
#include <array>
#include <bit>

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/stored_elements.h"
#include "core/formats/tcnn/settings.h"
#include "core/formats/tcnn/trainer.h"

namespace tensorloupe::tcnn {
namespace {

using Role = StoredBlob::Role;
constexpr std::string_view kBlobSuffix = "_binary";

struct OptimizerKey {
  std::string_view name;
  std::optional<DType> dtype;  // Else that of the parameters.
};

// The state has no type tags, so its keys must tell.
constexpr auto kOptimizerKeys = std::to_array<OptimizerKey>({
    {"first_moments", DType::f32},
    {"second_moments", DType::f32},
    {"per_layer_second_moments", DType::f32},
    {"averaged_gradients", DType::f32},
    {"param_steps", DType::u32},
    {"averaged_gradients_half"},
    {"weights_ema"},
    {"weights_lookahead"},
    {"weights_average"},
    {"weights_samples"},
});

DType parameter_type(const Json& trainer, int64_t bytes) {
  if (trainer.contains("params_type")) {
    const std::string& name = string_field(trainer, "params_type");
    if (name != "float" && name != "__half")
      fail("\"params_type\" must be \"float\" or \"__half\", not {}", in_quotes(name));
    return name == "float" ? DType::f32 : DType::f16;
  }
  // Files from before September 2022 do not say.
  const int64_t count = count_field(trainer, "n_params");
  if (count != bytes / 2 && count != bytes / 4)
    fail("{} are neither {} halves nor as many floats", counted(bytes, "byte"), with_commas(count));
  return count == bytes / 2 ? DType::f16 : DType::f32;
}

class TrainerReader {
 public:
  explicit TrainerReader(const JsonTree& tree)
      : tree_(tree), trainer_{is_snapshot(tree) ? &tree.root["snapshot"] : &tree.root} {}

  TensorFile read() && {
    const Json& node = *trainer_.node;
    read_parameters(node);
    for (const auto& [key, value] : node.items()) {
      if (key == "optimizer") {
        read_optimizer(value, key);
      } else if (key == "density_grid_binary") {
        read_density_grid(value, count_setting(node, "density_grid_size", 128, 1, 1 << 10));
      } else if (key != "n_params" && key != "params_type") {
        note_scalar(value, key);
      }
    }
    for (const StoredBlob& blob : trainer_.blobs) file_.tensors.push_back(blob.parts.front());
    file_.format = is_snapshot(tree_) ? "instant-ngp" : "tcnn";
    file_.keeps_order = true;
    file_.trainer = std::make_shared<const Trainer>(std::move(trainer_));
    return std::move(file_);
  }

 private:
  Blob blob_named(const Json& node, const std::string& name) const {
    return in_context(printable(name) + std::string(kBlobSuffix), [&] { return tree_.blob_at(node); });
  }

  StoredBlob& add(const Json& node, Role role, const std::string& name, const Blob& blob, std::optional<DType> fixed) {
    const DType dtype = fixed.value_or(parameter_type_);
    if (blob.bytes % element_size(dtype) != 0)
      fail("{}: {} are not a whole number of {} values", printable(name), counted(blob.bytes, "byte"),
           dtype_name(dtype));
    const NamedTensor flat{name,
                           lazy_elements({dtype, {blob.bytes / element_size(dtype)}}, blob.source,
                                         tensor_context(*tree_.file, name), blob.file_offset),
                           role != Role::parameters};
    return trainer_.blobs.emplace_back(&node, role, !fixed, flat, std::vector{flat});
  }

  void read_parameters(const Json& node) {
    const Blob blob = blob_named(node["params_binary"], "params");
    parameter_type_ = parameter_type(node, blob.bytes);
    const int64_t count = add(node["params_binary"], Role::parameters, "params", blob, {}).flat.tensor.layout.count();
    if (node.contains("n_params") && count_field(node, "n_params") != count) {
      fail("\"n_params\" is {}, but the blob holds {} {} values", with_commas(count_field(node, "n_params")),
           with_commas(count), dtype_name(parameter_type_));
    }
  }

  void read_optimizer(const Json& node, const std::string& path) {
    if (!node.is_structured()) {
      note_scalar(node, path);
      return;
    }
    for (const auto& item : node.items()) {
      const std::string& key = item.key();
      if (!key.ends_with(kBlobSuffix)) {
        read_optimizer(item.value(), fmt("{}.{}", path, key));
        continue;
      }
      const std::string stem = key.substr(0, key.size() - kBlobSuffix.size());
      const std::string name = fmt("{}.{}", path, stem);
      const auto* known = std::ranges::find(kOptimizerKeys, stem, &OptimizerKey::name);
      if (known == kOptimizerKeys.end())
        note_guessed_type(file_, DType::u8, fmt("the type of {} is not known; read as u8", in_quotes(name)));
      skip_if_damaged([&] {
        add(item.value(), Role::optimizer, name, blob_named(item.value(), name),
            known == kOptimizerKeys.end() ? DType::u8 : known->dtype);
      });
    }
  }

  void read_density_grid(const Json& node, int64_t side) {
    skip_if_damaged([&] {
      const Blob blob = blob_named(node, "density_grid");
      if (blob.bytes == 0) return;  // Not trained yet.
      if (!std::has_single_bit(static_cast<uint64_t>(side)) || blob.bytes % (2 * side * side * side) != 0)
        fail("density_grid: {} are not whole cascades of {}³ halves", counted(blob.bytes, "byte"), side);
      StoredBlob& grid = add(node, Role::density_grid, "density_grid", blob, DType::f16);
      grid.parts.front().tensor = from_morton_order(grid.flat.tensor, side);
    });
  }

  // The parameters are still worth seeing, and saving copies the value as it is.
  void skip_if_damaged(const std::function<void()>& read_blob) {
    try {
      read_blob();
    } catch (const Error& error) {
      add_caveat(file_, Caveat::Kind::left_out, fmt("skipped {}", error.what()));
      ++file_.skipped_tensors;
    }
  }

  void note_scalar(const Json& value, const std::string& name) {
    if (value.is_string()) file_.metadata[name] = value.get<std::string>();
    if (value.is_number() || value.is_boolean()) file_.metadata[name] = dump_json(value);
  }

  const JsonTree& tree_;
  Trainer trainer_;
  TensorFile file_;
  DType parameter_type_ = DType::f16;
};

TensorFile read_bare_buffer(const JsonTree& tree) {
  const Blob blob = tree.blob_at(tree.root);
  const std::string name = tree.file->path().stem().string();
  TensorFile file{"tcnn",
                  {{name, lazy_elements({DType::u8, {blob.bytes}}, blob.source, tensor_context(*tree.file, name),
                                        blob.file_offset)}}};
  file.is_untyped = true;
  return file;
}

}  // namespace

bool is_bare_buffer(const JsonTree& tree) {
  const Json& root = tree.root;
  return root.is_binary() || (root.contains("bytes") && root.size() == (root.contains("subtype") ? 2U : 1U));
}

bool is_snapshot(const JsonTree& tree) {
  return tree.root.contains("snapshot") && tree.root["snapshot"].contains("params_binary");
}

bool is_tcnn(const JsonTree& tree) {
  return is_bare_buffer(tree) || is_snapshot(tree) || tree.root.contains("params_binary");
}

TensorFile read_tcnn(const JsonTree& tree) {
  return is_bare_buffer(tree) ? read_bare_buffer(tree) : TrainerReader(tree).read();
}

}  // namespace tensorloupe::tcnn
