#include "core/analysis/assignment.h"

#include "core/analysis/file_scope.h"
#include "core/analysis/pass.h"
#include "core/base/text.h"
#include "core/compute/plain_values.h"
#include "core/formats/surgery.h"
#include "core/store/rebuilds.h"

namespace tensorloupe {
namespace {

// What each star stands for, in a name that the glob matches. The earlier ones take as little as they can.
std::vector<std::string> starred_parts(std::string name, std::string glob) {
  std::vector<std::string> parts;
  for (size_t star = 0; (star = glob.find('*')) != std::string::npos;) {
    size_t first = 0;
    while (first < name.size() && !matches_glob(name.substr(0, first), glob.substr(0, star))) ++first;
    glob.erase(0, star + 1);
    size_t end = first;
    while (end < name.size() && !matches_glob(name.substr(end), glob)) ++end;
    parts.push_back(name.substr(first, end - first));
    name.erase(0, end);
  }
  return parts;
}

// Only within quotes, so that a tensor's name never becomes part of the arithmetic.
std::string with_parts(std::string_view formula, std::span<const std::string> parts) {
  std::string text;
  char quote = 0;
  for (size_t at = 0; at < formula.size(); ++at) {
    const char next = at + 1 < formula.size() ? formula[at + 1] : '\0';
    if (formula[at] == '\\' && quote != 0 && next >= '1' && next <= '9') {
      if (next - '1' >= std::ssize(parts)) fail("\\{} stands for a star, but the name has {}", next, parts.size());
      for (const char character : parts[formula[++at] - '1'])
        text += character == quote || character == '\\' ? fmt("\\{}", character) : std::string(1, character);
      continue;
    }
    text += formula[at];
    if (formula[at] == '\\' && next != 0) {
      text += formula[++at];
    } else if (formula[at] == '"' || formula[at] == '\'') {
      quote = quote == 0 ? formula[at] : quote == formula[at] ? '\0' : quote;
    }
  }
  return text;
}

// An adapter that leaves the tensor alone, or a multiple of that.
bool adds_nothing(const Syntax& syntax, const FileScope& scope) {
  const auto is_nothing = [&](const Syntax& part) { return adds_nothing(part, scope); };
  if (syntax.kind == Syntax::Kind::name) return !scope.has_word(syntax.text) && scope.is_idle_adapter(syntax.text);
  if (syntax.kind != Syntax::Kind::binary && syntax.kind != Syntax::Kind::unary) return false;
  return syntax.text == "*" ? std::ranges::any_of(syntax.parts, is_nothing)
         : syntax.text == "/"
             ? is_nothing(syntax.parts.front())
             : (syntax.text == "+" || syntax.text == "-") && std::ranges::all_of(syntax.parts, is_nothing);
}

// The tensor itself, plus such terms.
bool changes_nothing(const Syntax& syntax, const FileScope& scope) {
  const auto is_sum_of = [&](const Syntax& own, const Syntax& other) {
    const bool is_subject =
        own.kind == Syntax::Kind::name && (own.text == "x" || (own.text == "a" && !scope.has_word("a")));
    return adds_nothing(other, scope) && (is_subject || changes_nothing(own, scope));
  };
  const bool is_sum = syntax.is(Syntax::Kind::binary, "+");
  return (is_sum || syntax.is(Syntax::Kind::binary, "-")) &&
         (is_sum_of(syntax.parts.front(), syntax.parts.back()) ||
          (is_sum && is_sum_of(syntax.parts.back(), syntax.parts.front())));
}

LazyTensor in_place_of(const LazyTensor& old, const Derived& derived, bool keeps_shape, std::optional<DType> saved_as,
                       TensorCache& cache) {
  LazyTensor result = derived.tensor;
  if (result.layout.rank() == 0) result.layout = repeated_to(old.layout.shape, result.layout);
  if (keeps_shape && result.layout.shape != old.layout.shape)
    fail("it is {}, but the result is {}; to change a shape, give its exact name", shape_text(old.layout.shape),
         shape_text(result.layout.shape));
  // Saving will round it, and once is enough.
  const bool stays_wide = saved_as && holds_reals(*saved_as) && holds_reals(old.dtype) && holds_reals(result.dtype);
  const DType dtype = derived.ends_in_cast || stays_wide ? result.dtype : old.dtype;
  if (dtype == result.dtype)
    return result.layout.is_dense(Order::row_major) ? result : lazy_dense_copy(result, Order::row_major);
  if (!holds_reals(dtype) && holds_reals(result.dtype))
    fail("it is {}, which would round the result; end the formula with .astype() and a type", dtype_name(dtype));
  if (info(dtype).encoding.exponent_bits < 8) {
    if (const int64_t misfits = count_misfits(cache.open(result, TensorCache::Use::in_passing), dtype); misfits > 0)
      fail("{} would not fit its {}; end the formula with .astype() and a type", counted(misfits, "value"),
           dtype_name(dtype));
  }
  return is_block_type(dtype) ? converted(result, dtype) : lazy_dense_copy(result, Order::row_major, dtype);
}

// Empty for a new name.
std::vector<size_t> targets_named(const TensorFile& file, const std::string& name, bool is_glob,
                                  Assignment& assignment) {
  const auto matches = [&](const std::string& each) { return is_glob ? matches_glob(each, name) : each == name; };
  for (const auto& decoding : file.decodings) {
    if (matches(decoding->name))
      fail("{} is packed ({}), and cannot be packed again; give --decode", in_quotes(decoding->name), decoding->scheme);
  }
  std::vector<size_t> targets;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    if (matches(file.tensors[index].name)) targets.push_back(index);
  }
  if (!is_glob) return targets;
  if (targets.empty()) choose_tensors(file, std::span(&name, 1));
  for (const Undecoded& weight : file.not_decoded) {
    if (std::ranges::any_of(weight.parts, matches))
      fail("{} holds codes ({}), which are not decoded", in_quotes(weight.name), weight.scheme);
  }
  const auto is_weight = [&](size_t index) {
    return holds_reals(file.tensors[index].tensor.dtype) && !file.tensors[index].is_auxiliary;
  };
  if (std::ranges::none_of(targets, is_weight)) return targets;
  if (const auto first = std::ranges::find_if_not(targets, is_weight); first != targets.end()) {
    assignment.notes.push_back(fmt("left {} of integers, flags or training state alone, such as {}",
                                   counted(std::ranges::count_if(targets, std::not_fn(is_weight)), "tensor"),
                                   in_quotes(file.tensors[*first].name)));
  }
  std::erase_if(targets, std::not_fn(is_weight));
  return targets;
}

// A result that takes all of a tensor's memory becomes its next version, so tied tensors follow, and the file can be
// copied.
void put_in_place(TensorFile& file, std::span<const size_t> targets, Assignment& assignment) {
  std::map<const LazyStorage*, int> writers;
  for (const size_t index : targets) ++writers[file.tensors[index].tensor.storage.get()];
  StorageVersions versions;
  for (size_t i = 0; i < targets.size(); ++i) {
    LazyTensor& old = file.tensors[targets[i]].tensor;
    const LazyTensor& result = assignment.written[i].tensor;
    const bool takes_all = writers[old.storage.get()] == 1 && old.dtype == result.dtype && !is_block_type(old.dtype) &&
                           old.layout.shape == result.layout.shape && old.layout.is_dense(old.layout.nearest_order()) &&
                           old.byte_reach().length() == old.storage->bytes();
    if (takes_all) {
      versions[old.storage] = LazyStorage::made(old.storage->bytes(), {result.storage},
                                                casting_recipe(result.dtype, result.layout, old.dtype, old.layout),
                                                old.storage->file_offset());
    } else {
      old = result;
    }
  }
  const auto followers =
      std::ranges::count_if(file.tensors,
                            [&](const NamedTensor& named) { return versions.contains(named.tensor.storage); }) -
      std::ssize(versions);
  if (followers > 0)
    assignment.notes.push_back(fmt("that also changes {} in the same memory", counted(followers, "tied tensor")));
  take_versions(file, versions);
}

}  // namespace

Assignment assign(TensorFile& file, const std::string& name, const std::string& formula,
                  std::span<const TensorFile> others, std::optional<DType> saved_as, TensorCache& cache) {
  FileScope scope;
  scope.add("a", file);
  for (const TensorFile& other : others) scope.add(file_letter(&other - others.data() + 1), other);
  scope.set_home("a");
  const bool is_glob =
      name.find_first_of("*?[") != std::string::npos && std::ranges::count(file.tensors, name, &NamedTensor::name) == 0;
  Assignment assignment;
  const std::vector<size_t> targets = targets_named(file, name, is_glob, assignment);
  if (targets.empty()) {
    const Derived derived = in_context<FormulaError>(
        fmt("{} would be a new tensor, with no x or namesake{}", in_quotes(name), scope.advice_on("a", name)),
        [&] { return derive(formula, scope); });
    add_tensor(file, {name, derived.tensor});
    assignment.written.push_back({name, derived.formula, derived.tensor, true});
    return assignment;
  }

  scope.is_for_each_tensor = is_glob;
  std::vector<size_t> changed;
  const auto is_name = [&](std::string_view word) { return scope.has_file(word) || scope.has_word(word); };
  for_each_sized(
      targets, [&](size_t index) { return work_for(file.tensors[index].tensor); },
      [&](size_t index) {
        const NamedTensor& named = file.tensors[index];
        scope.set_subject("a", named);
        in_context<FormulaError>("for " + in_quotes(named.name), [&] {
          const std::string text = is_glob ? with_parts(formula, starred_parts(named.name, name)) : formula;
          if (is_glob && changes_nothing(parse_formula(text, is_name), scope)) return;
          const Derived derived = derive(text, scope);
          assignment.written.push_back(
              {named.name, derived.formula, in_place_of(named.tensor, derived, is_glob, saved_as, cache)});
          changed.push_back(index);
        });
      });
  if (changed.empty()) fail("the adapter has nothing for these tensors");
  put_in_place(file, changed, assignment);
  return assignment;
}

}  // namespace tensorloupe
