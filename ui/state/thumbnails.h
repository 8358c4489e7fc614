#pragma once

#include <imgui.h>

#include <map>
#include <optional>

#include "core/tasks/latest.h"
#include "ui/kit/surface.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// Small pictures, made in the background for the tensors that are on screen.
class Thumbnails {
 public:
  using Key = std::pair<uint64_t, size_t>;  // Whose picture it is; the values may change under it.

  enum class Source : uint8_t { local, live, remote };

  void draw(Session& session, Key key, const LazyTensor& tensor, ImVec2 corner, float side,
            Source source = Source::local);
  // Once a frame: stops work on pictures that have scrolled away, and frees old ones.
  void sweep();

 private:
  struct Subject {
    bool operator==(const Subject& other) const {
      return !storage.owner_before(other.storage) && !other.storage.owner_before(storage) && dark == other.dark &&
             side == other.side && dtype == other.dtype && layout == other.layout;
    }

    std::weak_ptr<const LazyStorage> storage;  // Weak, or a picture would keep a closed file's memory.
    DType dtype;
    Layout layout;
    bool dark;
    int side;
  };

  struct Entry {
    explicit Entry(TaskQueue& queue) : image(queue) {}

    Latest<Subject, Image> image;
    std::optional<Subject> uploaded;
    std::unique_ptr<Bitmap> texture;
    int last_frame = 0;
    Clock::time_point rests_until;
  };

  std::map<Key, Entry> entries_;
};

}  // namespace tensorloupe::ui
