#include "core/document/provenance.h"

#include <algorithm>

#include "core/analysis/file_scope.h"
#include "core/base/text.h"
#include "core/document/document.h"
#include "core/document/samples.h"
#include "core/formats/text/table.h"
#include "core/store/edits.h"

namespace tensorloupe {

void derive_anew(FromFormula& formula) {
  FileScope scope;
  scope.follows_renamed_arrays = true;
  for (FormulaSource& source : formula.sources) {
    scope.add(source.letter, source.document->file());
    source.version = source.document->version();
    source.lineage = source.document->lineage();
  }
  formula.derived = nullptr;
  formula.derived = std::make_shared<const Derived>(derive(formula.text, scope));
}

TensorFile made_from(const Provenance& provenance) {
  if (const auto* formula = std::get_if<FromFormula>(&provenance))
    return {"result", {{"result", formula->derived->tensor}}};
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
