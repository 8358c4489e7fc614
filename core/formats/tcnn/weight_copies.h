#pragma once

#include <optional>

#include "core/store/lazy_tensor.h"

// The EMA, average and lookahead optimizers keep weights of their own, which inference then uses.
namespace tensorloupe::tcnn {

bool holds_weight_copies(std::string_view blob_name);

// Each list is one flat array, in pieces. Returns `copies`, flat, with the edited value wherever `edited` differs from
// `opened`. Empty unless they are whole copies.
std::optional<LazyTensor> with_edits(const std::vector<LazyTensor>& copies, const std::vector<LazyTensor>& opened,
                                     const std::vector<LazyTensor>& edited);

}  // namespace tensorloupe::tcnn
