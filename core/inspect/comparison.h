#pragma once

#include <array>
#include <map>
#include <memory>

#include "core/analysis/compare/diff.h"
#include "core/document/workspace_file.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// Two open documents compared tensor by tensor, or one pinned view compared with whatever is current.
class Comparison {
 public:
  using Scan = Latest<std::pair<uint64_t, uint64_t>, std::shared_ptr<const std::vector<PairReport>>>;

  Comparison(TensorCache& cache, TaskQueue& queue) : cache_(cache), scan_(queue) {}

  // Takes away any pin.
  void set_documents(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b);
  // Side 0 is A. Null unless both are open.
  std::shared_ptr<Document> document(int side) const;

  // The values as they are now, so that they can also be compared with their own edits.
  void pin(const TensorHandle& tensor, const View& view);
  void unpin() { pinned_.reset(); }
  const std::string* pinned_label() const { return pinned_ ? &pinned_->label_a : nullptr; }

  // Call once a frame while the results are wanted.
  Scan& update();
  // Call once a frame. A side that is no longer open gives way to its successor, if it has one.
  void follow(std::span<const std::shared_ptr<Document>> open);
  std::optional<Counterpart> counterpart_of(const TensorHandle& tensor) const;

  void record(SavedWorkspace& workspace) const;
  void restore(const SavedWorkspace& workspace);

 private:
  struct Partner {
    PairSide side;
    std::string warning;
  };

  void start_over(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b);
  bool is_in_step() const;
  void index_pair(const TensorPair& pair, const std::string& warning);

  TensorCache& cache_;
  std::array<std::weak_ptr<Document>, 2> documents_;
  std::array<uint64_t, 2> lineages_{};
  std::array<uint64_t, 2> rosters_{};
  std::optional<Counterpart> pinned_;
  struct Pin {
    std::weak_ptr<Document> document;
    TensorId tensor = 0;
    View view;
    uint64_t revision = 0;
  } pin_;
  Scan scan_;
  std::shared_ptr<const std::vector<PairReport>> indexed_;
  std::array<std::map<size_t, Partner>, 2> partners_;
};

}  // namespace tensorloupe
