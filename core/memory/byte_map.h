#pragma once

#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Which tensors lie where in one file or allocation.
struct ByteMap {
  struct Piece {
    size_t tensor;
    std::string name;
    std::string kind;  // Its type and shape.
    Reach bytes;
    int lane = 0;  // Pieces that overlap have different lanes, while there are lanes left.
  };

  static constexpr int kMostLanes = 4;

  std::string title;
  std::string gaps;  // What the bytes between the pieces are.
  int64_t bytes = 0;
  int lanes = 1;
  std::vector<Piece> pieces;  // In order of their first bytes.
};

// The file that `tensor` lies in, if it does, and its allocation, if it is shared or there is no file.
// `on_disk` is the file without its edits, or null if that is no longer what the disk holds.
std::vector<ByteMap> maps_around(const TensorFile& file, const TensorFile* on_disk, size_t tensor);

}  // namespace tensorloupe
