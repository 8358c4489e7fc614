#pragma once

#include "core/document/document.h"
#include "core/formats/json/fields.h"
#include "core/picture/camera.h"
#include "core/picture/coloring.h"

namespace tensorloupe {

// All that decides what a pane shows.
struct ViewState {
  // Held colours stay put while the values change, so that the change shows. A lock also outlasts a change of view or
  // tensor.
  enum class Hold : uint8_t { none, held, locked };

  TensorHandle tensor;
  View view;
  AxisChoice axes;
  Camera camera;
  std::optional<Selection> selection;
  std::array<bool, 2> sorts{};  // Rows, then columns.
  DisplaySettings display;
  Hold hold = Hold::none;
  std::optional<Coloring> coloring;  // Empty until the values have been surveyed.
};

// Without its document.
Json view_record(ViewState state);
// Whatever no longer fits the tensor is left as it would be for a new one.
ViewState view_from(const Json& record, const std::shared_ptr<Document>& document, bool dark_background);

}  // namespace tensorloupe
