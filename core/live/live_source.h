#pragma once

#include <unordered_map>

#include "core/document/workspace.h"
#include "core/live/listener.h"
#include "core/live/trend.h"
#include "core/viewing/diff_view.h"

namespace tensorloupe {

// What one program shows or watches under one name, and the document that stands for it.
class LiveSource {
 public:
  struct Entry {
    link::Listed listed;
    std::optional<Snapshot> latest;
    std::optional<int64_t> absent_at;  // The last step at which it had no value, unless it has had one since.
    Trend trend;
    Clock::time_point refreshed;
    uint32_t place = 0;  // In the program's order.
  };

  explicit LiveSource(std::string title) : title_(std::move(title)) {}

  // Keeps it until apply().
  void receive(Arrival arrival);
  void lose_program() { is_connected_ = false; }
  // Brings the document up to date. When paused, only with tensors that it lacks. Returns whether a document appeared.
  bool apply(Workspace& workspace, bool is_paused);

  // What to ask the program for next, if that has changed. All of `current` is among it, so that a formula's operands
  // are of one step. The others take turns.
  std::optional<link::Want> next_want(std::span<const size_t> current, std::span<const size_t> others, bool wants_all);

  uint64_t peer() const { return peer_; }
  const std::string& name() const { return name_; }  // As the program calls it.
  const std::string& program() const { return program_; }
  const std::shared_ptr<Document>& document() const { return document_; }  // Null once it is closed.
  void forget_document();
  std::span<const Entry> entries() const { return entries_; }  // As in the document.

  bool is_connected() const { return is_connected_; }
  bool is_watched() const { return state_ != link::SourceState::shown; }
  bool takes_requests() const { return is_connected_ && state_ == link::SourceState::watched; }
  int64_t step() const { return step_; }
  bool is_all_of_one_step() const;  // Or was said to have no value at that step.
  bool has_older_values() const;
  // Whether a tensor is small and old enough to be asked for again for its thumbnail alone.
  bool is_due_for_a_glance(size_t tensor) const;
  // The step of a tensor's values, if the program has long since sent others without it.
  std::optional<int64_t> outdated_since(size_t tensor) const;
  void drop_older_values();
  // Where NaN or infinities were seen first, and whether they may have begun elsewhere. Empty if none were.
  std::string trouble() const;
  // Null unless this is the evidence of one.
  const link::BlowUp* blow_up() const { return caption_.blow_up ? &*caption_.blow_up : nullptr; }
  // True once after that has come.
  bool take_alarm() { return std::exchange(has_alarm_, false); }
  // For a blow-up's first bad tensor.
  std::optional<Counterpart> last_finite_beside(const TensorHandle& tensor) const;
  // Why a tensor has no values to show.
  std::string why_empty(size_t tensor) const;

 private:
  bool relist(std::vector<link::Listed> listing);
  LazyTensor tensor_of(const Entry& entry) const;
  std::shared_ptr<Document> new_document() const;

  std::string title_;
  std::string name_;
  std::string program_;
  uint64_t peer_ = 0;
  bool is_connected_ = false;
  link::SourceState state_ = link::SourceState::shown;
  int64_t step_ = 0;
  link::Caption caption_;
  bool has_alarm_ = false;
  std::optional<Arrival> waiting_;
  bool begins_again_ = false;  // The old run's values must not pass for the new one's.
  Clock::time_point last_applied_;

  std::vector<Entry> entries_;
  std::unordered_map<std::string, size_t> indices_;
  std::shared_ptr<Document> document_;
  std::vector<size_t> asked_;
  size_t turn_ = 0;
  Clock::time_point next_turn_;
  std::optional<Clock::time_point> work_begun_;  // On the last update, until the next is asked for.
};

}  // namespace tensorloupe
