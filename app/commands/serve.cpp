// The other end of Python's tensorloupe.open. It is a process of its own so that our readers' libraries never meet the
// interpreter's. Prints one line of JSON, and then the elements of each tensor whose number comes on stdin.

#include <iostream>

#include "app/commands/commands.h"
#include "app/console.h"
#include "app/inputs.h"
#include "app/json_reports.h"
#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/formats/saved_types.h"

namespace tensorloupe::app {
namespace {

struct ServeArguments : InputOptions {
  void declare(Command& command) {
    declare_file(command);
    command.add("--dtype", &dtype, "");
  }

  std::string dtype;
};

// Other libraries take nothing narrower than a byte.
DType served_type(DType stored, std::optional<DType> floats) {
  const Encoding& type = info(stored).encoding;
  if (type.kind != Kind::floating) return with_whole_byte_integers(stored);
  return floats.value_or(type.bits < 8 ? DType::f32 : value_type(stored));
}

void print_elements(const LazyTensor& stored, DType dtype, TensorCache& cache) {
  const bool is_ready = stored.dtype == dtype && stored.layout.is_dense(Order::row_major);
  const LazyTensor tensor = is_ready ? stored : lazy_dense_copy(stored, Order::row_major, dtype);
  const ByteReader read = element_reader(cache.open(tensor, TensorCache::Use::once), Order::row_major);
  std::string chunk;
  for (int64_t left = memory_bytes(dtype, tensor.layout.count()); left > 0; left -= std::ssize(chunk)) {
    chunk.resize(std::min(left, int64_t{4} << 20));
    read(std::as_writable_bytes(std::span(chunk)));
    print(chunk);
  }
}

void run_serve(const ServeArguments& arguments) {
  const std::optional<DType> floats =
      arguments.dtype.empty() ? std::nullopt : std::optional(parse_dtype(arguments.dtype));
  const TensorFile file = open_input(arguments.path, arguments, Decode::no);
  check_complete(file);
  Json tensors = Json::array();
  for (const NamedTensor& named : file.tensors) {
    const DTypeInfo& type = info(served_type(named.tensor.dtype, floats));
    tensors.push_back({named.name, type.name, type.dlpack_code, type.encoding.bits, named.tensor.layout.shape});
  }
  Json packed = not_decoded_json(file.not_decoded);
  for (const auto& decoding : file.decodings)
    packed.push_back({{"name", decoding->parts.front()}, {"scheme", decoding->scheme}});
  print(dump_json({{"tensors", tensors}, {"metadata", file.metadata}, {"stamp", file.stamp}, {"not_decoded", packed}}) +
        "\n");

  TensorCache cache = single_pass_cache(arguments);
  for (size_t index = 0; std::cin >> index;) {
    const LazyTensor& tensor = file.tensors.at(index).tensor;
    print_elements(tensor, served_type(tensor.dtype, floats), cache);
  }
}

}  // namespace

Command serve_command() { return command_of({"serve", "", {}}, run_serve); }

}  // namespace tensorloupe::app
