#pragma once

#include <array>
#include <map>
#include <memory>

#include "core/analysis/compare/diff.h"
#include "core/analysis/finding.h"
#include "core/document/workspace_file.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// Two open documents compared tensor by tensor, or one pinned view compared with whatever is current.
class Comparison {
 public:
  using Scan = Latest<std::array<uint64_t, 3>, std::shared_ptr<const DiffReport>>;

  Comparison(TensorCache& cache, TaskQueue& queue) : cache_(cache), scan_(queue) {}

  // Takes away any pin.
  void set_documents(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b);
  // Side 0 is A. Null unless both are open.
  std::shared_ptr<Document> document(int side) const;

  // With one, B is held to be A with it merged in. It may be null.
  void set_adapter(const std::shared_ptr<Document>& adapter);
  std::shared_ptr<Document> adapter() const { return adapter_.lock(); }

  // Whether the tensors are the steps of one computation. Documents that say so begin that way.
  void set_traced(bool is_traced);
  bool is_traced() const { return is_traced_; }

  // The values as they are now, so that they can also be compared with their own edits.
  void pin(const TensorHandle& tensor, const View& view);
  void unpin() { pinned_.reset(); }
  const std::string* pinned_label() const { return pinned_ ? &pinned_->label_a : nullptr; }

  // Call once a frame while the results are wanted.
  Scan& update();
  // If either side is on a server.
  void stop_fetching();
  // Call once a frame. A side that is no longer open gives way to its successor, if it has one.
  void follow(std::span<const std::shared_ptr<Document>> open);
  std::optional<Counterpart> counterpart_of(const TensorHandle& tensor) const;

  // True once after the documents or the adapter were chosen.
  bool take_start() { return std::exchange(has_started_, false); }
  // Null unless it is of the documents as they are now.
  std::shared_ptr<const DiffReport> current_report() const;
  // The worst pair of each of a document's tensors, or null. Empty unless the last report is about the document.
  std::span<const PairReport* const> pairs_by_tensor(const Document& document) const;
  // The tensor that shows a pair best: one that is there whole.
  TensorHandle tensor_for(const PairReport& report) const;

  void record(SavedWorkspace& workspace) const;
  void restore(const SavedWorkspace& workspace);

  // Whether the model map shows the errors.
  bool is_mapped = false;

 private:
  struct Partner {
    PairSide side;
    const PairReport* report;  // Null until there is one.
  };

  void start_over(const std::shared_ptr<Document>& a, const std::shared_ptr<Document>& b);
  bool is_in_step() const;
  std::array<uint64_t, 3> versions() const;
  void index_pair(const TensorPair& pair, const PairReport* report);

  TensorCache& cache_;
  std::array<std::weak_ptr<Document>, 2> documents_;
  std::weak_ptr<Document> adapter_;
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
  bool has_started_ = false;
  bool is_traced_ = false;
  std::shared_ptr<const DiffReport> indexed_;
  std::array<std::vector<const PairReport*>, 2> by_tensor_;
  std::array<std::map<size_t, Partner>, 2> partners_;
};

}  // namespace tensorloupe
