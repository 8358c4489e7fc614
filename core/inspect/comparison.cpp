#include "core/inspect/comparison.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe {

void Comparison::set_documents(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b) {
  pinned_.reset();
  start_over(a, b);
}

void Comparison::start_over(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b) {
  documents_ = {a, b};
  lineages_ = {};
  scan_.reset();
  indexed_.reset();
  partners_ = {};
  if (!a || !b) return;
  lineages_ = {a->lineage(), b->lineage()};
  rosters_ = {a->roster(), b->roster()};
  // Enough for pictures, until the scan has also paired by content.
  for (const TensorPair& pair : pair_by_name(a->file(), b->file())) index_pair(pair, "");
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

void Comparison::pin(const TensorHandle& tensor, const View& view) {
  pin_ = {tensor.document, tensor.id, view, tensor.state().revision};
  pinned_ = {.tensor = apply_view(tensor.state().whole, view),
             .is_a = true,
             .label_a = fmt("{}{} of {}", tensor.name(), view.text(), tensor.document->title()),
             .meets_whole = false};
}

void Comparison::index_pair(const TensorPair& pair, const std::string& warning) {
  if (!pair.a || !pair.b) return;
  if (!pair.a->slice) partners_[0].emplace(pair.a->index, Partner{*pair.b, warning});
  if (!pair.b->slice) partners_[1].emplace(pair.b->index, Partner{*pair.a, warning});
}

Comparison::Scan& Comparison::update() {
  const std::shared_ptr<Document> a = document(0);
  const std::shared_ptr<Document> b = document(1);
  if (!a) return scan_;
  if (!is_in_step()) start_over(a, b);
  scan_.request_made_by({a->version(), b->version()}, [&] {
    return [&cache = cache_, ours = a->file(), theirs = b->file(), earlier = indexed_] {
      const std::vector<TensorPair> pairs = [&] {
        const ProgressScope pairing(0, 1, 10);
        return pair_tensors(ours, theirs, cache);
      }();
      const ProgressScope comparing(1, 9, 10);
      return std::make_shared<const std::vector<PairReport>>(
          compare_pairs(ours, theirs, pairs, cache, {}, earlier ? std::span(*earlier) : std::span<const PairReport>()));
    };
  });
  if (scan_.result() != nullptr && std::exchange(indexed_, *scan_.result()) != *scan_.result()) {
    partners_ = {};
    for (const PairReport& report : *indexed_) index_pair(report.pair, report.warning);
  }
  return scan_;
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
    const auto& [place, warning] = partner->second;
    const TensorHandle other{document(1 - side), place.index};
    if (!other) continue;
    // It may have been edited since it was paired.
    const Shape& shape = other.state().whole.layout.shape;
    if (place.slice && (shape.empty() || *place.slice >= shape.front())) continue;
    const std::array labels{tensor.document->title(),
                            other.name() == tensor.name() ? other.document->title() : other.name() + place.view_text()};
    return Counterpart{.tensor = place.tensor(other.document->file()),
                       .is_a = side == 1,
                       .label_a = "A: " + labels.at(side),
                       .label_b = "B: " + labels.at(1 - side),
                       .warning = warning};
  }
  return std::nullopt;
}

}  // namespace tensorloupe
