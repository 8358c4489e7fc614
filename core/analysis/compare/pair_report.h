#pragma once

#include <array>
#include <string>

#include "core/analysis/compare/explain.h"
#include "core/analysis/compare/pairing.h"

namespace tensorloupe {

// How much of an adapter's update a tensor holds.
struct Merge {
  bool is_right() const { return scale == 1 && is_all && erased <= kMostErased; }

  static constexpr double kMostErased = 0.5;
  double scale = 0;
  double erased = 0;    // The share of that which rounding took.
  bool is_all = false;  // Rounding accounts for whatever else has changed.
  std::string clause;   // What b has, in words that suit any tensor.
};

// From worst to best.
enum class Standing : uint8_t { different, faithful, same, left_out };

struct PairReport {
  // Beyond the tolerance, or in more than values.
  bool differs() const;
  Verdict verdict() const;
  // Its verdict's name, or "unreadable".
  std::string_view label() const;
  std::string message() const;
  // For a step of a trace.
  std::string token_text() const;
  // The relative error, the largest error and the cosine, as text. Empty where there is none.
  std::array<std::string, 3> figures() const;
  // The relative error that is left once all that is known is undone. 1 for a tensor that is missing or misplaced.
  double error() const;

  TensorPair pair;
  LazyTensor a, b;  // As they were compared.
  Explanation explanation;
  std::string problem;            // Why they could not be read. There is then no explanation.
  std::optional<PairSide> holds;  // The tensor of A's that B's is, if it is not this one.
  std::string held_name;
  std::optional<Merge> merge;
  struct Tokens {
    double median;
    double largest;
  };
  std::optional<Tokens> tokens;  // Their relative errors, in a trace.

  Standing standing = Standing::different;
  std::string cause;        // Why, in words that like pairs share.
  std::string warning;      // What the values do not show by themselves.
  bool is_assumed = false;  // No rule says that B needs its transform.
};

// For a tensor that one side lacks.
Explanation explain_lone(const TensorPair& pair);

}  // namespace tensorloupe
