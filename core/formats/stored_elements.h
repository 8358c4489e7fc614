#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/formats/format.h"

// Between elements as files hold them and as memory does.
namespace tensorloupe {

struct StoredElements {
  DType dtype;
  Shape shape;
  Order order = Order::row_major;
  bool big_endian = false;
};

ByteSource file_range(SharedFile file, int64_t offset);
SharedFile part_of_file(const SharedFile& file, Reach bytes);
std::string tensor_context(const InputFile& file, std::string_view tensor_name);

// `source` gives packed_bytes() bytes. They are unpacked or byte-swapped as they are read.
LazyTensor lazy_elements(const StoredElements& stored, ByteSource source, std::string context,
                         std::optional<int64_t> file_offset);

// At `offset` of the file. If the file ends too soon, the tensor is damaged.
LazyTensor elements_at(const SharedFile& file, int64_t offset, const StoredElements& stored, std::string_view name);
LazyTensor damaged_tensor(const StoredElements& stored, Damage damage);
// For a tensor of `bytes` in a file that has only `present` of them.
Damage cut_short(const InputFile& file, std::string_view name, int64_t bytes, int64_t present);
// Where the range's last run of zeros begins. A download that is allocated in advance has reached no further.
int64_t end_of_nonzero_bytes(const InputFile& file, Reach range);
// Values that were parsed when the file was opened. Complex ones come in pairs.
LazyTensor parsed_elements(std::vector<double> values, const Shape& shape, bool are_complex);

// A tensor's elements in a given order and the job's type, a few megabytes at a time.
class ElementStream {
 public:
  // Adds a note to the job if values are too large or too small for the new type, or are integers that it rounds.
  ElementStream(const SaveJob& job, const NamedTensor& named, Order order);

  // Empty at the end. Valid until the next call.
  std::span<const std::byte> next();
  // With 4- and 6-bit elements packed.
  std::span<const std::byte> next_packed();

 private:
  void convert(int64_t count);
  void note_losses() const;

  const SaveJob& job_;
  const NamedTensor& named_;
  DType from_;
  DType to_;
  int64_t count_;
  int64_t done_ = 0;
  int64_t out_of_range_ = 0;
  int64_t underflowed_ = 0;
  int64_t rounded_integers_ = 0;
  ByteReader reader_;
  std::vector<std::byte> chunk_;
  std::vector<std::byte> converted_;
  std::vector<std::byte> packed_;
};

void write_packed(const SaveJob& job, const NamedTensor& named, Order order);

// Calls work(tensor) for each, with a share of the progress that suits its size.
void for_each_with_progress(std::span<const NamedTensor> tensors, const std::function<void(const NamedTensor&)>& work);

}  // namespace tensorloupe
