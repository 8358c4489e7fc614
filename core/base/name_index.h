#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace tensorloupe {

// Numbers names in the order that they are added, and finds them again. It does not own them. With a model's worth of
// names, std::unordered_map's nodes take longer than reading the file.
class NameIndex {
 public:
  explicit NameIndex(size_t most_names) : slots_(std::bit_ceil(2 * most_names + 2)) { names_.reserve(most_names); }

  // Returns whether it is new. One that is not still takes a number.
  bool add(std::string_view name) {
    const size_t hash = std::hash<std::string_view>()(name);
    Slot& slot = slots_[place_of(name, hash)];
    names_.push_back(name);
    if (slot.number != kEmpty) return false;
    slot = {static_cast<uint32_t>(hash >> 32), static_cast<uint32_t>(names_.size() - 1)};
    return true;
  }

  std::optional<size_t> find(std::string_view name) const {
    const Slot& slot = slots_[place_of(name, std::hash<std::string_view>()(name))];
    return slot.number == kEmpty ? std::nullopt : std::optional<size_t>(slot.number);
  }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;
  struct Slot {
    uint32_t upper_hash = 0;
    uint32_t number = kEmpty;
  };

  size_t place_of(std::string_view name, size_t hash) const {
    for (size_t place = hash;; ++place) {
      const Slot& slot = slots_[place &= slots_.size() - 1];
      if (slot.number == kEmpty || (slot.upper_hash == hash >> 32 && names_[slot.number] == name)) return place;
    }
  }

  std::vector<Slot> slots_;
  std::vector<std::string_view> names_;
};

}  // namespace tensorloupe
