#pragma once

#include "core/analysis/quantize/candidates.h"
#include "ui/kit/table.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// A model's size against its error, for each candidate type and for the best mixes, beside the errors by role.
class QuantSizes {
 public:
  // Begins with a sentence in the current line. A click on a type makes it `scheme`.
  void draw(Session& session, const std::shared_ptr<Document>& document, const QuantCandidates& candidates,
            QuantScheme& scheme);

 private:
  void draw_plot(const QuantCandidates& candidates, QuantScheme& scheme, size_t current);
  void draw_roles(Session& session, const std::shared_ptr<Document>& document, const QuantCandidates& candidates,
                  size_t current);

  std::optional<size_t> place_;  // Of the chosen mix, on the frontier.
  std::optional<QuantMix> mix_;
  Table table_;
};

}  // namespace tensorloupe::ui
