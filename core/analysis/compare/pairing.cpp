#include "core/analysis/compare/pairing.h"

#include <array>
#include <unordered_map>

#include "core/analysis/compare/gguf_names.h"
#include "core/analysis/compare/pairer.h"
#include "core/analysis/compare/signature.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

// Of two with the same key, neither is found.
template <class Key>
std::unordered_map<std::string_view, std::optional<size_t>> keyed(std::span<const Weight> weights, const Key& key) {
  std::unordered_map<std::string_view, std::optional<size_t>> found(weights.size());
  for (const Weight& weight : weights) {
    const auto [entry, is_new] = found.try_emplace(key(weight.name), weight.index);
    if (!is_new) entry->second.reset();
  }
  return found;
}

template <class Key>
void pair_by_key(Pairer& pairer, PairedBy by, const Key& key) {
  const std::vector<Weight> lone = pairer.lone(0);
  const auto ours = keyed(lone, key);
  const auto theirs = keyed(pairer.lone(1), key);
  for (const Weight& weight : lone) {
    const auto other = theirs.find(key(weight.name));
    if (other != theirs.end() && other->second && ours.at(other->first))
      pairer.add(0, {weight.index}, {*other->second}, by);
  }
}

enum class Sizes : uint8_t { equal, any };

void pair_with_gguf(Pairer& pairer, int side, size_t most_meanings, Sizes sizes) {
  const auto theirs = keyed(pairer.lone(1 - side), std::identity());
  for (const Weight& weight : theirs.empty() ? std::vector<Weight>() : pairer.lone(side)) {
    const GgufName renamed = gguf_name_of(weight.name);
    if (renamed.names.size() > most_meanings) continue;
    for (const std::string& name : renamed.names) {
      const auto other = theirs.find(name);
      if (other == theirs.end() || !other->second) continue;
      const Shape& shape = pairer.tensor(1 - side, *other->second).layout.shape;
      if (renamed.expert ? shape.size() != 3 || *renamed.expert >= shape.front()
                         : !pairer.is_lone(1 - side, *other->second))
        continue;
      PairSide found{*other->second};
      if (renamed.expert) found.view = View(shape).select(0, *renamed.expert);
      if (sizes == Sizes::equal && !is_named_embedding(name) &&
          element_count(found.view ? found.view->shape() : shape) != pairer.tensor(side, weight.index).layout.count())
        continue;
      pairer.add(side, {weight.index}, found, PairedBy::gguf_name);
      break;
    }
  }
}

// A name that can mean two tensors gets the one that no other name claims.
void pair_by_gguf_names(Pairer& pairer, Sizes sizes) {
  for (const size_t most_meanings : {size_t{1}, SIZE_MAX}) {
    for (const int side : {0, 1}) pair_with_gguf(pairer, side, most_meanings, sizes);
  }
}

Pairer paired_by_name(const TensorFile& a, const TensorFile& b) {
  Pairer pairer(a, b);
  pair_by_key(pairer, PairedBy::name, std::identity());
  pair_by_key(pairer, PairedBy::prefix, without_wrappers);
  pair_by_gguf_names(pairer, Sizes::equal);
  if (pairer.weights(0).size() != 1 || pairer.weights(1).size() != 1 || !pairer.pairs().empty()) return pairer;
  pair_by_gguf_names(pairer, Sizes::any);
  const Weight& ours = pairer.weights(0).front();
  const Weight& theirs = pairer.weights(1).front();
  const bool is_named_by_file = ours.name == a.source.stem().string() || theirs.name == b.source.stem().string();
  if (pairer.pairs().empty())
    pairer.add(0, {ours.index}, {theirs.index}, is_named_by_file ? PairedBy::name : PairedBy::content);
  return pairer;
}

// A copy of a tensor that the other model has once meets that: a tied output layer, or whatever an ONNX export merged.
void pair_copies(Pairer& pairer, TensorCache& cache) {
  constexpr size_t kMostLone = 1024;
  const bool has_onnx = pairer.file(0).format == "onnx" || pairer.file(1).format == "onnx";
  for (const int side : {0, 1}) {
    const std::vector<Weight> lone = pairer.lone(side);
    const bool other_merges = pairer.file(1 - side).format == "onnx";
    std::map<size_t, Signature> signatures;
    const auto signature_of = [&](size_t index) -> const Signature& {
      return signatures.try_emplace(index, pairer.tensor(side, index), cache).first->second;
    };
    for (const Weight& copy : std::span(lone).first(std::min(lone.size(), kMostLone))) {
      const int64_t count = work_for(pairer.tensor(side, copy.index));
      if (count < 2 || (!has_onnx && !is_named_embedding(copy.name))) continue;
      const auto original = std::ranges::find_if(pairer.pairs(), [&](const TensorPair& pair) {
        const size_t own = pair.side(side)->index;
        if (work_for(pairer.tensor(side, own)) != count || pair.side(side)->view) return false;
        if (is_named_embedding(pairer.name(side, own)))
          return signature_of(copy.index).likeness(signature_of(own)) > 0.9;
        return other_merges && signature_of(copy.index).exact == signature_of(own).exact;
      });
      if (original != pairer.pairs().end()) pairer.add(side, {copy.index}, *original->side(1 - side), PairedBy::tying);
    }
  }
}

}  // namespace

std::string_view pairing_name(PairedBy by) {
  return std::array{"nothing", "name", "prefix", "gguf_name", "content", "hand", "parts", "tying"}.at(
      static_cast<size_t>(by));
}

std::string PairSide::view_text() const {
  std::string text = view ? view->text() : "";
  for (size_t at = 0; (at = text.find(", :]")) != std::string::npos;) text.erase(at, 3);
  return text;
}

std::string PairSide::name(const TensorFile& file) const { return printable(file.tensors[index].name) + view_text(); }

std::vector<TensorPair> pair_by_name(const TensorFile& a, const TensorFile& b) { return paired_by_name(a, b).finish(); }

std::vector<TensorPair> pair_tensors(const TensorFile& a, const TensorFile& b, TensorCache& cache) {
  Pairer pairer = paired_by_name(a, b);
  if (!pairer.lone(0).empty() && !pairer.lone(1).empty()) {
    pair_by_content(pairer, cache);
    pair_by_parts(pairer, cache);
    pair_by_gguf_names(pairer, Sizes::any);
  }
  pair_copies(pairer, cache);
  return std::move(pairer).finish();
}

}  // namespace tensorloupe
