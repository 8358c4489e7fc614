#pragma once

#include <cstdint>

// What no real file comes near. Past these, a reader refuses at once. docs/formats.md lists them.
namespace tensorloupe {

inline constexpr int64_t kLargestHeader = 100'000'000;  // As in safetensors.
inline constexpr int64_t kMostTensors = 1'000'000;
inline constexpr int64_t kLongestName = 1 << 16;
// Code that walks a tree recurses, so no reader may build one deeper than this.
inline constexpr int kDeepestNesting = 100;
// Of a JSON or MessagePack document outside its tensors.
inline constexpr int64_t kMostValues = 10'000'000;
inline constexpr int64_t kMostPickled = 5'000'000;  // A tensor takes about a dozen.
// A megabyte can inflate to a gigabyte.
inline constexpr int64_t kMostInflated = int64_t{32} << 30;
// Of a tensor that is stored in less than it takes: a sparse or an expanded one.
inline constexpr int64_t kMostUnstoredElements = int64_t{1} << 32;
inline constexpr int64_t kLargestTable = int64_t{2} << 30;
// Leaves room to add sizes to it.
inline constexpr int64_t kLargestOffset = int64_t{1} << 60;

void check_header_size(int64_t bytes);
void check_tensor_count(int64_t count);
void check_nesting(int depth);

// Counts the nodes of a growing tree, and fails when it gets too large or deep for a file of tensors.
class TreeLimits {
 public:
  void add_node(int depth);

 private:
  int64_t nodes_ = 0;
};

}  // namespace tensorloupe
