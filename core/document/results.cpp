#include "core/document/results.h"

#include <algorithm>
#include <set>

#include "core/analysis/file_scope.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::shared_ptr<Document> open_as(const Workspace& workspace, const std::string& letter) {
  const auto found = std::ranges::find(workspace.documents(), letter, &Document::letter);
  return found == workspace.documents().end() ? nullptr : *found;
}

bool follows(const Document& document) { return document.formula() != nullptr && !document.is_modified(); }

// Open documents, and the closed ones that the current result is made of.
std::map<std::string, std::shared_ptr<const Document>> documents_by_letter(const Workspace& workspace) {
  std::map<std::string, std::shared_ptr<const Document>> documents;
  for (const std::shared_ptr<Document>& open : workspace.documents()) documents.emplace(open->letter(), open);
  if (const TensorHandle& current = workspace.current(); current && current.document->formula() != nullptr) {
    for (const FormulaSource& source : current.document->formula()->sources)
      documents.emplace(source.letter, source.document);
  }
  return documents;
}

const FormulaSource& source_of(const FromFormula& formula, const Operand& operand) {
  return *std::ranges::find(formula.sources, operand.file, &FormulaSource::letter);
}

// SIZE_MAX if it is not there. A packed weight goes before its codes.
size_t place_of_operand(const Document& document, const Operand& operand) {
  const std::vector<NamedTensor>& tensors = document.file().tensors;
  const auto found = std::ranges::find_if(tensors, [&](const NamedTensor& named) {
    return named.weight_name() == operand.name && named.tensor == operand.tensor;
  });
  const auto named =
      found != tensors.end() ? found : std::ranges::find(tensors, operand.name, &NamedTensor::weight_name);
  return named == tensors.end() ? SIZE_MAX : named - tensors.begin();
}

bool is_operand_of_any(const Workspace& workspace, const std::shared_ptr<Document>& document) {
  return std::ranges::any_of(workspace.documents(), [&](const std::shared_ptr<Document>& open) {
    return open->formula() != nullptr &&
           std::ranges::count(open->formula()->sources, document, &FormulaSource::document) > 0;
  });
}

// The edits of a result are on top of the values that it had.
void freeze(Document& result) {
  FromFormula formula = *result.formula();
  for (FormulaSource& source : formula.sources) source.document = std::make_shared<const Document>(*source.document);
  formula.is_frozen = true;
  result.set_formula(std::move(formula));
}

std::shared_ptr<const Document> followed_unseen(const std::shared_ptr<const Document>& closed,
                                                const Workspace& workspace);

// Points at the documents that now stand for its sources. Returns whether any is another, or has changed.
bool find_sources(FromFormula& formula, const Workspace& workspace) {
  bool has_changed = std::exchange(formula.is_frozen, false);
  std::map<std::string, std::string> letters;
  for (FormulaSource& source : formula.sources) {
    // One that was set aside with its edits has left its letter to its successor.
    const bool was_set_aside = source.lineage != source.document->lineage();
    std::shared_ptr<const Document> now = open_as(workspace, was_set_aside ? source.letter : source.document->letter());
    if (!now) now = followed_unseen(source.document, workspace);
    has_changed = std::exchange(source.document, now) != now || has_changed;
    has_changed = has_changed || source.version != source.document->version();
    letters[source.letter] = source.document->letter().empty() ? source.letter : source.document->letter();
  }
  const auto is_kept = [](const auto& entry) { return entry.first == entry.second; };
  std::set<std::string> distinct;
  for (const auto& entry : letters) distinct.insert(entry.second);
  if (std::ranges::all_of(letters, is_kept) || distinct.size() < letters.size()) return has_changed;
  formula.text = with_other_letters(formula.text, letters);
  for (FormulaSource& source : formula.sources) source.letter = letters.at(source.letter);
  return true;
}

LazyTensor derived_again(FromFormula& formula, const LazyTensor& old) {
  const std::shared_ptr<const Derived> before = formula.derived;
  LazyTensor tensor = old;
  try {
    derive_anew(formula);
    if (!before ||
        !std::ranges::equal(before->operands, formula.derived->operands, {}, &Operand::tensor, &Operand::tensor))
      tensor = formula.derived->tensor;
  } catch (const Error& reason) {
    tensor.storage = LazyStorage::damaged(old.storage->bytes(), {"The formula no longer holds", reason.what()});
  }
  return tensor;
}

std::shared_ptr<Document> result_document(const LazyTensor& tensor, const FromFormula& formula) {
  return std::make_shared<Document>(TensorFile{"result", {{"result", tensor}}}, "", formula.text, formula);
}

// A result that was closed goes on following, for those that are made of it.
std::shared_ptr<const Document> followed_unseen(const std::shared_ptr<const Document>& closed,
                                                const Workspace& workspace) {
  if (!follows(*closed)) return closed;
  FromFormula formula = *closed->formula();
  if (!find_sources(formula, workspace)) return closed;
  const LazyTensor tensor = derived_again(formula, closed->state(0).whole);
  const std::shared_ptr<Document> next = result_document(tensor, formula);
  next->set_letter(closed->letter());
  return next;
}

void follow(Workspace& workspace, const std::shared_ptr<Document>& result) {
  FromFormula formula = *result->formula();
  if (!find_sources(formula, workspace)) return;
  const LazyTensor old = result->state(0).whole;
  const LazyTensor tensor = derived_again(formula, old);
  if (tensor == old || (tensor.layout.shape == old.layout.shape && result->has_only_views())) {
    if (tensor != old) result->refresh(std::array{Document::Refreshed{0, tensor}});
    return result->set_formula(std::move(formula));
  }
  workspace.succeed(result, result_document(tensor, formula), workspace.current().document == result);
}

}  // namespace

FileScope scope_of(const Workspace& workspace) {
  FileScope scope;
  for (const auto& [letter, document] : documents_by_letter(workspace)) scope.add(letter, document->file());
  const TensorHandle& current = workspace.current();
  if (!current) return scope;
  scope.set_home(current.document->letter());
  scope.set_subject(current.document->letter(), current.named(), current.state().view.text());
  // From a result, bare names and letters go on meaning what they did when it was typed.
  for (const Document* document = current.document.get();
       document->formula() != nullptr && document->formula()->derived;) {
    const FromFormula& formula = *document->formula();
    if (formula.derived->operands.empty() || formula.is_frozen) break;
    const auto at_home = std::ranges::find(formula.derived->operands, formula.home, &Operand::file);
    const Operand& first = at_home != formula.derived->operands.end() ? *at_home : formula.derived->operands.front();
    document = source_of(formula, first).document.get();
    const size_t place = place_of_operand(*document, first);
    const auto all = documents_by_letter(workspace);
    if (const auto known = all.find(first.file);
        place == SIZE_MAX || known == all.end() || known->second.get() != document)
      break;
    scope.set_home(first.file);
    scope.seek_namesakes_of(first.file, document->file().tensors[place]);
  }
  return scope;
}

void show_result(Workspace& workspace, std::string_view text, bool may_replace) {
  const FileScope scope = scope_of(workspace);
  const auto derived = std::make_shared<const Derived>(derive(text, scope));
  // A name alone is a way to go there.
  if (derived->operands.size() == 1 && derived->operands.front().tensor == derived->tensor) {
    const Operand& only = derived->operands.front();
    const std::shared_ptr<Document> owner = open_as(workspace, only.file);
    if (const TensorHandle tensor{owner, owner ? place_of_operand(*owner, only) : SIZE_MAX})
      return workspace.select(tensor);
  }
  FromFormula formula{.text = derived->formula, .derived = derived, .home = scope.home()};
  for (const auto& [letter, document] : documents_by_letter(workspace)) {
    if (std::ranges::count(derived->operands, letter, &Operand::file) > 0)
      formula.sources.push_back({letter, document, document->version(), document->lineage()});
  }
  for (const std::shared_ptr<Document>& open : workspace.documents()) {
    if (follows(*open) && open->formula()->text == formula.text) return workspace.select({open, 0});
  }
  const std::shared_ptr<Document> old = workspace.current().document;
  const auto result = std::make_shared<Document>(made_from(formula), "", formula.text, formula);
  const bool replaces = may_replace && old && follows(*old) && old->notes().empty() &&
                        !is_operand_of_any(workspace, old) &&
                        std::ranges::count(formula.sources, old, &FormulaSource::document) == 0;
  if (replaces) {
    result->set_letter(old->letter());
    workspace.close(old);
  }
  workspace.add(result);
}

void follow_operands(Workspace& workspace) {
  for (size_t place = 0; place < workspace.documents().size(); ++place) {
    const std::shared_ptr<Document> document = workspace.documents()[place];
    if (follows(*document)) {
      follow(workspace, document);
    } else if (document->formula() != nullptr && !document->formula()->is_frozen) {
      freeze(*document);
    }
  }
}

std::vector<TensorHandle> tensors_behind(const TensorHandle& tensor, const Workspace& workspace) {
  std::vector<TensorHandle> tensors;
  std::set<const Document*> seen;
  for (std::vector pending{tensor}; !pending.empty();) {
    const TensorHandle next = std::move(pending.back());
    pending.pop_back();
    if (!next) continue;
    const FromFormula* formula = follows(*next.document) ? next.document->formula() : nullptr;
    if (formula == nullptr) tensors.push_back(next);
    if (formula == nullptr || !formula->derived || !seen.insert(next.document.get()).second) continue;
    for (const Operand& operand : formula->derived->operands) {
      if (const std::shared_ptr<Document> open = open_as(workspace, operand.file))
        pending.emplace_back(open, place_of_operand(*open, operand));
    }
  }
  return tensors;
}

}  // namespace tensorloupe
