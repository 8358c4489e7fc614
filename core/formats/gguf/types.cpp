#include <array>

#include "core/base/text.h"
#include "core/formats/gguf/gguf.h"
#include "core/tensor/block_types.h"

namespace tensorloupe::gguf {
namespace {

struct PlainType {
  uint32_t id;
  DType dtype;
};

constexpr auto kPlainTypes = std::to_array<PlainType>({{0, DType::f32},
                                                       {1, DType::f16},
                                                       {24, DType::i8},
                                                       {25, DType::i16},
                                                       {26, DType::i32},
                                                       {27, DType::i64},
                                                       {28, DType::f64},
                                                       {30, DType::bf16}});

}  // namespace

std::optional<DType> type_with_id(uint32_t id) {
  if (const auto* plain = std::ranges::find(kPlainTypes, id, &PlainType::id); plain != kPlainTypes.end())
    return plain->dtype;
  const auto* block = std::ranges::find(kBlockTypes, static_cast<int>(id), &BlockType::ggml_id);
  return block == kBlockTypes.end() ? std::nullopt : std::optional(block->dtype);
}

std::optional<uint32_t> id_of(DType dtype) {
  if (is_block_type(dtype)) return block_type(dtype).ggml_id;
  const auto* plain = std::ranges::find(kPlainTypes, dtype, &PlainType::dtype);
  return plain == kPlainTypes.end() ? std::nullopt : std::optional(plain->id);
}

DType held_as(DType dtype) {
  const Encoding& type = info(dtype).encoding;
  if (id_of(dtype) || type.bits > 32) return dtype;
  if (type.kind == Kind::floating) return DType::f32;
  if (type.bits < 8 || dtype == DType::boolean) return DType::i8;
  return type.bits == 8 ? DType::i16 : type.bits == 16 ? DType::i32 : DType::i64;
}

LazyTensor with_swapped_fields(const LazyTensor& bytes, DType dtype) {
  const auto& type = block_type(dtype);
  if (type.words < 0) fail("the big-endian form of {} is not defined", dtype_name(dtype));
  return made_on_host(DType::u8, bytes.layout.shape, {bytes}, [type](auto inputs, const Tensor& output) {
    std::copy_n(inputs.front().storage.data(), output.storage.bytes, output.storage.data());
    for (int64_t at = 0; at < output.storage.bytes; at += type.bytes) {
      std::byte* word = output.storage.data() + at + type.first_word;
      for (int i = 0; i < type.words; ++i, word += 2) std::swap(word[0], word[1]);
      // Their fifth bits are read as one 32-bit number.
      if (type.dtype == DType::q5_0 || type.dtype == DType::q5_1) std::reverse(word, word + 4);
    }
  });
}

}  // namespace tensorloupe::gguf
