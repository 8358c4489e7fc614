#pragma once

#include "core/formats/stored_elements.h"

// NumPy's structured arrays.
namespace tensorloupe {

struct RecordType {
  // From the list that a header gives as its descr, and whatever follows that.
  explicit RecordType(std::string_view descr);

  struct Field {
    std::string name;
    std::string type;
    int64_t offset;
    Shape shape;
  };

  std::vector<Field> fields;
  int64_t bytes = 0;
  bool has_objects = false;  // The array is then a pickle.
};

// `bytes` has the array's shape, and then an axis for a record's bytes.
LazyTensor field_of(const LazyTensor& bytes, const RecordType::Field& field);

}  // namespace tensorloupe
