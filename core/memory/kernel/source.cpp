#include "core/memory/kernel/source.h"

#include <array>
#include <ranges>

#include "core/base/names.h"
#include "core/memory/kernel/c_parser.h"
#include "core/memory/kernel/site_finder.h"

namespace tensorloupe {
namespace {

class KernelParser final : CParser, SiteFinder {
 public:
  explicit KernelParser(std::string_view text)
      : CParser(text), is_whole_(text.find("__global__") != std::string_view::npos) {}

  std::vector<AccessSite> whole() {
    while (!rest().empty()) statement();
    if (sites_.empty() && first_mistake_) throw FormulaError(*first_mistake_);
    if (sites_.empty() && bare_) sites_.push_back(std::move(*bare_));
    find_other_uses(text_);
    if (sites_.empty()) refuse("expected an index, such as tile[threadIdx.x][threadIdx.y] or tx*32 + ty");
    return std::move(sites_);
  }

 private:
  void note_value(const Syntax& value) { bare_ = {.subscripts = {value}, .span = value.span, .path = path_}; }

  void end_statement() {
    if (accept(";") || rest().empty() || text_.substr(end_, at_ - end_).find('\n') != std::string_view::npos) return;
    if (rest().starts_with('}') && depth_ + (is_in_function_ ? 1 : 0) > 0) return;
    refuse(rest().find_first_of(")]}") == 0 ? "this bracket closes nothing"
                                            : "expected an operator, such as * or +, or a ;");
  }

  Syntax declared_name() {
    const std::string_view word = word_ahead();
    if (word.empty() || is_digit(word.front())) refuse("expected a name");
    const TextSpan place = take(word.size());
    return node(name, word, place, place.first);
  }

  void declarator(const TypeName& type, bool is_parameter) {
    const Syntax variable = declared_name();
    Step step{.kind = type.is_pointer || rest().starts_with('[') ? Kind::array : Kind::value,
              .name = variable.text,
              .type = type.name,
              .space = is_parameter && is_in_kernel_ ? ArraySpace::global : type.space,
              .is_parameter = is_parameter,
              .place = variable.span.first};
    rewritable_.insert(step.place);
    while (rest().starts_with('[')) {
      const TextSpan opening = take(1);
      if (!rest().starts_with(']')) step.sizes.push_back(expression(0));
      close("]", opening);
    }
    if (is_in_function_ && !step.sizes.empty() && step.space == ArraySpace::unknown) step.space = ArraySpace::registers;
    const bool has_sign = accept("=");
    const bool has_braces = step.sizes.empty() && rest().starts_with('{');
    const bool has_value = has_braces || (has_sign && !rest().starts_with('{'));
    if (has_value) {
      if (has_braces) take(1);
      step.value = expression(1);
      if (has_braces) expect("}");
      note(step.value);
      if (step.kind == Kind::array) take_as_alias(step);
    }
    if (rest().starts_with('{') && step.kind == Kind::array) skip_brackets();
    add(std::move(step));
    if (has_value) note_value(variable);
  }

  void function(const TypeName& result) {
    const Syntax title = declared_name();
    const size_t first = title.span.first;
    if (is_whole_ && !result.is_kernel && result.space != ArraySpace::global) {
      at_ = statement_end(text_, first);  // It runs on the host.
      return;
    }
    is_in_kernel_ = result.is_kernel;
    const size_t start = path_.size();
    std::vector<Syntax> unused;
    items(")", take(1), unused, [&] {
      const bool is_constant = word_ahead() == "const";
      std::optional<TypeName> type = type_name(true);
      if (!type) refuse("expected a parameter's type");
      if (rest().starts_with('<')) skip_brackets();
      type->is_pointer = accept_stars() || type->is_pointer;
      if (accept("&") && (!is_constant || type->is_pointer)) changing_functions_.insert(title.text);
      if (type->name != "void" || type->is_pointer) declarator(*type, true);
      return Syntax();
    });
    if (!rest().starts_with('{')) refuse("expected the function's {");
    is_in_function_ = true;
    body();
    functions_.push_back({first, end_});
    exit_.reset();
    path_.resize(start);
    is_in_function_ = false;
  }

  // After a type. `a * b;` is a product only if nothing follows it.
  static bool is_pointer_name(std::string_view text) {
    if (!text.starts_with('*')) return false;
    text = trimmed(text.substr(1));
    if (text.starts_with('=')) return false;
    text = trimmed(text.substr(std::ranges::find_if_not(text, is_name_character) - text.begin()));
    return (text.starts_with(';') && text.size() > 1) || (text.starts_with('=') && !text.starts_with("=="));
  }

  // Two words in a row begin one, whatever the type.
  bool declaration() {
    const size_t length =
        std::ranges::find_if_not(rest(), [](char c) { return is_name_character(c) || c == ':'; }) - rest().begin();
    std::string_view after = rest().substr(length);
    after.remove_prefix(std::min(after.find_first_not_of(" \t"), after.size()));
    const bool has_two_words =
        (!after.empty() && is_name_character(after.front()) && !is_digit(after.front())) || is_pointer_name(after);
    if (after.starts_with('(') && word_ahead() != "alignas" && word_ahead() != "__align__") return false;
    std::optional<TypeName> type = type_name(has_two_words);
    if (!type) return false;
    if (depth_ == 0 && !is_in_function_ && trimmed(rest().substr(word_ahead().size())).starts_with('(')) {
      function(*type);
      return true;
    }
    declarator(*type, false);
    while (accept(",")) {
      type->is_pointer = accept_stars();
      declarator(*type, false);
    }
    end_statement();
    return true;
  }

  void simple_statement() {
    if (accept(";") || declaration()) return;
    const Syntax syntax = expression(0);
    note(syntax);
    if (!syntax.text.starts_with("__sync")) note_value(is_assignment(syntax) ? syntax.parts.front() : syntax);
    end_statement();
  }

  void body() {
    if (!accept("{")) return statement();
    // The lines that people copy often lack their last brackets.
    while (!accept("}") && !rest().empty()) statement();
  }

  void loop() {
    const TextSpan opening = expect("(");
    simple_statement();
    Step step{.kind = Kind::loop, .condition = expression(0)};
    note(step.condition);
    expect(";");
    const Syntax next = expression(0);
    if (!is_assignment(next) || next.parts.front().kind != name || rest().starts_with(','))
      throw FormulaError("a loop must step one variable, as in k += 8", next.span);
    close(")", opening);
    step.name = next.parts.front().text;
    step.value = assigned_value(next);
    // Before the loop, since its condition and its step may use those names too.
    const auto carried = std::make_shared<Step>(Kind::uncertain);
    add(carried);
    const int64_t start = std::ssize(path_);
    const auto head = std::make_shared<Step>(std::move(step));
    add(head);
    loops_.push_back(carried);
    const int outer = std::exchange(loop_depth_, depth_);
    const size_t first_change = changes_.size();
    body();
    loop_depth_ = outer;
    loops_.pop_back();
    carried->names = changed_since(first_change, start);
    find_companions(*head, carried->names, std::span(path_).subspan(start + 1));
    note_change(next.parts.front().text);
  }

  // As in `if (row >= n) return;`.
  bool accept_exit() {
    const std::pair before(at_, end_);
    const bool has_brace = accept("{");
    const bool is_in_loop = loop_depth_ > 0 && loop_depth_ == depth_;
    if (((depth_ == 0 && accept_word("return")) || (is_in_loop && accept_word("continue"))) && accept(";") &&
        (!has_brace || accept("}")))
      return true;
    std::tie(at_, end_) = before;
    return false;
  }

  void branch() {
    accept_word("constexpr");
    const TextSpan opening = expect("(");
    const Syntax condition = expression(0);
    close(")", opening);
    note(condition);
    if (accept_exit()) return add_guard(condition, false);
    guarded(condition, true, [&] { body(); });
    if (accept_word("else")) guarded(condition, false, [&] { body(); });
  }

  // A whole kernel has many lines that no index depends on, so one that cannot be read is not the end.
  void statement() {
    const size_t first = (rest(), at_);
    const auto state = std::tuple(depth_, loop_depth_, nesting_, is_in_function_);
    const auto [steps, changes, sites, loops] = std::array{path_.size(), changes_.size(), sites_.size(), loops_.size()};
    try {
      known_statement();
    } catch (const FormulaError& mistake) {
      if (!is_whole_) throw;
      std::tie(depth_, loop_depth_, nesting_, is_in_function_) = state;
      path_.resize(steps);
      changes_.resize(changes);
      sites_.resize(sites);
      loops_.resize(loops);
      at_ = end_ = statement_end(text_, first);
      rewritable_.erase(rewritable_.lower_bound(first), rewritable_.end());
      pass_over(mistake, names_used(text_, {first, end_}));
    }
  }

  // Of a namespace or an extern "C". Its partner will be passed over.
  bool accept_outer_bracket() {
    const std::pair before(at_, end_);
    if (accept_word("namespace")) take(word_ahead().size());
    if (is_whole_ && (at_ != before.first || accept_word("extern")) && accept("{")) return true;
    std::tie(at_, end_) = before;
    return false;
  }

  void template_head() {
    const size_t first = at_;
    if (rest().starts_with('<')) skip_brackets();
    const std::vector<NameUse> words = names_used(text_, {first, end_});
    for (size_t i = 1; i < words.size(); ++i) {
      if (is_one_of(words[i - 1].name, {"typename", "class"})) aliases_[std::string(words[i].name)] = kOpenType;
    }
  }

  void alias(bool has_name_first) {
    std::string defined = has_name_first ? declared_name().text : "";
    if (has_name_first) expect("=");
    const std::optional<TypeName> type = type_name(true);
    if (!type || type->is_pointer) refuse("expected a type, such as float");
    if (!has_name_first) defined = declared_name().text;
    expect(";");
    aliases_[defined] = type->name;
  }

  void known_statement() {
    if (is_in_function_ && depth_ == 0) accept_word("return");
    if (rest().starts_with('{')) {
      scope([&] { body(); });
    } else if (accept_word("for")) {
      scope([&] { loop(); });
    } else if (accept_word("if")) {
      branch();
    } else if (accept_word("template")) {
      template_head();
    } else if (const bool is_using = accept_word("using"); is_using || accept_word("typedef")) {
      alias(is_using);
    } else if (accept_outer_bracket()) {
      return;
    } else if (rest().starts_with("#if")) {
      refuse("#if is not followed; keep one of its branches");
    } else if (accept("#define")) {
      const Syntax macro = declared_name();
      macros_[macro.text] = names_used(text_, {end_, std::min(text_.find(';', end_), text_.size())});
      if (text_.substr(end_).starts_with('(')) throw FormulaError("macros with arguments are not expanded", macro.span);
      add({.kind = Kind::value, .name = macro.text, .type = "auto", .value = expression(1), .is_macro = true});
      end_statement();
    } else if (is_one_of(word_ahead(),
                         {"while", "do", "switch", "goto", "break", "continue", "return", "else", "asm"})) {
      refuse(fmt("this {} is not followed; keep to for, if, and an early if (…) return;", word_ahead()));
    } else {
      simple_statement();
    }
  }

  std::optional<AccessSite> bare_;  // The last value, which is the index if there is no array.
  int loop_depth_ = 0;              // Of the innermost loop's body.
  bool is_in_kernel_ = false;
  bool is_whole_;  // It has a __global__ function.
};

}  // namespace

const KernelStep* step_for_array(std::span<const std::shared_ptr<const KernelStep>> path, const std::string& array) {
  for (const std::shared_ptr<const KernelStep>& step : path | std::views::reverse) {
    if (step->name == array || step->names.contains(array) || step->companions.contains(array)) return step.get();
  }
  return nullptr;
}

std::vector<AccessSite> access_sites(std::string_view source) {
  const std::string text = plain_c(source);
  return about_formula(source, [&] { return KernelParser(text).whole(); });
}

}  // namespace tensorloupe
