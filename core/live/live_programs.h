#pragma once

#include <list>

#include "core/document/workspace.h"

namespace tensorloupe {

class Listener;
class LiveSource;
struct Arrival;
class ListeningSocket;

// The window's side of the link: keeps a document for each source, and asks for what is being looked at.
class LivePrograms {
 public:
  LivePrograms(TensorCache& cache, Jobs& jobs, Workspace& workspace, std::function<void()> wake);
  LivePrograms(const LivePrograms&) = delete;
  LivePrograms& operator=(const LivePrograms&) = delete;
  ~LivePrograms();

  void listen(std::unique_ptr<ListeningSocket> socket);

  // Call at the start of a frame. Returns whether a watch has begun.
  bool take_news(bool holds_still);
  // Once, after a blow-up has come, which pauses the rest and makes its evidence the current document.
  const LiveSource* take_blow_up() { return std::exchange(blown_up_, nullptr); }
  // Call at its end, once the last values are on screen. `listed` are the tensors in sight besides the current one.
  void ask(const TensorHandle& current, std::span<const TensorHandle> listed, bool looks_at_all);

  // Of a watch, if there is one. May be null.
  std::shared_ptr<Document> latest_document() const;
  bool has_running_program() const;
  // Null for any other document.
  const LiveSource* source_of(const std::shared_ptr<Document>& document) const;
  // Asks for every tensor of one step, and pauses once they are there.
  void fetch_all(const std::shared_ptr<Document>& document) { fetching_ = source_of(document); }
  bool is_fetching() const { return fetching_ != nullptr; }

  bool is_paused = false;

 private:
  LiveSource& source_for(const Arrival& arrival);
  void finish_fetching(LiveSource& source);

  TensorCache& cache_;
  Jobs& jobs_;
  Workspace& workspace_;
  std::function<void()> wake_;
  std::list<LiveSource> sources_;
  const LiveSource* fetching_ = nullptr;
  const LiveSource* blown_up_ = nullptr;
  bool gives_way_ = false;
  std::unique_ptr<Listener> listener_;
};

}  // namespace tensorloupe
