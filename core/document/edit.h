#pragma once

#include <memory>
#include <variant>

#include "core/analysis/repair.h"
#include "core/document/document.h"
#include "tensorloupe/initializer.h"

// Everything that a user can do to a document, as values that can be saved and replayed. Tensors go by their names;
// views, types and numbers by the text that one would type.
namespace tensorloupe {
namespace edit {

// A tensor to take values from.
struct Donor {
  std::shared_ptr<const Document> document;  // As it was then. Null for the one that is edited.
  std::string tensor, view;
};

struct Initialize {
  std::string tensor, view;
  Initializer initializer;
  uint64_t seed = 0;
};
struct InitializeNetwork {
  uint64_t seed = 0;
};
struct Fill {
  std::string tensor, view, value;
};
struct SetElement {
  std::string tensor, view;
  Index index;
  std::string value;
};
struct Mend {
  std::string tensor, view;
  Repair repair;
  std::vector<std::string> others;  // Whole.
};

struct Resize {
  std::string tensor;
  Shape shape;
  std::string fill;
};
struct AppendValues {
  std::string tensor;
  int axis = 0;
  std::string values;  // Slice after slice, or one for a whole slice.
};
struct AppendTensor {
  std::string tensor;
  int axis = 0;
  Donor donor;
};
struct Cast {
  std::string tensor, dtype;
};
struct Relayout {
  std::string tensor;
  Order order = Order::row_major;
  int64_t pitch = 0;
};
struct MakeContiguous {
  std::string tensor, view;
};
struct Reinterpret {
  std::string tensor;
  Reading reading;
  std::string alias;  // If set, the result is added under this name.
};
struct Alias {
  std::string tensor, view, name;
};
struct Pack {
  std::vector<std::string> tensors;
};
// The memory panel's. With no scheme, it sets the pitch.
struct LayOut {
  std::string tensor, scheme;
  Shape tile;
  int64_t pitch = 0;
};
struct Restride {
  std::string tensor, view;
  Layout layout;
};

struct Rename {
  std::string pattern, replacement;
};
struct Delete {
  std::vector<std::string> tensors;
};
struct Copy {
  Donor donor;
  std::string name;
};
struct SetMetadata {
  std::string key;
  std::optional<std::string> value;
};

}  // namespace edit

struct Edit {
  template <class Kind>
    requires(!std::same_as<Kind, Edit>)
  Edit(Kind kind) : what(std::move(kind)) {}

  std::variant<edit::Initialize, edit::InitializeNetwork, edit::Fill, edit::SetElement, edit::Mend, edit::Resize,
               edit::AppendValues, edit::AppendTensor, edit::Cast, edit::Relayout, edit::MakeContiguous,
               edit::Reinterpret, edit::Alias, edit::Pack, edit::LayOut, edit::Restride, edit::Rename, edit::Delete,
               edit::Copy, edit::SetMetadata>
      what;
};

// One step of the history, unless it changes nothing. See Document::edit for `gesture`.
void apply_edit(Document& document, const Edit& edit, uint64_t gesture = 0);

struct Rebuilt {
  Document::Replacement replacement;
  std::string label;
};
// What the edit would make, if it is one that gives a tensor new memory.
std::optional<Rebuilt> rebuilt_by(const Document& document, const Edit& edit);

}  // namespace tensorloupe
