#include "core/analysis/compare/pairing.h"

#include <array>
#include <unordered_map>

#include "core/analysis/compare/gguf_names.h"
#include "core/analysis/pass.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

struct Model {
  explicit Model(const TensorFile& source)
      : file(source), weights(weights_of(source)), is_paired(source.tensors.size()) {}

  // Of two with the same key, neither is found.
  template <class Key>
  std::unordered_map<std::string_view, std::optional<size_t>> free_by(const Key& key) const {
    std::unordered_map<std::string_view, std::optional<size_t>> found(weights.size());
    for (const Weight& weight : weights) {
      if (is_paired[weight.index]) continue;
      const auto [entry, is_new] = found.try_emplace(key(weight.name), weight.index);
      if (!is_new) entry->second.reset();
    }
    return found;
  }

  const TensorFile& file;
  std::vector<Weight> weights;
  std::vector<bool> is_paired;
};

class Pairer {
 public:
  Pairer(const TensorFile& a, const TensorFile& b) : a_(a), b_(b) {}

  std::vector<TensorPair> run() {
    by_key(PairedBy::name, std::identity());
    by_key(PairedBy::prefix, without_wrappers);
    // A name that can mean two tensors gets the one that no other name claims.
    for (const size_t most_meanings : {size_t{1}, SIZE_MAX}) {
      by_gguf_names(a_, b_, most_meanings);
      by_gguf_names(b_, a_, most_meanings);
    }
    if (a_.weights.size() == 1 && b_.weights.size() == 1 && pairs_.empty())
      add({a_.weights.front().index}, {b_.weights.front().index},
          is_named_by_file() ? PairedBy::name : PairedBy::content);
    for (const Weight& weight : a_.weights) {
      if (!a_.is_paired[weight.index]) pairs_.push_back({PairSide{weight.index}, std::nullopt});
    }
    for (const Weight& weight : b_.weights) {
      if (!b_.is_paired[weight.index]) pairs_.push_back({std::nullopt, PairSide{weight.index}});
    }
    return std::move(pairs_);
  }

 private:
  bool is_named_by_file() const {
    return a_.weights.front().name == a_.file.source.stem().string() ||
           b_.weights.front().name == b_.file.source.stem().string();
  }

  void add(PairSide a, PairSide b, PairedBy by) {
    a_.is_paired[a.index] = true;
    b_.is_paired[b.index] = true;
    pairs_.push_back({a, b, by});
  }

  template <class Key>
  void by_key(PairedBy by, const Key& key) {
    const auto ours = a_.free_by(key);
    const auto theirs = b_.free_by(key);
    for (const Weight& weight : a_.weights) {
      const auto other = theirs.find(key(weight.name));
      if (!a_.is_paired[weight.index] && other != theirs.end() && other->second && ours.at(other->first))
        add({weight.index}, {*other->second}, by);
    }
  }

  void by_gguf_names(const Model& source, const Model& gguf, size_t most_meanings) {
    const auto theirs = gguf.free_by(std::identity());
    for (const Weight& weight : source.weights) {
      if (source.is_paired[weight.index]) continue;
      const GgufName renamed = gguf_name_of(weight.name);
      if (renamed.names.size() > most_meanings) continue;
      for (const std::string& name : renamed.names) {
        const auto other = theirs.find(name);
        if (other == theirs.end() || !other->second) continue;
        const Shape& shape = gguf.file.tensors[*other->second].tensor.layout.shape;
        if (renamed.expert ? shape.size() != 3 || *renamed.expert >= shape.front() : gguf.is_paired[*other->second])
          continue;
        const PairSide ours{weight.index};
        const PairSide found{*other->second, renamed.expert};
        &source == &a_ ? add(ours, found, PairedBy::gguf_name) : add(found, ours, PairedBy::gguf_name);
        break;
      }
    }
  }

  Model a_;
  Model b_;
  std::vector<TensorPair> pairs_;
};

}  // namespace

std::string_view pairing_name(PairedBy by) {
  return std::array{"nothing", "name", "prefix", "gguf_name", "content", "hand"}.at(static_cast<size_t>(by));
}

LazyTensor PairSide::tensor(const TensorFile& file) const {
  const LazyTensor& whole = file.tensors[index].tensor;
  return slice ? apply_view(whole, View(whole.layout.shape).select(0, *slice)) : whole;
}

std::string PairSide::view_text() const { return slice ? fmt("[{}]", *slice) : ""; }

std::vector<TensorPair> pair_by_name(const TensorFile& a, const TensorFile& b) { return Pairer(a, b).run(); }

}  // namespace tensorloupe
