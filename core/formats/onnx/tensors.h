#pragma once

#include <map>
#include <string>

#include "core/formats/onnx/protobuf.h"

namespace tensorloupe::onnx {

// What a TensorProto says, without its values.
struct TensorRecord {
  static TensorRecord read(MessageReader& reader, Reach message);

  Reach message;
  std::string name;
  Shape shape;
  uint64_t type = 0;
  std::optional<Reach> raw_data;
  std::map<uint64_t, std::vector<Field>> typed_data;  // By field number: the first two, to tell if there is just one.
  int64_t typed_bytes = 0;
  bool is_external = false;
  std::map<std::string, std::string> external_data;
};

// Finds tensors' values: raw, in the typed fields, or in another file.
class TensorLocator {
 public:
  explicit TensorLocator(SharedFile model) : model_(std::move(model)) {}

  // Fails with the reason for a tensor that we do not read.
  LazyTensor tensor_of(const TensorRecord& record, const std::string& name);
  std::vector<std::filesystem::path> data_files() const;

 private:
  SharedFile data_file(const std::string& location);

  SharedFile model_;
  std::map<std::string, SharedFile> data_files_;
};

}  // namespace tensorloupe::onnx
