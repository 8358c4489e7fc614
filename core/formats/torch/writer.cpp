// What torch.save writes, with strides and shared storages kept.
#include "core/formats/zip/writer.h"
#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/formats/torch/archive.h"
#include "core/formats/torch/nesting.h"
#include "core/formats/torch/storages.h"

namespace tensorloupe {
namespace torch {
namespace {

class StorageTable {
 public:
  explicit StorageTable(const SaveJob& job) : job_(job) {
    // The gaps between the elements of a part hold what was not chosen.
    const bool is_part = !job.file.left_out.empty() || !job.file.deleted.empty() || job.file.is_cut_by_view;
    for (const NamedTensor& named : job.file.tensors) {
      NamedTensor own = named;
      const Layout& layout = named.tensor.layout;
      if (std::ranges::any_of(layout.strides, [](int64_t stride) { return stride < 0; }) || layout.count() == 0 ||
          (is_part && reach_of(layout).length() > layout.count()))
        own.tensor = lazy_dense_copy(named.tensor, Order::row_major);
      add(own, is_part);
    }
  }

  void pickle(Pickler& out, const NamedTensor& named) const {
    const auto& [number, layout] = uses_.at(named.name);
    const Stored& stored = storages_[number];
    const DType dtype = job_.dtype_of(stored.named);
    const std::optional<std::string_view> kind = storage_class_of(dtype);
    out.global(kind ? "torch._utils._rebuild_tensor_v2" : "torch._utils._rebuild_tensor_v3");
    out.begin();
    out.begin();
    out.text("storage");
    out.global(kind ? fmt("torch.{}Storage", *kind) : "torch.storage.UntypedStorage");
    out.text(std::to_string(number));
    out.text("cpu");
    out.integer(stored.elements.length() * (kind ? 1 : element_size(dtype)));
    out.end_persistent_id();
    out.integer(layout.offset - stored.elements.first);
    out.integers(layout.shape);
    out.integers(layout.strides);
    out.boolean(false);
    out.begin_dict(true);
    out.end_dict();
    if (!kind) out.global(fmt("torch.{}", info(dtype).long_name));
    out.end_call();
  }

  void add_members(std::vector<NewZipMember>& members) {
    for (Stored& stored : storages_) {
      stored.named.tensor.layout = {{stored.elements.length()}, {1}, stored.elements.first};
      auto next_chunk = [&job = job_, &named = stored.named, stream = std::shared_ptr<ElementStream>()]() mutable {
        if (!stream) stream = std::make_shared<ElementStream>(job, named, Order::row_major);
        return stream->next();
      };
      members.push_back({fmt("archive/data/{}", &stored - storages_.data()),
                         packed_bytes(job_.dtype_of(stored.named), stored.elements.length()), std::move(next_chunk)});
    }
  }

 private:
  struct Stored {
    NamedTensor named;
    Reach elements;
  };

  void add(const NamedTensor& named, bool joins_only_overlapping) {
    const Layout& layout = named.tensor.layout;
    const Reach own = layout.count() == 0 ? Reach{} : reach_of(layout);
    const auto [entry, is_new] =
        numbers_.try_emplace({named.tensor.storage.get(), named.tensor.dtype, job_.dtype_of(named)});
    if (is_new || (joins_only_overlapping && !storages_[entry->second].elements.meets(own))) {
      entry->second = storages_.size();
      storages_.push_back({named, own});
    }
    Reach& elements = storages_[entry->second].elements;
    elements = {std::min(elements.first, own.first), std::max(elements.end, own.end)};
    uses_[named.name] = {entry->second, layout};
  }

  const SaveJob& job_;
  std::vector<Stored> storages_;
  std::map<std::tuple<const LazyStorage*, DType, DType>, size_t> numbers_;
  std::map<std::string, std::pair<size_t, Layout>> uses_;
};

std::string left_out_text(const std::vector<std::string>& names) {
  return names.empty() ? ""
                       : fmt("{}{}, which only Python can write", printable(names.front()),
                             names.size() > 1 ? " and " + counted(std::ssize(names) - 1, "other value") : "");
}

}  // namespace

std::string loss_in_rewriting(const TensorFile& file) {
  if (!file.pickle) return "everything but its tensors";
  return left_out_text(pickle_in_place(file, [](Pickler& out, const NamedTensor&) { out.none(); }).left_out);
}

}  // namespace torch

void write_torch(const SaveJob& job) {
  torch::StorageTable storages(job);
  const torch::NestedPickle pickle =
      torch::pickle_in_place(job.file, std::bind_front(&torch::StorageTable::pickle, &storages));
  if (!pickle.left_out.empty()) job.notes.push_back("left out " + torch::left_out_text(pickle.left_out));
  std::vector<NewZipMember> members;
  for (const auto& [name, text] : {std::pair<std::string, std::string_view>("data.pkl", pickle.bytes),
                                   {"byteorder", "little"},
                                   {"version", "3\n"}})
    members.push_back({"archive/" + name, std::ssize(text),
                       [left = text]() mutable { return std::as_bytes(std::span(std::exchange(left, {}))); }});
  storages.add_members(members);
  write_zip(std::move(members), job.out);
}

}  // namespace tensorloupe
