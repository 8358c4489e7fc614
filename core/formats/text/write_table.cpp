// A table holds numbers and nothing else, so no name can become a spreadsheet's formula.
#include <cmath>

#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

// A table does not say its type, so these are the digits that give the exact value when read as f64.
std::string real_text(double value) {
  std::string text = std::isnan(value) ? "nan" : fmt("{}", value);
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return text;
}

std::string cell_text(Element element) {
  switch (info(element.dtype).encoding.kind) {
    case Kind::floating:
      return real_text(element.value());
    case Kind::complex: {
      const std::string imaginary = real_text(element.imaginary_part().value());
      return fmt("({}{}{}j)", real_text(element.real_part().value()), imaginary.starts_with('-') ? "" : "+", imaginary);
    }
    case Kind::boolean:
      return element.bits != 0 ? "1" : "0";
    default:
      return to_text(element);
  }
}

void write_table(const SaveJob& job, std::string_view extension, char separator) {
  const NamedTensor& named = only_tensor(job, extension, ".safetensors or .json");
  const Shape& shape = named.tensor.layout.shape;
  if (named.tensor.layout.count() == 0) fail("a table cannot hold the empty shape {}", shape_text(shape));
  const int64_t columns = shape.size() < 2 ? 1 : shape.back();
  if (shape.size() > 2)
    job.notes.push_back(
        fmt("saved shape {} as {}×{}", shape_text(shape), named.tensor.layout.count() / columns, columns));
  const DType dtype = job.dtype_of(named);
  ElementStream stream(job, named, Order::row_major);
  int64_t written = 0;
  for (auto chunk = stream.next(); !chunk.empty(); chunk = stream.next()) {
    for (size_t at = 0; at < chunk.size(); at += element_size(dtype))
      job.out.write(cell_text(Element::load(dtype, &chunk[at])) + (++written % columns == 0 ? '\n' : separator));
  }
}

}  // namespace

void write_csv(const SaveJob& job) { write_table(job, ".csv", ','); }
void write_tsv(const SaveJob& job) { write_table(job, ".tsv", '\t'); }

}  // namespace tensorloupe
