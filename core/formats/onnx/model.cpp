// Finds the tensors of an ONNX model: initializers and constants, in every graph and function.
#include <array>

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/onnx/quantizing.h"
#include "core/formats/onnx/tensors.h"
#include "core/formats/sparse.h"

namespace tensorloupe {
namespace onnx {
namespace {

constexpr Reach kWholeFile{0, kLargestOffset};

class ModelReader {
 public:
  explicit ModelReader(const SharedFile& file) : file_(file), reader_(file), locator_(file) {}

  TensorFile read_model() {
    bool has_graph = false;
    try {
      reader_.for_each_field(kWholeFile, [&](const Field& field) {
        read_model_field(field);
        has_graph = has_graph || field.is(7, Wire::counted);
        whole_until_ = has_graph ? field.bytes.end : 0;
      });
    } catch (const Error&) {
      if (whole_until_ == 0) throw;
      note_ignored_bytes(result_, *file_, file_->size() - whole_until_, "after the model");
    }
    if (!has_graph) fail("it begins like an ONNX model, but has no graph");
    return finish();
  }

  TensorFile read_lone_tensor() {
    const TensorRecord record = TensorRecord::read(reader_, kWholeFile);
    const std::string name = record.name.empty() ? file_->path().stem().string() : record.name;
    result_.tensors.push_back({name, locator_.tensor_of(record, name)});
    return finish();
  }

 private:
  TensorFile finish() {
    if (cut_graph_bytes_ > 0) {
      note_incomplete(result_, *file_,
                      fmt("the file ends {} before its graph does, so tensors may be missing; the download or save may "
                          "be unfinished",
                          counted(cut_graph_bytes_, "byte")));
    } else if (reader_.met_the_end()) {
      result_.notes.emplace_back("the file ends inside a field after the graph");
    }
    result_.parts = locator_.data_files();
    make_names_unique(result_);
    add_packed_weights(operations_, result_);
    return std::move(result_);
  }

  void read_model_field(const Field& field) {
    constexpr std::array<const char*, 7> kTexts{nullptr,  nullptr, "producer_name", "producer_version",
                                                "domain", nullptr, "doc_string"};
    if (field.is(1, Wire::varint)) result_.metadata["ir_version"] = std::to_string(field.value);
    if (field.wire != Wire::counted) return;
    if (field.number < kTexts.size() && kTexts[field.number] != nullptr && field.value > 0)
      result_.metadata[kTexts[field.number]] = reader_.text(field);
    if (field.number == 7) {
      whole_until_ = 0;
      cut_graph_bytes_ = field.bytes.end - file_->size();
      read_graph(field.bytes, 0);
    } else if (field.number == 8 || field.number == 14) {
      std::array<std::string, 3> entry;
      reader_.for_each_field(field.bytes, [&](const Field& part) {
        if (part.number < entry.size())
          entry[part.number] = part.wire == Wire::counted ? reader_.text(part) : std::to_string(part.value);
      });
      result_.metadata[field.number == 14 ? entry[1] : "opset." + (entry[1].empty() ? "ai.onnx" : entry[1])] = entry[2];
      check_tensor_count(std::ssize(result_.metadata));
    } else if (field.number == 25) {
      reader_.for_each_field(field.bytes, [&](const Field& part) {
        if (part.is(7, Wire::counted)) read_node(part.bytes, 1);
      });
    }
  }

  void read_graph(Reach graph, int depth) {
    check_nesting(depth);
    reader_.for_each_field(graph, [&](const Field& field) {
      if (field.is(1, Wire::counted)) read_node(field.bytes, depth);
      if (field.is(5, Wire::counted)) add_dense(field.bytes, "");
      if (field.is(15, Wire::counted)) add_sparse(field.bytes, "");
    });
  }

  // A Constant's value takes the name of its output. Other nodes' tensors are settings, such as a value to fill with.
  void read_node(Reach node, int depth) {
    std::optional<std::string> output;
    std::string type;
    reader_.for_each_field(node, [&](const Field& field) {
      if (field.is(2, Wire::counted) && !output) output = reader_.text(field);
      if (field.is(4, Wire::counted)) type = reader_.text(field);
    });
    if (takes_codes(type) && !reader_.is_cut(node)) read_operation(node, type);
    if (type != "Constant") output.reset();
    reader_.for_each_field(node, [&](const Field& attribute) {
      if (attribute.is(5, Wire::counted)) read_attribute(attribute.bytes, output, depth);
    });
  }

  void read_operation(Reach node, const std::string& type) {
    constexpr size_t kMostInputs = 32;
    check_tensor_count(std::ssize(operations_));
    Operation& operation = operations_.emplace_back(type);
    reader_.for_each_field(node, [&](const Field& field) {
      if (field.is(1, Wire::counted) && operation.inputs.size() < kMostInputs)
        operation.inputs.push_back(reader_.text(field));
      if (!field.is(5, Wire::counted)) return;
      std::string name;
      int64_t number = 0;
      reader_.for_each_field(field.bytes, [&](const Field& part) {
        if (part.is(1, Wire::counted)) name = reader_.text(part);
        if (part.is(3, Wire::varint)) number = static_cast<int64_t>(part.value);
      });
      if (operation.numbers.size() < kMostInputs) operation.numbers[name] = number;
    });
  }

  void read_attribute(Reach attribute, const std::optional<std::string>& constant, int depth) {
    std::string name;
    std::string reference;
    reader_.for_each_field(attribute, [&](const Field& field) {
      if (field.is(6, Wire::counted) || field.is(11, Wire::counted)) read_graph(field.bytes, depth + 1);
      if (!constant) return;
      if (field.is(21, Wire::counted)) reference = reader_.text(field);
      if (field.is(1, Wire::counted)) name = reader_.text(field);
      if (field.is(5, Wire::counted)) add_dense(field.bytes, *constant);
      if (field.is(22, Wire::counted)) add_sparse(field.bytes, *constant);
    });
    if (!reference.empty()) {
      skip_tensor(result_, *file_, *constant,
                  fmt("it has no value of its own: each call of its function gives one, as {}", in_quotes(reference)));
    } else if (name.starts_with("value_float") || name.starts_with("value_int")) {
      add_numbers(attribute, *constant, name);
    }
  }

  // A Constant given as value_float, value_floats, value_int or value_ints.
  void add_numbers(Reach attribute, const std::string& name, std::string_view kind) {
    if (reader_.is_cut(attribute)) return;
    const bool is_list = kind.ends_with('s');
    const DType dtype = kind.starts_with("value_float") ? DType::f32 : DType::i64;
    const uint64_t wanted = (dtype == DType::f32 ? 2 : 3) + (is_list ? 5 : 0);
    std::string bytes;
    const auto append = [&](uint64_t bits) { bytes.append(reinterpret_cast<const char*>(&bits), element_size(dtype)); };
    reader_.for_each_field(attribute, [&](const Field& field) {
      if (field.number != wanted) return;
      check_header_size(std::ssize(bytes) + field.bytes.length());
      if (dtype == DType::f32 && field.wire == Wire::counted) {
        bytes += file_->read_text(field.bytes.first, field.bytes.length());
      } else {
        reader_.for_each_varint(field, append);
      }
    });
    const Shape shape = is_list ? Shape{std::ssize(bytes) / element_size(dtype)} : Shape{};
    bytes.resize(element_count(shape) * element_size(dtype));  // Protobuf may leave out a zero.
    add(name, [&] {
      return made_on_host(dtype, shape, {}, [bytes](auto, const Tensor& output) {
        std::ranges::copy(std::as_bytes(std::span(bytes)), output.storage.data());
      });
    });
  }

  void add(const std::string& name, const std::function<LazyTensor()>& make) {
    try {
      result_.tensors.push_back({name, make()});
    } catch (const Error& reason) {
      skip_tensor(result_, *file_, name, reason.what());
    }
    check_tensor_count(std::ssize(result_.tensors));
  }

  void add_dense(Reach message, const std::string& given_name) {
    const TensorRecord record = TensorRecord::read(reader_, message);
    const std::string& name = given_name.empty() ? record.name : given_name;
    // A cut may take the name, or the part of the record that says where the values are.
    if (reader_.is_cut(message) && (name.empty() || (!record.raw_data && record.typed_data.empty()))) return;
    add(name, [&] { return locator_.tensor_of(record, name); });
  }

  void add_sparse(Reach message, const std::string& given_name) {
    if (reader_.is_cut(message)) return;
    std::array<TensorRecord, 2> parts;
    Shape shape;
    reader_.for_each_field(message, [&](const Field& field) {
      if (field.number <= parts.size() && field.wire == Wire::counted)
        parts[field.number - 1] = TensorRecord::read(reader_, field.bytes);
      if (field.number != 3) return;
      reader_.for_each_varint(field, [&](uint64_t size) {
        if (shape.size() <= kMaxRank) shape.push_back(static_cast<int64_t>(size));
      });
    });
    const std::string& name = given_name.empty() ? parts[0].name : given_name;
    add(name, [&] {
      // The indices are either a row of coordinates for each value, or positions in row-major order.
      LazyTensor indices = locator_.tensor_of(parts[1], name);
      const bool is_flat = indices.layout.rank() == 1;
      indices.layout = is_flat ? Layout::dense({1, indices.layout.count()}) : indices.layout.transposed();
      LazyTensor tensor =
          from_coordinates(indices, locator_.tensor_of(parts[0], name), is_flat ? Shape{element_count(shape)} : shape);
      tensor.layout = Layout::dense(shape);
      return tensor;
    });
  }

  SharedFile file_;
  MessageReader reader_;
  TensorLocator locator_;
  TensorFile result_{"onnx"};
  std::vector<Operation> operations_;  // Those that take codes.
  int64_t whole_until_ = 0;
  int64_t cut_graph_bytes_ = 0;
};

// There is no magic number. Writers put the version first, and then another of a model's fields.
bool recognizes(std::string_view start) {
  constexpr std::string_view kModelTags = "\x12\x1A\x22\x28\x32\x3A\x42\x72";
  return start.size() > 3 && start[0] == '\x08' && start[1] > 0 && start[1] < 64 &&
         kModelTags.find(start[2]) != std::string_view::npos;
}

}  // namespace
}  // namespace onnx

const FormatReader kOnnxReader{onnx::recognizes,
                               [](const SharedFile& file) { return onnx::ModelReader(file).read_model(); }, true};

TensorFile read_onnx_tensor(const SharedFile& file) {
  return in_context("as an ONNX tensor", [&] { return onnx::ModelReader(file).read_lone_tensor(); });
}

}  // namespace tensorloupe
