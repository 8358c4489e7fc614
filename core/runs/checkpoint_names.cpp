#include "core/runs/checkpoint_names.h"

#include <algorithm>
#include <array>

#include "core/base/names.h"

namespace tensorloupe {
namespace {

const Words kMetrics{"loss", "acc", "score", "ppl", "wer", "fid", "bleu", "reward"};

bool is_letter(char c) { return c >= 'a' && c <= 'z'; }

size_t after_digits(std::string_view text, size_t at) {
  return std::find_if_not(text.begin() + at, text.end(), is_digit) - text.begin();
}

// The end of a number that begins at `at`, or `at` if none does. A metric may be negative, or NaN.
size_t end_of_number(std::string_view text, size_t at) {
  const auto is_at = [&](size_t place, std::string_view letters) {
    return place < text.size() && letters.find(text[place]) != std::string_view::npos;
  };
  const bool may_have_sign = at > 0 && is_at(at - 1, "=_-");
  const size_t start = at + (may_have_sign && is_at(at, "-") ? 1 : 0);
  const bool is_word =
      is_one_of(text.substr(start, 3), {"nan", "inf"}) && (start + 3 >= text.size() || !is_letter(text[start + 3]));
  const auto follows = [&](std::string_view metric) { return text.substr(0, at).ends_with(metric); };
  if (is_word && (at == 0 || !is_letter(text[at - 1]) || std::ranges::any_of(kMetrics, follows))) return start + 3;
  size_t end = after_digits(text, start);
  if (end == start) return at;
  if (is_at(end, ".") && after_digits(text, end + 1) > end + 1) end = after_digits(text, end + 1);
  if (is_at(end, "e") && is_at(end + 1, "+-") && after_digits(text, end + 2) > end + 2)
    end = after_digits(text, end + 2);
  return end;
}

// The word before a number: "loss" in val_loss=0.3.
std::string_view label_before(std::string_view text, size_t at) {
  while (at > 0 && !is_letter(text[at - 1]) && !is_digit(text[at - 1])) --at;
  size_t start = at;
  while (start > 0 && is_letter(text[start - 1])) --start;
  return text.substr(start, at - start);
}

}  // namespace

CheckpointName::CheckpointName(std::string_view name) {
  const std::string text = lower_case(name);
  std::array<std::vector<double>, 4>
      ranked;  // Epochs, steps, other counts, and Lightning's -v1 for a name that was taken.
  for (size_t at = 0; at < text.size();) {
    const size_t end = end_of_number(text, at);
    const std::string_view number = std::string_view(text).substr(at, std::max<size_t>(end - at, 1));
    const std::string_view label = end == at ? "" : label_before(text, at);
    at += number.size();
    // The files of several ranks are one step.
    if (end < at || is_one_of(label, {"rank", "size"})) {
      pattern += number;
      continue;
    }
    const double value = parse_real(number).value_or(0);
    const bool is_count = std::ranges::all_of(number, is_digit);
    if (is_count && has_numbers && pattern.ends_with("-v") && text.substr(end) == ".ckpt") {
      pattern.resize(pattern.size() - 2);
      ranked[3].push_back(value);
      continue;
    }
    pattern += '#';
    has_numbers = true;
    if (!is_digit(number.front())) continue;
    if (is_one_of(label, {"epoch", "epochs", "ep", "e"})) {
      ranked[0].push_back(value);
    } else if (mentions(label, {"step", "iter", "update"}) || label == "it") {
      ranked[1].push_back(value);
    } else if (is_count && !mentions(label, kMetrics)) {
      ranked[2].push_back(value);
    }
  }
  for (const std::vector<double>& numbers : ranked) progress.insert(progress.end(), numbers.begin(), numbers.end());
}

}  // namespace tensorloupe
