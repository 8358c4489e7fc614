#include "core/base/text.h"
#include "core/formats/tcnn/encodings.h"
#include "core/formats/tcnn/settings.h"
#include "core/formats/tcnn/trainer.h"

namespace tensorloupe::tcnn {
namespace {

struct Config {
  Json json;
  std::string origin;  // For messages.
  bool is_neighbour = false;
};

bool describes_network(const Json& json) { return json.contains("network") || json.contains("encoding"); }

Json read_config(const std::filesystem::path& path) {
  constexpr int64_t kLargestConfig = int64_t{16} << 20;
  const InputFile file(path);
  if (file.size() > kLargestConfig) fail("{} are too much for a config", short_bytes(file.size()));
  return parse_json(file.read_text(0, file.size()), Comments::allowed);
}

std::optional<Config> find_config(const JsonTree& tree, const OpenOptions& options, std::vector<std::string>& notes) {
  if (!options.config.empty()) {
    const std::string origin = printable(options.config.string());
    return Config{in_context(origin, [&] { return read_config(options.config); }), origin};
  }
  for (const Json* embedded : {&tree.root, tree.root.contains("config") ? &tree.root["config"] : nullptr}) {
    if (embedded == nullptr || !describes_network(*embedded)) continue;
    Config config{Json::object(), "the embedded config"};
    for (const char* key : {"network", "encoding", "rgb_network", "dir_encoding", "n_input_dims", "n_output_dims"}) {
      if (embedded->contains(key)) config.json[key] = (*embedded)[key];
    }
    return config;
  }
  const std::filesystem::path& path = tree.file->path();
  const std::string stem = path.stem().string();
  for (const std::string& name : {stem + ".config.json", stem + "_config.json", std::string("config.json")}) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path.parent_path() / name, ignored)) continue;
    try {
      Json json = read_config(path.parent_path() / name);
      if (describes_network(json)) return Config{std::move(json), printable(name), true};
    } catch (const Error& error) {
      notes.push_back(fmt("ignored {}: {}", printable(name), error.what()));
    }
  }
  return std::nullopt;
}

std::optional<int64_t> dims_from(std::optional<int64_t> given, const char* key, const Json& config, const Json& root) {
  if (given) return given;
  for (const Json* holder : {&config, &root}) {
    if (holder->contains(key)) return count_setting(*holder, key, 0, 1, kMostDims);
  }
  return std::nullopt;
}

void show_as(Network network, TensorFile& file) {
  Trainer trainer = *file.trainer;
  file.tensors.clear();
  for (StoredBlob& blob : trainer.blobs) {
    const LazyTensor& flat = blob.flat.tensor;
    const bool is_parameters = blob.role == StoredBlob::Role::parameters;
    if (blob.role != StoredBlob::Role::density_grid && flat.layout.count() == network.parameter_count()) {
      blob.parts.clear();
      BackToBack packer;
      for (const Part& part : network.parts) {
        blob.parts.push_back(
            {is_parameters ? part.name : fmt("{}.{}", blob.flat.name, part.name),
             {flat.storage, flat.dtype, packer.place(element_size(flat.dtype), part.shape, Order::row_major)},
             !is_parameters});
      }
    }
    file.tensors.insert(file.tensors.end(), blob.parts.begin(), blob.parts.end());
  }
  trainer.network = std::move(network);
  file.trainer = std::make_shared<const Trainer>(std::move(trainer));
}

}  // namespace

void cut_into_layers(TensorFile& file, const OpenOptions& options) {
  const JsonTree& tree = *file.tree;
  const std::optional<Config> config = find_config(tree, options, file.notes);
  if (!config && options.asks_for_layers()) fail("the dims need a config, and none is in the file or beside it");
  if (!config && options.guesses_dims)
    file.notes.emplace_back("with the network's config, File > Cut into layers shows its layers");
  if (!config) return;
  if (is_snapshot(tree) && (options.input_dims || options.output_dims))
    fail("an instant-ngp snapshot's mode settles its dims; leave them out");
  const int64_t count = file.trainer->blobs.front().flat.tensor.layout.count();
  try {
    const Dims dims{dims_from(options.input_dims, "n_input_dims", config->json, tree.root),
                    dims_from(options.output_dims, "n_output_dims", config->json, tree.root)};
    // A script's tensors should not change on a guess, just because a file has appeared next to its own.
    if (config->is_neighbour && !dims.input && !dims.output && !options.guesses_dims) {
      file.notes.push_back(
          fmt("found {}; add --input-dims and --output-dims to cut the layers with it", config->origin));
      return;
    }
    Network network = is_snapshot(tree) ? fit_snapshot(config->json, *file.trainer->node, count)
                                        : fit_network(config->json, dims, count);
    if (config->is_neighbour || !network.assumptions.empty()) {
      file.notes.push_back(fmt("cut into layers with {}{}{}", config->origin, network.assumptions.empty() ? "" : "; ",
                               join(network.assumptions, "; ")));
    }
    show_as(std::move(network), file);
  } catch (const Error& error) {
    if (options.asks_for_layers()) fail("{}: {}", config->origin, error.what());
    file.notes.push_back(fmt("left the parameters flat; {}: {}", config->origin, error.what()));
  }
}

}  // namespace tensorloupe::tcnn
