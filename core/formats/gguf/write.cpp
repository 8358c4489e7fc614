#include <unordered_map>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace gguf {
namespace {

constexpr int kMostAxes = 4;

// Another format's metadata is all text, so keys that GGUF's readers need as numbers stay out.
Source fresh_source(const TensorFile& file) {
  Source source;
  for (const auto& [key, value] : file.metadata) {
    if (key.empty() || key == "general.alignment" || key.starts_with("split.")) continue;
    source.entries.emplace_back(key, string_bytes(key, source.order) + number_bytes(kStringType, source.order) +
                                         string_bytes(value, source.order));
  }
  return source;
}

// llama.cpp's number for a model that is mostly of this type. It reports that, but goes by the tensors.
std::optional<uint32_t> file_type_of(DType dtype) {
  using enum DType;
  static const std::map<DType, uint32_t> numbers{{f32, 0},   {f16, 1},   {q4_0, 2},  {q4_1, 3},    {q8_0, 7},
                                                 {q5_0, 8},  {q5_1, 9},  {q2_k, 10}, {q3_k, 11},   {q4_k, 14},
                                                 {q5_k, 16}, {q6_k, 18}, {bf16, 32}, {iq4_nl, 25}, {iq4_xs, 30}};
  const auto found = numbers.find(dtype);
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

std::string entry_bytes(const NamedTensor& named, DType dtype, int64_t offset, std::endian order) {
  const Shape& shape = named.tensor.layout.shape;
  const std::optional<uint32_t> id = id_of(dtype);
  if (!id) fail("GGUF has no type {}; choose another, or save to safetensors", dtype_name(dtype));
  std::string bytes = string_bytes(named.name, order) + number_bytes<uint32_t>(shape.size(), order);
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) bytes += number_bytes(*size, order);
  return bytes + number_bytes(*id, order) + number_bytes(offset, order);
}

void write_data(const SaveJob& job, const NamedTensor& named, std::endian order) {
  const DType dtype = job.dtype_of(named);
  if (is_block_type(dtype)) {
    const Reach reach = named.tensor.byte_reach();
    const LazyTensor bytes{named.tensor.storage, DType::u8, {{reach.length()}, {1}, reach.first}};
    write_packed(job, {named.name, order == std::endian::big ? with_swapped_fields(bytes, dtype) : bytes},
                 Order::row_major);
    return;
  }
  if (order == std::endian::little) return write_packed(job, named, Order::row_major);
  ElementStream stream(job, named, Order::row_major);
  for (auto chunk = stream.next(); !chunk.empty(); chunk = stream.next()) {
    std::vector<std::byte> swapped(chunk.begin(), chunk.end());
    for (auto word = swapped.begin(); word != swapped.end(); word += element_size(dtype))
      std::reverse(word, word + element_size(dtype));
    job.out.write(swapped);
  }
}

}  // namespace

void set_file_type(Source& source, DType dtype) {
  constexpr std::string_view kKey = "general.file_type";
  const auto entry =
      std::ranges::find(source.entries, kKey, [](const auto& each) { return std::string_view(each.first); });
  if (entry == source.entries.end()) return;
  if (const std::optional<uint32_t> number = file_type_of(dtype)) {
    entry->second =
        string_bytes(kKey, source.order) + number_bytes(kU32Type, source.order) + number_bytes(*number, source.order);
  } else {
    source.entries.erase(entry);
  }
}

}  // namespace gguf

void write_gguf(const SaveJob& job) {
  using namespace gguf;
  const Source source = job.file.gguf ? *job.file.gguf : fresh_source(job.file);
  std::unordered_map<std::string_view, size_t> places;
  for (const std::string& name : source.tensor_order) places.emplace(name, places.size());
  std::vector<NamedTensor> tensors = job.file.tensors;
  std::ranges::stable_sort(tensors, {}, [&](const NamedTensor& named) {
    const auto place = places.find(named.name);
    return place == places.end() ? places.size() : place->second;
  });

  const auto aligned = [&](int64_t offset) { return divide_up(offset, source.alignment) * source.alignment; };
  const auto pad = [&] { job.out.write(std::string(aligned(job.out.position()) - job.out.position(), '\0')); };
  job.out.write(std::string(kMagic) + number_bytes(source.version, source.order) +
                number_bytes<uint64_t>(tensors.size(), source.order) +
                number_bytes<uint64_t>(source.entries.size(), source.order));
  for (const auto& [key, bytes] : source.entries) job.out.write(bytes);
  int64_t offset = 0;
  for (const NamedTensor& named : tensors) {
    in_context("tensor " + in_quotes(named.name), [&] {
      // What a GGUF file came with is its own readers' business.
      if (!places.contains(named.name) && !can_name_a_tensor(named.name))
        fail("ggml takes names of up to {} bytes, none of them zero; save to safetensors", kLongestTensorName);
      if (!places.contains(named.name) && named.tensor.layout.rank() > kMostAxes)
        fail("ggml takes up to {} axes; reshape it, or save to safetensors", kMostAxes);
      job.out.write(entry_bytes(named, job.dtype_of(named), offset, source.order));
    });
    offset = aligned(offset + packed_bytes(job.dtype_of(named), named.tensor.layout.count()));
  }
  pad();
  for_each_with_progress(tensors, [&](const NamedTensor& named) {
    write_data(job, named, source.order);
    pad();
  });
}

}  // namespace tensorloupe
