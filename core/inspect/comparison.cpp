#include "core/inspect/comparison.h"

#include <algorithm>

#include "core/analysis/compare/trace.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"

namespace tensorloupe {

void Comparison::set_documents(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b) {
  pinned_.reset();
  has_started_ = true;
  if (adapter() == a || adapter() == b) adapter_.reset();
  is_traced_ = a && b && (is_trace(a->file()) || is_trace(b->file()));
  start_over(a, b);
}

void Comparison::set_traced(bool is_traced) {
  is_traced_ = is_traced;
  has_started_ = true;
  start_over(document(0), document(1));
}

void Comparison::set_adapter(const std::shared_ptr<Document>& adapter) {
  adapter_ = adapter;
  has_started_ = true;
  scan_.reset();
}

void Comparison::start_over(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b) {
  documents_ = {a, b};
  lineages_ = {};
  scan_.reset();
  indexed_.reset();
  partners_ = {};
  by_tensor_ = {};
  if (!a || !b) return;
  lineages_ = {a->lineage(), b->lineage()};
  rosters_ = {a->roster(), b->roster()};
  // Enough for pictures, until the scan has also paired by content.
  for (const TensorPair& pair : pair_by_name(a->file(), b->file())) index_pair(pair, nullptr);
}

std::shared_ptr<Document> Comparison::document(int side) const {
  return documents_.at(1 - side).expired() ? nullptr : documents_.at(side).lock();
}

// Pairs name tensors by their places.
bool Comparison::is_in_step() const {
  return document(0) && rosters_ == std::array{document(0)->roster(), document(1)->roster()};
}

void Comparison::record(SavedWorkspace& workspace) const {
  const auto number_of = [&](const std::shared_ptr<Document>& each) {
    return std::ranges::find(workspace.documents, each) - workspace.documents.begin();
  };
  if (document(0)) workspace.screen["comparison"] = {{"a", number_of(document(0))}, {"b", number_of(document(1))}};
  if (document(0) && adapter()) workspace.screen["comparison"]["adapter"] = number_of(adapter());
  if (document(0)) workspace.screen["comparison"]["trace"] = is_traced_;
  if (!pinned_) return;
  const std::shared_ptr<Document> owner = pin_.document.lock();
  if (const TensorHandle tensor{owner, owner ? owner->place_of(pin_.tensor) : 0};
      tensor && tensor.state().revision == pin_.revision) {
    workspace.screen["pinned"] = {
        {"document", number_of(owner)}, {"tensor", tensor.name()}, {"view", pin_.view.text()}};
  } else {
    workspace.problems.emplace_back("the pinned values are in no document any more, so they are left out");
  }
}

void Comparison::restore(const SavedWorkspace& workspace) {
  const Json sides = workspace.screen.value("comparison", Json::object());
  set_documents(document_numbered(workspace, sides.value("a", Json())),
                document_numbered(workspace, sides.value("b", Json())));
  set_adapter(document_numbered(workspace, sides.value("adapter", Json())));
  is_traced_ = sides.value("trace", Json()) == true;
  has_started_ = false;  // The screen is as it was saved.
  const Json pinned = workspace.screen.value("pinned", Json::object());
  if (const std::shared_ptr<Document> owner = document_numbered(workspace, pinned.value("document", Json()))) {
    const TensorHandle tensor{owner, index_of(owner->file(), string_field(pinned, "tensor"))};
    pin(tensor, parse_view(string_field(pinned, "view"), tensor.state().whole.layout.shape));
  }
}

void Comparison::follow(std::span<const std::shared_ptr<Document>> open) {
  if (lineages_.front() == 0) return;
  std::array<std::shared_ptr<Document>, 2> now;
  for (const int side : {0, 1}) {
    auto found = std::ranges::find(open, documents_.at(side).lock());
    if (found == open.end()) found = std::ranges::find(open, lineages_.at(side), &Document::lineage);
    if (found != open.end()) now.at(side) = *found;
  }
  if (!now[0] || !now[1] || now[0] != document(0) || now[1] != document(1) || !is_in_step()) start_over(now[0], now[1]);
}

void Comparison::stop_fetching() {
  for (const int side : {0, 1}) {
    if (document(side) && is_stand_in(document(side)->file().source)) scan_.cancel();
  }
}

void Comparison::pin(const TensorHandle& tensor, const View& view) {
  pin_ = {tensor.document, tensor.id, view, tensor.state().revision};
  pinned_ = {.tensor = apply_view(tensor.state().whole, view),
             .is_a = true,
             .label_a = fmt("{}{} of {}", tensor.name(), view.text(), tensor.document->title()),
             .meets_whole = false};
}

void Comparison::index_pair(const TensorPair& pair, const PairReport* report) {
  for (const int side : {0, 1}) {
    const std::optional<PairSide>& own = pair.side(side);
    if (own && report != nullptr && by_tensor_.at(side)[own->index] == nullptr)
      by_tensor_.at(side)[own->index] = report;
    // An embedding meets its own counterpart, rather than a copy of that.
    if (!own || own->view || !pair.side(1 - side) ||
        (pair.by == PairedBy::tying && partners_.at(side).contains(own->index)))
      continue;
    partners_.at(side).insert_or_assign(own->index, Partner{*pair.side(1 - side), report});
  }
}

std::array<uint64_t, 3> Comparison::versions() const {
  return {document(0)->version(), document(1)->version(), adapter() ? adapter()->version() + 1 : 0};
}

Comparison::Scan& Comparison::update() {
  const std::shared_ptr<Document> a = document(0);
  const std::shared_ptr<Document> b = document(1);
  if (!a) return scan_;
  if (!is_in_step()) start_over(a, b);
  scan_.request_made_by(versions(), [&] {
    return [&cache = cache_, ours = a->file(), theirs = b->file(), earlier = indexed_, is_traced = is_traced_,
            merged = adapter() ? std::optional(adapter()->file()) : std::nullopt] {
      if (is_traced)
        return std::make_shared<const DiffReport>(compare_traces(ours, theirs, pair_by_name(ours, theirs), cache));
      const std::vector<TensorPair> pairs = [&] {
        const ProgressScope pairing(0, 1, 10);
        return pair_tensors(ours, theirs, cache);
      }();
      const ProgressScope comparing(1, 9, 10);
      return std::make_shared<const DiffReport>(compare_models(
          ours, theirs, pairs, cache, {.adapter = merged ? &*merged : nullptr, .earlier = earlier.get()}));
    };
  });
  if (scan_.result() != nullptr && std::exchange(indexed_, *scan_.result()) != *scan_.result()) {
    partners_ = {};
    by_tensor_ = {std::vector<const PairReport*>(a->file().tensors.size()),
                  std::vector<const PairReport*>(b->file().tensors.size())};
    for (const PairReport& report : indexed_->pairs) index_pair(report.pair, &report);
  }
  return scan_;
}

std::shared_ptr<const DiffReport> Comparison::current_report() const {
  return is_in_step() && scan_.answer() != nullptr && scan_.answer()->key == versions() ? *scan_.result() : nullptr;
}

std::span<const PairReport* const> Comparison::pairs_by_tensor(const Document& own) const {
  for (const int side : {0, 1}) {
    if (is_in_step() && !pinned_ && document(side).get() == &own) return by_tensor_.at(side);
  }
  return {};
}

TensorHandle Comparison::tensor_for(const PairReport& report) const {
  const TensorPair& pair = report.pair;
  const bool a_has_its_own = pair.by == PairedBy::tying && partners_[0].contains(pair.a->index) &&
                             partners_[0].at(pair.a->index).report != &report;
  const int side = pair.a && !pair.a->view && !a_has_its_own ? 0 : 1;
  return {document(side), pair.side(side)->index};
}

std::optional<Counterpart> Comparison::counterpart_of(const TensorHandle& tensor) const {
  if (pinned_) {
    Counterpart counterpart = *pinned_;
    counterpart.label_a = "A: " + counterpart.label_a;
    counterpart.label_b = fmt("B: {}{}", tensor.name(), tensor.state().view.text());
    return counterpart;
  }
  for (const int side : {0, 1}) {
    const auto partner = partners_.at(side).find(tensor.index());
    if (!is_in_step() || tensor.document != document(side) || partner == partners_.at(side).end()) continue;
    const auto& [place, report] = partner->second;
    const TensorHandle other{document(1 - side), place.index};
    if (!other) continue;
    // It may have been edited since it was paired.
    if (place.view && place.view->source_shape() != other.state().whole.layout.shape) continue;
    // A view that needs a copy would give another storage each time.
    const bool is_judged = report != nullptr && current_report() == indexed_;
    const LazyTensor theirs =
        place.view && report != nullptr ? (side == 0 ? report->b : report->a) : place.tensor(other.document->file());
    const std::array labels{tensor.document->title(),
                            other.name() == tensor.name() ? other.document->title() : other.name() + place.view_text()};
    return Counterpart{.tensor = theirs,
                       .is_a = side == 1,
                       .label_a = "A: " + labels.at(side),
                       .label_b = "B: " + labels.at(1 - side),
                       .remark = !is_judged                       ? ""
                                 : report->tokens                 ? report->token_text()
                                 : report->holds || report->merge ? report->message()
                                 : report->warning.empty()        ? ""
                                                                  : report->warning + " " + report->message(),
                       .is_right = is_judged ? std::optional(report->standing != Standing::different) : std::nullopt};
  }
  return std::nullopt;
}

}  // namespace tensorloupe
