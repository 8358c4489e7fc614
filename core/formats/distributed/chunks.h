#pragma once

#include "core/formats/format.h"

// A tensor that several ranks saved, each its own box of it.
namespace tensorloupe {

struct Chunking {
  struct Box {
    Index origin;
    Shape shape;
    int64_t rank;
  };
  // Null if none holds it.
  const Box* box_of(const Index& index) const;

  Shape whole;
  std::vector<Box> boxes;
  // Of a piece in one rank's file, which has no boxes yet: for each axis, what puts the pieces in order along it.
  std::vector<Index> place;
};

struct Chunk {
  Index origin;
  LazyTensor tensor;
  int64_t rank;
};

// Of copies, the first is taken. If the others overlap or leave a gap, the tensor is damaged.
NamedTensor tensor_of_chunks(const std::string& name, DType dtype, const Shape& shape, std::vector<Chunk> chunks,
                             const std::filesystem::path& source);

}  // namespace tensorloupe
