#pragma once

#include "core/document/workspace.h"

// A formula's result is a document of one tensor, which follows its operands until it is edited.
namespace tensorloupe {

class FileScope;

// Every open document under its letter, with the current tensor as x. It holds until one of them changes.
FileScope scope_of(const Workspace& workspace);
// As `scope_of` reads it. The result takes the place of the current one, if `may_replace` and nothing depends on that.
void show_result(Workspace& workspace, std::string_view formula, bool may_replace);
// Call once a frame.
void follow_operands(Workspace& workspace);

// The open tensors whose values a result is made of. Any other tensor is its own.
std::vector<TensorHandle> tensors_behind(const TensorHandle& tensor, const Workspace& workspace);

}  // namespace tensorloupe
