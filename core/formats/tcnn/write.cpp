#include <algorithm>
#include <map>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/formats/tcnn/trainer.h"

namespace tensorloupe::tcnn {
namespace {

using Role = StoredBlob::Role;

int64_t total_count(std::span<const NamedTensor> tensors) {
  int64_t count = 0;
  for (const NamedTensor& named : tensors) count += named.tensor.layout.count();
  return count;
}

// One after another, each in row-major order.
void write_blob(const SaveJob& job, TreeWriter& writer, std::span<const NamedTensor> tensors, DType dtype) {
  const SaveOptions options{dtype};
  const SaveJob typed{job.file, options, job.cache, job.out, job.notes};
  const int64_t bytes = packed_bytes(dtype, total_count(tensors));
  auto next = tensors.begin();
  std::optional<ElementStream> stream;
  int64_t done = 0;
  writer.blob(bytes, [&] {
    report_progress(done, bytes);
    const ProgressScope counted_here(done, 0, bytes);
    std::span<const std::byte> chunk;
    while ((!stream || (chunk = stream->next_packed()).empty()) && next != tensors.end())
      stream.emplace(typed, *next++, Order::row_major);
    done += std::ssize(chunk);
    return chunk;
  });
}

// Which tensors go into which of the source's blobs, and what cannot be kept.
class Plan {
 public:
  explicit Plan(const TensorFile& file) {
    for (const NamedTensor& named : file.tensors) unplaced_.emplace(named.name, &named);
    if (file.trainer) take_parameters(*file.trainer);
    if (parameters.empty()) {
      take_everything(file.tensors);
      return;
    }
    source = file.trainer.get();
    for (const StoredBlob& blob : std::span(source->blobs).subspan(1)) take_state(blob);
    if (!fits_config_ && !source->network.parts.empty()) losses.emplace_back("the layers no longer fit the config");
    drops_optimizer = source->node->contains("optimizer") && (drops_optimizer || !fits_config_);
    if (drops_optimizer) losses.emplace_back("left out the optimizer state, which no longer matches the parameters");
    for (const auto& [name, named] : unplaced_) {
      // An alias has no values of its own to lose.
      const auto is_its_home = [&](const NamedTensor& other) {
        return other.tensor.storage == named->tensor.storage && !unplaced_.contains(other.name);
      };
      if (std::ranges::none_of(file.tensors, is_its_home)) note_left_out(name);
    }
  }

  const Trainer* source = nullptr;  // Null if none of its parameters are being saved.
  std::vector<NamedTensor> parameters;
  std::map<const Json*, std::pair<const StoredBlob*, std::vector<NamedTensor>>> state;
  bool drops_optimizer = false;
  std::vector<std::string> losses;

 private:
  const NamedTensor* take(const std::string& name) {
    const auto found = unplaced_.extract(name);
    return found ? found.mapped() : nullptr;
  }

  void note_left_out(const std::string& name) {
    losses.push_back(fmt("left out {}, which is no part of the network", in_quotes(name)));
  }

  void take_parameters(const Trainer& trainer) {
    for (const NamedTensor& part : trainer.blobs.front().parts) {
      const NamedTensor* now = take(part.name);
      if (now != nullptr) parameters.push_back(*now);
      // Such as through a flip, which the state cannot be trusted to follow.
      if (now != nullptr && now->tensor.storage == part.tensor.storage &&
          !now->tensor.layout.is_dense(Order::row_major))
        drops_optimizer = true;
      const Layout& old = part.tensor.layout;
      fits_config_ = fits_config_ && now != nullptr &&
                     (trainer.network.parts.empty() ? now->tensor.layout.count() == old.count()
                                                    : now->tensor.layout.shape == old.shape);
    }
  }

  // Layers that have been through another format have lost their order, but not their names.
  void take_everything(const std::vector<NamedTensor>& tensors) {
    const auto is_layer = [](const NamedTensor& named) { return place_in_blob(named.name).has_value(); };
    const auto is_state = [](const NamedTensor& named) {
      return named.name.starts_with("optimizer.") || named.name == "density_grid";
    };
    const bool is_network = std::ranges::any_of(
        tensors, [&](const NamedTensor& named) { return is_layer(named) || named.name == "params"; });
    for (const NamedTensor& named : tensors) {
      is_network&& is_state(named) ? note_left_out(named.name) : parameters.push_back(named);
    }
    if (std::ranges::all_of(parameters, is_layer))
      std::ranges::stable_sort(parameters, {}, [](const NamedTensor& named) { return place_in_blob(named.name); });
  }

  void take_state(const StoredBlob& blob) {
    std::vector<NamedTensor> parts;
    for (const NamedTensor& part : blob.parts) {
      const NamedTensor* now = take(part.name);
      parts.push_back(now != nullptr ? *now : part);
      const Layout& layout = parts.back().tensor.layout;
      if (blob.role == Role::optimizer) {
        drops_optimizer = drops_optimizer || layout.count() != part.tensor.layout.count();
      } else if (layout.shape != part.tensor.layout.shape) {
        fail("the density grid must keep its shape, {}, not {}", shape_text(part.tensor.layout.shape),
             shape_text(layout.shape));
      } else {
        parts.back().tensor =
            parts.back().tensor == part.tensor ? blob.flat.tensor : to_morton_order(parts.back().tensor);
      }
    }
    state.try_emplace(blob.node, &blob, std::move(parts));
  }

  std::map<std::string, const NamedTensor*> unplaced_;
  bool fits_config_ = true;
};

class TrainerWriter {
 public:
  TrainerWriter(const SaveJob& job, TreeWriter& writer)
      : job_(job), writer_(writer), plan_(job.file), dtype_(job.dtype_of(plan_.parameters.front())) {
    for (const NamedTensor& named : plan_.parameters) {
      if (job.dtype_of(named) != dtype_ || (dtype_ != DType::f16 && dtype_ != DType::f32)) {
        fail("tiny-cuda-nn needs all values as f32 or all as f16, but {} is {}; choose a type", in_quotes(named.name),
             dtype_name(job.dtype_of(named)));
      }
    }
    job.notes.insert(job.notes.end(), plan_.losses.begin(), plan_.losses.end());
  }

  void write() {
    if (plan_.source == nullptr || !is_snapshot(*tree())) {
      write_trainer();
    } else {
      writer_.merged_object({{"snapshot", [&] { write_trainer(); }}}, &tree()->root, tree());
    }
  }

 private:
  const JsonTree* tree() const { return job_.file.tree.get(); }

  void write_trainer() {
    std::vector<TreeWriter::Member> members{
        writer_.member("n_params", total_count(plan_.parameters)),
        {"params_binary", [&] { write_blob(job_, writer_, plan_.parameters, dtype_); }},
        writer_.member("params_type", dtype_ == DType::f32 ? "float" : "__half")};
    const Json* kept = plan_.source != nullptr ? plan_.source->node : nullptr;
    for (const std::string key : {"optimizer", "density_grid_binary"}) {
      if (kept == nullptr || !kept->contains(key) || (key == "optimizer" && plan_.drops_optimizer)) continue;
      members.push_back({key, [this, &node = (*kept)[key]] { write_state(node); }});
    }
    writer_.merged_object(members, kept, tree(), std::array<std::string_view, 1>{"optimizer"});
  }

  void write_state(const Json& node) {
    if (const auto found = plan_.state.find(&node); found != plan_.state.end()) {
      const auto& [blob, parts] = found->second;
      write_blob(job_, writer_, parts, blob->has_parameter_type ? dtype_ : blob->flat.tensor.dtype);
    } else if (node.is_object()) {
      std::vector<TreeWriter::Member> members;
      for (const auto& item : node.items())
        members.push_back({item.key(), [this, &value = item.value()] { write_state(value); }});
      writer_.merged_object(members, nullptr, nullptr);
    } else if (node.is_array()) {
      writer_.begin_array(node.size());
      for (const Json& item : node) write_state(item);
      writer_.end();
    } else {
      writer_.copy(node, *tree());
    }
  }

  const SaveJob& job_;
  TreeWriter& writer_;
  Plan plan_;
  DType dtype_;
};

// All of the buffer, with any bytes around and between the elements, if the tensors still lie in it.
std::optional<LazyTensor> whole_buffer(const TensorFile& file) {
  const LazyStorage::Pointer& storage = file.tensors.front().tensor.storage;
  const bool intact = storage->bytes() == file.tree->blob_at(file.tree->root).bytes &&
                      std::ranges::all_of(file.tensors, [&](const NamedTensor& named) {
                        return named.tensor.storage == storage && info(named.tensor.dtype).encoding.bits >= 8;
                      });
  return intact ? std::optional(LazyTensor{storage, DType::u8, Layout::dense({storage->bytes()})}) : std::nullopt;
}

void write_bare_buffer(const SaveJob& job, TreeWriter& writer) {
  const bool as_it_is = job.options.dialect == Dialect::same_as_source && !job.options.dtype;
  if (const std::optional<LazyTensor> buffer = as_it_is ? whole_buffer(job.file) : std::nullopt) {
    write_blob(job, writer, std::array{NamedTensor{job.file.tensors.front().name, *buffer}}, DType::u8);
    return;
  }
  if (job.file.tensors.size() > 1) fail("a bare buffer holds one tensor, not {}", job.file.tensors.size());
  write_blob(job, writer, job.file.tensors, job.dtype_of(job.file.tensors.front()));
}

}  // namespace

void write_tcnn(const SaveJob& job, TreeWriter& writer) {
  if (job.options.encoding == JsonEncoding::values) fail("tiny-cuda-nn files hold bytes, not values");
  if (job.file.tensors.empty()) fail("there are no tensors to save");
  const bool stays_bare =
      job.file.tree && is_bare_buffer(*job.file.tree) &&
      (job.options.dialect == Dialect::same_as_source || job.dtype_of(job.file.tensors.front()) == DType::u8);
  stays_bare ? write_bare_buffer(job, writer) : TrainerWriter(job, writer).write();
}

bool keeps_everything(const TensorFile& file) {
  if (!file.trainer) return whole_buffer(file).has_value();
  try {
    return Plan(file).losses.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace tensorloupe::tcnn
