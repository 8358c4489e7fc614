#pragma once

#include "core/formats/json/fields.h"
#include "core/runs/timeline.h"

namespace tensorloupe::app {

// What was left as stored or out in reading the files: "not_decoded" if they were decoded, and any "notes".
Json caveats_json(std::span<const TensorFile* const> files);
// Prints a report with those.
void print_json(Json report, const std::vector<const TensorFile*>& files);
Json not_decoded_json(std::span<const Undecoded> weights);

Json exact_number(Element element);

// As `timeline` and `watch` print one checkpoint.
Json step_json(const Step& step);

}  // namespace tensorloupe::app
