#pragma once

#include "core/formats/shards.h"

namespace tensorloupe {

inline constexpr const char* kCheckpointListing = ".metadata";
// What torch.distributed.checkpoint saves: that listing, and the ranks' .distcp files beside it.
TensorFile read_distributed_checkpoint(const SharedFile& listing);

// Where the trainers of transformers and verl put a checkpoint's model.
inline bool is_folder_of_ranks(std::string_view name) {
  return name.starts_with("pytorch_model_fsdp") || name == "actor";
}

struct RankName {
  // Empty unless it has a number after "rank".
  static std::optional<RankName> of(const std::string& file_name);

  std::string rest;  // The same for all ranks.
  int64_t rank;
};
// `own` was read from `path`. If it holds pieces of DTensors, the other ranks' files beside it give the rest.
TensorFile with_other_ranks(TensorFile own, const std::filesystem::path& path);

}  // namespace tensorloupe
