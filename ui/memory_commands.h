#pragma once

#include <span>
#include <string>

#include "ui/session.h"

// Commands that change where and how tensors lie in memory. Each is one step of the history. Failures throw.
namespace tensorloupe::ui {

// Before a tensor of this size is promised, since it is built only later.
void check_room(const Session& session, int64_t bytes);

void replace_tensor(Session& session, const LazyTensor& tensor, std::string label, bool keeps_view = true);
void reinterpret_tensor(Session& session, const Reinterpreted& result, std::string label);
// The view becomes the tensor.
void make_contiguous(Session& session);
// Adds `tensor` to the current document, and shows it.
void add_tensor(Session& session, const std::string& name, const LazyTensor& tensor, std::string label);
// The selection or view, as a tensor of its own over the same memory.
void alias_target(Session& session);
// `stem`, with a number if the current document has that name already.
std::string unused_name(const Session& session, const std::string& stem);
void pack_tensors(Session& session, std::span<const size_t> tensors);

}  // namespace tensorloupe::ui
