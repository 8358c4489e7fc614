#include "core/analysis/compare/name_check.h"

#include "core/analysis/roles.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

// The last part of a name that says what the tensor is for, as all frameworks would spell it.
std::string telling_word(std::string_view name) {
  std::string lower = lower_case(name.substr(0, name.find(':')));
  while (true) {
    const size_t cut = lower.find_last_of("./");
    std::string word = lower.substr(cut + 1);
    if (is_one_of(word, {"moving_mean", "running_mean", "mean"})) return "mean";
    if (is_named_variance(word)) return "variance";
    if (cut == std::string::npos ||
        !is_one_of(word, {"weight", "kernel", "scale", "gamma", "embedding", "embeddings", "bias", "beta"}))
      return parse_integer(word) ? "" : word;
    lower.resize(cut);
  }
}

}  // namespace

NameCheck::NameCheck(const TensorFile& a, const TensorFile& b, std::span<const PairReport> reports) : files_{&a, &b} {
  int64_t renamed = 0;
  for (const PairReport& report : reports) {
    const PairedBy by = report.pair.by;
    renamed += by == PairedBy::content ? 1 : by == PairedBy::name || by == PairedBy::prefix ? -1 : 0;
    for (const int side : {0, 1}) {
      if (by == PairedBy::content) words_.at(side).insert(telling_word(name(report.pair, side)));
      if (by == PairedBy::gguf_name) roles_paired_by_name_.at(side).insert(RoleName(name(report.pair, side)).role);
    }
  }
  is_port_ = a.format != b.format || renamed > 0;
}

const std::string& NameCheck::name(const TensorPair& pair, int side) const {
  return files_.at(side)->tensors[pair.side(side)->index].weight_name();
}

std::string NameCheck::objection_to(const TensorPair& pair) const {
  const std::string& ours = name(pair, 0);
  const std::string& theirs = name(pair, 1);
  const std::array roles{fused_role(ours), fused_role(theirs)};
  const std::array words{telling_word(ours), telling_word(theirs)};
  const bool trade_words = words[0] != words[1] && !words[0].empty() && !words[1].empty() &&
                           words_[1].contains(words[0]) && words_[0].contains(words[1]) && !is_digit(words[0].back());
  if (trade_words || (roles[0] != roles[1] && roles[0] != FusedRole::none && roles[1] != FusedRole::none))
    return fmt("in B under the name of {}", printable(words[1]));
  const bool peers_have_other_names = roles_paired_by_name_[0].contains(RoleName(ours).role) !=
                                      roles_paired_by_name_[1].contains(RoleName(theirs).role);
  return is_port_ && !peers_have_other_names ? "" : "under another name, unlike the others";
}

}  // namespace tensorloupe
