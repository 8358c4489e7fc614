#pragma once

#include "core/memory/kernel/remedies.h"

namespace tensorloupe {

// All that is shown of a typed access.
struct KernelStudy {
  struct Constant {
    std::string name;
    int64_t value;
    bool is_guessed;
  };
  struct Loop {
    std::string name;
    int64_t iteration;
    int64_t trips;
    std::optional<int64_t> counter;  // Its value, in the warp's first thread that gets there.
  };
  // Over every warp and iteration.
  struct Extremes {
    int64_t loads = 0;
    bool is_complete = true;
    bool is_uniform = true;  // They all cost the same.
    int wavefronts = 0;
    int ideal_wavefronts = 0;  // Of that load.
    std::string conflict_at;   // Such as "warp 3, k = 8". Empty if there is none.
    int64_t sectors = 0;
    std::string fault;  // The first, as a sentence.
  };
  struct Fix {
    std::string title;
    Remedies::Rewrite rewrite;
    std::shared_ptr<const KernelStudy> after;
  };

  std::string thread_text(int lane) const;  // Its threadIdx.
  // One sentence on the whole block, in that memory.
  std::string verdict(ArraySpace in) const;

  TypedAccess typed;  // With the site, the warp and the iterations brought within range.
  std::string site;   // As it is written.
  bool is_store = false;
  bool has_rows = false;
  bool has_cast = false;
  bool depends_on_thread = true;
  ArraySpace space = ArraySpace::unknown;
  std::vector<Constant> constants;
  std::vector<Loop> loops;
  int64_t warps = 1;

  std::string array;
  DType dtype = DType::f32;
  int64_t vector = 1;
  Addressing cells{Layout()};  // A flat array is wrapped after 128 bytes.
  bool is_tensor = false;
  bool is_wrapped = false;
  AccessCost cost;
  std::vector<Index> subscripts;                     // For each of the cost's threads.
  std::vector<std::pair<Index, int64_t>> elsewhere;  // The cells of the other warps, and which.
  Extremes extremes;

  std::optional<Remedies> remedies;  // Only if they are asked for.
  std::optional<Fix> padded;
  std::optional<Fix> swizzled;
};

// Mistakes in the source are FormulaErrors.
KernelStudy study_kernel(const TypedAccess& typed, const Backing& backing, OpenNames open_names,
                         bool finds_remedies = false);

}  // namespace tensorloupe
