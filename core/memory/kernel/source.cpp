#include "core/memory/kernel/source.h"

#include <ranges>

#include "core/base/names.h"
#include "core/memory/kernel/c_parser.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostSites = 100;
constexpr size_t kLongestPath = 400;

// Every other byte keeps its place. A #define gets a semicolon, so that it ends like a statement.
std::string without_comments(std::string_view source) {
  std::string text(source.substr(0, kLongestFormula + 1));
  const auto blank = [&](size_t first, size_t end) { std::fill(&text[first], &text[std::min(end, text.size())], ' '); };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "//") == 0) blank(at, text.find('\n', at));
    if (text.compare(at, 2, "/*") == 0) blank(at, std::min(text.find("*/", at + 2), text.size()) + 2);
    if (text.compare(at, 2, "\u00a0") == 0) blank(at, at + 2);  // As web pages have them.
  }
  for (size_t at = text.find('#'); at < text.size(); at = text.find('#', at + 1)) {
    const size_t end = text.find('\n', at);
    if (text.compare(at, 7, "#pragma") == 0 || text.compare(at, 8, "#include") == 0) {
      blank(at, end);
    } else if (end != std::string::npos) {
      text[end] = ';';
    }
  }
  return text;
}

class KernelParser final : CParser {
 public:
  explicit KernelParser(std::string_view text) : CParser(text) {}

  std::vector<AccessSite> whole() {
    while (!rest().empty()) statement();
    if (sites_.empty() && bare_) sites_.push_back(std::move(*bare_));
    if (sites_.empty()) refuse("expected an index, such as tile[threadIdx.x][threadIdx.y] or tx*32 + ty");
    return std::move(sites_);
  }

 private:
  using Step = KernelStep;
  using Kind = KernelStep::Kind;

  // A name, and the place in the path of its declaration.
  using Change = std::pair<std::string, int64_t>;

  void add(Step step) { add(std::make_shared<const Step>(std::move(step))); }
  void add(std::shared_ptr<const Step> step) {
    if (path_.size() == kLongestPath) refuse(fmt("over {} statements lead here", kLongestPath));
    path_.push_back(std::move(step));
  }
  void add_guard(Syntax condition, bool holds) {
    const TextSpan place = condition.span;
    add({.kind = Kind::guard,
         .condition = holds ? std::move(condition) : Syntax{unary, "!", place, {condition}, place}});
  }

  // Among the names that were declared before `start`.
  std::set<std::string> changed_since(size_t first_change, int64_t start) const {
    std::set<std::string> names;
    for (const auto& [variable, declared] : changes_ | std::views::drop(first_change)) {
      if (declared < start) names.insert(variable);
    }
    return names;
  }

  // Afterwards, all that is known of it is which names it may have changed.
  void scope(const std::function<void()>& inside) {
    if (++depth_ > kDeepestFormula) refuse(fmt("it is over {} steps deep", kDeepestFormula));
    const int64_t start = std::ssize(path_);
    const size_t first_change = changes_.size();
    inside();
    path_.resize(start);
    if (auto names = changed_since(first_change, start); !names.empty())
      add({.kind = Kind::uncertain, .names = std::move(names)});
    --depth_;
  }

  void guarded(const Syntax& condition, bool holds, const std::function<void()>& inside) {
    scope([&] {
      add_guard(condition, holds);
      inside();
    });
  }

  void note_change(const std::string& variable) {
    int64_t declared = std::ssize(path_) - 1;
    while (declared >= 0 && (path_[declared]->name != variable || path_[declared]->type.empty())) --declared;
    changes_.emplace_back(variable, declared);
  }

  static Syntax assigned_value(const Syntax& assignment) {
    if (assignment.text == "=") return assignment.parts.back();
    Syntax value = assignment;
    value.text.pop_back();
    return value;
  }

  static bool is_pointer_cast(const Syntax& syntax) { return syntax.kind == call && syntax.keyword == "pointer"; }

  // Returns whether it is one.
  bool note_access(const Syntax& syntax, bool is_store) {
    AccessSite site{.span = syntax.span, .is_store = is_store};
    const Syntax* part = &syntax;
    site.takes_member = part->kind == attribute;
    if (site.takes_member) part = &part->parts.front();
    const bool is_first = part->is(unary, "*") || (part->kind == subscript && part->parts.back().is(number, "0"));
    if (is_first && is_pointer_cast(part->parts.front()) && part->parts.front().parts.front().is(unary, "&")) {
      site.read_as = part->parts.front().text;
      part = &part->parts.front().parts.front().parts.front();
    }
    for (; part->kind == subscript; part = &part->parts.front())
      site.subscripts.insert(site.subscripts.begin(), part->parts.back());
    site.counts_in_loads = site.subscripts.size() == 1 && site.read_as.empty() && is_pointer_cast(*part);
    if (site.counts_in_loads) {
      site.read_as = part->text;
      part = &part->parts.front();
    }
    if (site.subscripts.empty() && !syntax.is(unary, "*")) return false;
    if (site.subscripts.empty() || part->kind != name)
      throw FormulaError("pointers are not followed; write it as a[i], or as *(float4*)&a[i]", syntax.span);
    for (const Syntax& index : site.subscripts) note(index);
    site.array = part->text;
    site.path = path_;
    // A function's own arrays are in registers.
    const Step* declared = site.array_step();
    if (is_in_function_ && declared != nullptr && !declared->sizes.empty() && !declared->is_shared) return true;
    if (sites_.size() == kMostSites) throw FormulaError(fmt("it has over {} accesses", kMostSites), syntax.span);
    sites_.push_back(std::move(site));
    return true;
  }

  // The accesses and assignments of an expression.
  void note(const Syntax& syntax) {
    if (note_access(syntax, false)) return;
    const std::vector<Syntax>& parts = syntax.parts;
    if (is_assignment(syntax)) {
      note(parts.back());
      if (parts.front().kind != name) {
        note_access(parts.front(), syntax.text == "=");
        return;
      }
      note_change(parts.front().text);
      add({.kind = Kind::value, .name = parts.front().text, .value = assigned_value(syntax)});
    } else if (syntax.is(binary, "?")) {
      note(parts.front());
      guarded(parts.front(), true, [&] { note(parts.back().parts.front()); });
      guarded(parts.front(), false, [&] { note(parts.back().parts.back()); });
    } else if (syntax.is(binary, "&&") || syntax.is(binary, "||")) {
      note(parts.front());
      guarded(parts.front(), syntax.text == "&&", [&] { note(parts.back()); });
    } else if (!syntax.is(unary, "&")) {
      for (const Syntax& part : parts) note(part);
    } else if (parts.front().kind == subscript && is_passing_) {
      note(parts.front());
    }
  }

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
              .is_shared = type.is_shared,
              .is_parameter = is_parameter};
    while (rest().starts_with('[')) {
      const TextSpan opening = take(1);
      if (!rest().starts_with(']')) step.sizes.push_back(expression(0));
      close("]", opening);
    }
    const bool has_value = accept("=") && !rest().starts_with('{');
    if (has_value) {
      step.value = expression(1);
      note(step.value);
    }
    if (rest().starts_with('{') && step.kind == Kind::array) skip_brackets();
    add(std::move(step));
    if (has_value) note_value(variable);
  }

  void function() {
    declared_name();
    const size_t start = path_.size();
    std::vector<Syntax> unused;
    items(")", take(1), unused, [this] {
      const std::optional<TypeName> type = type_name(true);
      if (!type) refuse("expected a parameter's type");
      if (type->name != "void" || type->is_pointer) declarator(*type, true);
      return Syntax();
    });
    is_in_function_ = true;
    if (!rest().starts_with('{')) refuse("expected the function's {");
    body();
    path_.resize(start);
    is_in_function_ = false;
  }

  // Two words in a row begin one, whatever the type.
  bool declaration() {
    std::string_view after = rest().substr(word_ahead().size());
    after.remove_prefix(std::min(after.find_first_not_of(" \t"), after.size()));
    const bool has_two_words = !after.empty() && is_name_character(after.front()) && !is_digit(after.front());
    if (after.starts_with('(') && word_ahead() != "alignas" && word_ahead() != "__align__") return false;
    std::optional<TypeName> type = type_name(has_two_words);
    if (!type) return false;
    if (depth_ == 0 && !is_in_function_ && trimmed(rest().substr(word_ahead().size())).starts_with('(')) {
      function();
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
    is_passing_ = syntax.kind == call;
    note(syntax);
    is_passing_ = false;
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
    add(std::move(step));
    const int outer = std::exchange(loop_depth_, depth_);
    const size_t first_change = changes_.size();
    body();
    loop_depth_ = outer;
    carried->names = changed_since(first_change, start);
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

  void statement() {
    if (rest().starts_with('{')) {
      scope([&] { body(); });
    } else if (accept_word("for")) {
      scope([&] { loop(); });
    } else if (accept_word("if")) {
      branch();
    } else if (accept_word("template")) {
      if (rest().starts_with('<')) skip_brackets();
    } else if (accept("#define")) {
      const Syntax macro = declared_name();
      if (text_.substr(end_).starts_with('(')) throw FormulaError("macros with arguments are not expanded", macro.span);
      add({.kind = Kind::value, .name = macro.text, .type = "auto", .value = expression(1)});
      end_statement();
    } else if (is_one_of(word_ahead(),
                         {"while", "do", "switch", "goto", "break", "continue", "return", "else", "asm"})) {
      refuse(fmt("this {} is not followed; keep to for, if, and an early if (…) return;", word_ahead()));
    } else {
      simple_statement();
    }
  }

  std::vector<std::shared_ptr<const Step>> path_;
  std::vector<Change> changes_;
  std::vector<AccessSite> sites_;
  std::optional<AccessSite> bare_;  // The last value, which is the index if there is no array.
  int depth_ = 0;
  int loop_depth_ = 0;  // Of the innermost loop's body.
  bool is_in_function_ = false;
  bool is_passing_ = false;  // To a function such as atomicAdd, which makes the access.
};

}  // namespace

const KernelStep* AccessSite::array_step() const {
  for (const std::shared_ptr<const KernelStep>& step : path | std::views::reverse) {
    if (step->name == array || step->names.contains(array)) return step.get();
  }
  return nullptr;
}

std::vector<AccessSite> access_sites(std::string_view source) {
  const std::string text = without_comments(source);
  return about_formula(source, [&] { return KernelParser(text).whole(); });
}

}  // namespace tensorloupe
