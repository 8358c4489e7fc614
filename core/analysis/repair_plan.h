#pragma once

#include "core/analysis/finding.h"
#include "core/analysis/repair.h"
#include "core/formats/tensor_file.h"

// What a repair may touch and what it refuses, for the window and the subcommand alike.
namespace tensorloupe {

class TensorCache;

// What to mend of the stored tensors, so that this one is repaired: itself, or the parts that it is decoded from.
// Nothing is read.
std::vector<RepairTarget> targets_of_repair(const TensorFile& file, size_t tensor, const View& view,
                                            const Repair& repair);
StorageVersions repaired_storages(std::span<const RepairTarget> targets);

// Reads the values. Fails if some would overflow, or the parts of a packed weight cannot hold the result.
RepairOutcome try_repair(const TensorFile& file, size_t tensor, const View& view, const Repair& repair,
                         TensorCache& cache);

// Empty if there is no obvious one.
std::optional<Repair> suggested_repair(const Finding& finding);

struct RepairRequest {
  std::vector<std::string> patterns;  // With none, ids, masks and codes are left alone.
  std::string view;
  Repair repair;
  std::optional<std::string> rows;  // For parse_rows.
};

struct RepairPlan {
  struct Mended {
    std::string name;
    int64_t values;
  };

  std::vector<RepairTarget> targets;
  std::vector<Mended> mended;
  std::vector<std::string> notes;
};
RepairPlan plan_repair(const TensorFile& file, const RepairRequest& request, TensorCache& cache);

}  // namespace tensorloupe
