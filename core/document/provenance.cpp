#include "core/document/provenance.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/document/samples.h"
#include "core/formats/text/table.h"
#include "core/store/edits.h"

namespace tensorloupe {

TensorFile made_from(const Provenance& provenance) {
  if (const auto* sample = std::get_if<FromSample>(&provenance)) {
    const auto found = std::ranges::find(all_samples(), sample->title, &Sample::title);
    if (found == all_samples().end()) fail("there is no sample {}", in_quotes(sample->title));
    return found->make();
  }
  if (const auto* pasted = std::get_if<FromText>(&provenance)) {
    TensorFile file = pasted->dialect == TableDialect()
                          ? read_pasted_text(pasted->text, "pasted")
                          : read_table(file_of_text(pasted->text, "pasted.txt"), pasted->dialect);
    file.partly_read.clear();
    return file;
  }
  const auto& [dtype, shape, order, initializer, seed] = std::get<FromInitializer>(provenance);
  Pcg32 generator(seed);
  return {"new", {{"tensor", new_tensor(parse_dtype(dtype), shape, order, initializer, generator)}}};
}

}  // namespace tensorloupe
