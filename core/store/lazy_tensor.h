#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/compute/backend.h"
#include "core/compute/complex.h"
#include "core/compute/stretches.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "core/tensor/view.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// Each call fills its argument with the next bytes.
using ByteReader = std::function<void(std::span<std::byte>)>;
using ByteSource = std::function<ByteReader()>;

// A ByteSource that can begin anywhere, which lets a storage be read by several threads, or streamed.
struct SeekableSource {
  ByteReader operator()() const;

  ReadAt read_at;
};

ByteReader element_reader(const Tensor& tensor, Order order);

// Why a tensor's values are not to be had.
struct Damage {
  std::string context;  // The file and the tensor.
  std::string reason;
  int64_t missing_bytes = 0;
  bool is_awaited = false;  // Nothing is wrong: a running program has just not sent it.
};

// How to get a storage's bytes, rather than the bytes. It never changes: an edit makes a new one on top of the old.
// So any thread may load it, its address identifies its contents, and undo is a matter of keeping a pointer.
class LazyStorage {
 public:
  using Pointer = std::shared_ptr<const LazyStorage>;

  // `context` starts the message of a failed read. `file_offset` is given where the elements lie in the file, and
  // `is_verbatim` if `source` gives the very bytes there.
  static Pointer read(int64_t bytes, ByteSource source, std::string context, std::optional<int64_t> file_offset = {},
                      bool is_verbatim = false);
  // In memory already, on either device. Nothing may write to it any more.
  static Pointer held(Storage storage);
  // It can be streamed, if the recipe has a grain.
  static Pointer made(int64_t bytes, std::vector<Pointer> inputs, Recipe recipe,
                      std::optional<int64_t> file_offset = {});
  // The recipe finds the bytes of `before` in its output.
  static Pointer changed(Pointer before, Recipe recipe);
  // Cannot be loaded, and neither can anything that is made from it.
  static Pointer damaged(int64_t bytes, Damage damage);

  // Of the sources that it is made from, or its own if it is one.
  int64_t input_bytes() const;
  int64_t bytes() const { return bytes_; }
  std::optional<int64_t> file_offset() const { return file_offset_; }
  bool lies_in_file() const { return file_offset_ && is_verbatim_; }
  const Damage* damage() const { return damage_.get(); }  // Usually null.
  void check_whole() const;

 private:
  friend class TensorCache;

  int64_t bytes_ = 0;
  std::optional<int64_t> file_offset_;
  bool is_verbatim_ = false;
  ReadAt seekable_;  // The same as `source_`. May be null.
  // One of these two is set, unless there is damage.
  ByteSource source_;
  Recipe recipe_;
  std::vector<Pointer> inputs_;  // Of the recipe.
  Pointer before_;               // If the recipe is a change.
  std::shared_ptr<const Damage> damage_;

  // This change and those before it that can be streamed, latest first. Listed when it is first streamed.
  mutable std::once_flag changes_listed_;
  mutable std::vector<std::pair<Reach, const LazyStorage*>> changes_;
  mutable int64_t common_grain_ = 1;

  mutable std::mutex kept_mutex_;
  mutable std::optional<Storage> kept_;  // A copy of the source, which outlives the file.
  mutable ReadAt spilled_;               // Likewise, in a temporary file.
};

// A tensor that need not be in memory yet. TensorCache loads it.
struct LazyTensor {
  int64_t file_bytes() const { return packed_bytes(dtype, layout.count()); }
  Reach byte_reach() const;
  // Whether an edit through one may show in the other.
  bool overlaps(const LazyTensor& other) const {
    return storage == other.storage && byte_reach().meets(other.byte_reach());
  }
  bool operator==(const LazyTensor&) const = default;

  LazyStorage::Pointer storage;
  DType dtype = DType::f32;
  Layout layout;
};

// Shares the storage, unless the view has a reshape that needs a copy.
LazyTensor apply_view(const LazyTensor& tensor, const View& view);
// Unless `dtype` is given, that of a block type is f32.
LazyTensor lazy_dense_copy(const LazyTensor& tensor, Order order, std::optional<DType> dtype = {});
// A tensor of real numbers comes back as it is.
LazyTensor lazy_part(const LazyTensor& tensor, ComplexPart part);

// A row-major tensor that `write` fills on the host, from row-major host copies of `inputs`.
using HostWrite = std::function<void(std::span<const Tensor> inputs, const Tensor& output)>;
LazyTensor made_on_host(DType dtype, const Shape& shape, const std::vector<LazyTensor>& inputs, HostWrite write);

}  // namespace tensorloupe
