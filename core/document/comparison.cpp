#include "core/document/comparison.h"

#include <ranges>

#include "core/base/text.h"

namespace tensorloupe {

void Comparison::set_documents(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b) {
  documents_ = {a, b};
  pinned_.reset();
  scan_.reset();
  indexed_.reset();
  // Enough for pictures, until the scan has also paired by content.
  index_pairs(a && b ? pair_by_name(a->file(), b->file()) : std::vector<TensorPair>());
}

std::shared_ptr<Document> Comparison::document(int side) const {
  return documents_.at(1 - side).expired() ? nullptr : documents_.at(side).lock();
}

void Comparison::drop_closed() {
  if (document(0)) return;
  scan_.reset();
  indexed_.reset();
}

void Comparison::pin(const TensorHandle& tensor, const View& view) {
  pinned_ = {.tensor = apply_view(tensor.state().whole, view),
             .is_a = true,
             .label_a = fmt("{}{} of {}", tensor.name(), view.text(), tensor.document->title()),
             .meets_whole = false};
}

void Comparison::index_pairs(const std::vector<TensorPair>& pairs) {
  partners_ = {};
  for (const TensorPair& pair : pairs) {
    if (!pair.a || !pair.b) continue;
    if (!pair.a->slice) partners_[0].emplace(pair.a->index, *pair.b);
    if (!pair.b->slice) partners_[1].emplace(pair.b->index, *pair.a);
  }
}

Comparison::Scan& Comparison::update() {
  const std::shared_ptr<Document> a = document(0);
  const std::shared_ptr<Document> b = document(1);
  if (!a) return scan_;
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
    const auto pairs = *indexed_ | std::views::transform(&PairReport::pair);
    index_pairs({pairs.begin(), pairs.end()});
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
    const auto partner = partners_.at(side).find(tensor.index);
    if (tensor.document != document(side) || partner == partners_.at(side).end()) continue;
    const TensorHandle other{document(1 - side), partner->second.index};
    if (!other || (partner->second.slice && other.state().whole.layout.rank() != 3)) continue;
    const bool has_same_name = other.name() == tensor.name();
    std::array labels{tensor.document->title(),
                      has_same_name ? other.document->title() : other.name() + partner->second.view_text()};
    return Counterpart{partner->second.tensor(other.document->file()), side == 1, "A: " + labels.at(side),
                       "B: " + labels.at(1 - side)};
  }
  return std::nullopt;
}

}  // namespace tensorloupe
