#include <set>

#include "core/base/names.h"
#include "core/base/progress.h"
#include "core/formats/findings.h"
#include "core/formats/hdf5/datasets.h"

namespace tensorloupe {
namespace hdf5 {
namespace {

// Keras names a layer's group after its class.
bool is_weightless_layer(std::string_view name) {
  return mentions(name, {"input_layer",   "dropout",       "activation", "re_lu",       "softmax",   "pool",
                         "flatten",       "reshape",       "permute",    "padding",     "cropping",  "sampling",
                         "repeat_vector", "concatenate",   "lambda",     "identity",    "masking",   "random_",
                         "noise",         "rescaling",     "resizing",   "center_crop", "unit_norm", "regularization",
                         "lookup",        "vectorization", "encoding",   "hashing"}) ||
         is_one_of(name.substr(0, name.find_last_not_of("_0123456789") + 1),
                   {"add", "subtract", "multiply", "average", "maximum", "minimum", "dot", "elu", "attention"});
}

struct Link {
  std::string name;
  H5L_type_t type;
};

class Walker {
 public:
  explicit Walker(const SharedFile& file) : file_(file), datasets_(std::make_shared<Datasets>(file)) {}

  TensorFile run() && {
    walk_group("", 0);
    return std::move(result_);
  }

 private:
  std::vector<Link> links_in(const std::string& group) const {
    std::vector<Link> links;
    const auto add = [](hid_t, const char* name, const H5L_info2_t* link, void* list) -> herr_t {
      auto& all = *static_cast<std::vector<Link>*>(list);
      all.push_back({name, link->type});
      return std::ssize(all) > kMostTensors ? 1 : 0;
    };
    checked(H5Literate_by_name2(datasets_->root(), ("/" + group).c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr, add,
                                &links, H5P_DEFAULT));
    return links;
  }

  // Returns whether anything was saved within it.
  bool walk_group(const std::string& group, int depth) {
    check_nesting(depth);
    bool holds_any = false;
    for (const auto& [own, type] : links_in(group)) {
      report_progress(0, 1);
      check_tensor_count(++links_);
      const std::string name = group.empty() ? own : fmt("{}/{}", group, own);
      try {
        // A soft link is another name for something that is listed anyway, or else leads to another file.
        if (type == H5L_TYPE_SOFT) continue;
        if (type != H5L_TYPE_HARD) fail("it is a link to another file, which is not followed");
        const bool is_saved = add_object(name, depth);
        holds_any = holds_any || is_saved;
        if (!is_saved && ("/" + group).ends_with("/layers") && !is_weightless_layer(own))
          add_caveat(result_, Caveat::Kind::unsaved,
                     fmt("layer {} has no saved weights; if it has any, Keras did not track them", in_quotes(name)));
      } catch (const Error& reason) {
        skip_tensor(result_, *file_, name, reason.what());
        holds_any = true;
      }
    }
    return holds_any;
  }

  bool add_object(const std::string& name, int depth) {
    H5O_info2_t object{};
    checked(H5Oget_info_by_name3(datasets_->root(), name.c_str(), &object, H5O_INFO_BASIC, H5P_DEFAULT));
    if (object.type == H5O_TYPE_DATASET)
      result_.tensors.push_back(
          {name, datasets_->tensor_of(name),
           name.starts_with("optimizer/") || name.starts_with("optimizer_weights/") || name.starts_with("metrics/")});
    // A group may be linked from within itself.
    const bool is_new_group = object.type == H5O_TYPE_GROUP &&
                              groups_.emplace(reinterpret_cast<const char*>(&object.token), sizeof object.token).second;
    return !is_new_group || walk_group(name, depth + 1);
  }

  SharedFile file_;
  std::shared_ptr<Datasets> datasets_;
  std::set<std::string> groups_;
  int64_t links_ = 0;
  TensorFile result_{"hdf5"};
};

// A block of the user's may come first, as in MATLAB's files.
bool recognizes(std::string_view start) {
  return std::ranges::any_of(std::array<size_t, 4>{0, 512, 1024, 2048}, [&](size_t offset) {
    return start.substr(std::min(offset, start.size())).starts_with("\x89HDF\r\n\x1a\n");
  });
}

TensorFile read(const SharedFile& file) {
  const auto lock = lock_library();
  return Walker(file).run();
}

}  // namespace
}  // namespace hdf5

const FormatReader kHdf5Reader{hdf5::recognizes, hdf5::read};

}  // namespace tensorloupe
