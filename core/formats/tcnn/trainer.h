#pragma once

#include <string>
#include <vector>

#include "core/formats/json/tree_writer.h"
#include "core/formats/tcnn/network.h"

// tiny-cuda-nn's serialized trainers and bare buffers, and instant-ngp's snapshots, which hold a trainer.
namespace tensorloupe::tcnn {

// One binary value of the file, and the tensors that show it.
struct StoredBlob {
  enum class Role : uint8_t { parameters, optimizer, density_grid };

  const Json* node;
  Role role;
  bool has_parameter_type;  // Else its type is fixed.
  NamedTensor flat;
  std::vector<NamedTensor> parts;
};

// Its pointers are into the TensorFile's tree.
struct Trainer {
  const Json* node;
  std::vector<StoredBlob> blobs;  // The parameters come first.
  Network network;                // Without parts if they were not cut.
};

bool is_tcnn(const JsonTree& tree);
bool is_bare_buffer(const JsonTree& tree);
bool is_snapshot(const JsonTree& tree);

// With each blob flat.
TensorFile read_tcnn(const JsonTree& tree);
// Into layers and grid levels, if a config is given, embedded or beside the file.
void cut_into_layers(TensorFile& file, const OpenOptions& options);

bool is_from_tcnn(const TensorFile& file);
// For a format that has both dialects.
bool is_chosen_dialect(const TensorFile& file, const SaveOptions& options);
void write_tcnn(const SaveJob& job, TreeWriter& writer);
// What saving a file in its own dialect would not keep. Empty if nothing.
std::string first_loss(const TensorFile& file, const SaveOptions& options);

// instant-ngp keeps each cascade in Morton order. We show [cascade, z, y, x].
LazyTensor from_morton_order(const LazyTensor& flat, int64_t side);
LazyTensor to_morton_order(const LazyTensor& grid);

}  // namespace tensorloupe::tcnn
