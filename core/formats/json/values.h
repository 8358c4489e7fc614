#pragma once

#include "core/formats/stored_elements.h"

// The "values" encoding: nested lists of numbers in index order. docs/json.md defines it.
namespace tensorloupe {

// Gives row-major elements, a byte each for the 4- and 6-bit types, and checks the nesting against the shape.
ByteSource value_list(SharedFile file, int64_t offset, DType dtype, Shape shape);

// `stream` must be in row-major order. Each innermost list takes one line.
void write_value_list(OutputFile& out, ElementStream& stream, DType dtype, const Shape& shape, int indent);

}  // namespace tensorloupe
