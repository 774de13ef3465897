#include "grammar/ipython.h"

#include <algorithm>

#include "grammar/directive.h"
#include "grammar/parse.h"
#include "grammar/views.h"

namespace torchvet {
namespace {

/// The line magics and aliases of IPython and its kernel, which it takes without their `%` too.
constexpr Words kBareMagics =
    "aimport alias alias_magic autoawait autocall automagic autoreload autosave bookmark cat cd clear code_wrap colors "
    "conda config connect_info cp debug dhist dirs doctest_mode ed edit env gui hist history killbgscripts ldir less "
    "lf lk ll load load_ext loadpy logoff logon logstart logstate logstop ls lsmagic lx macro magic mamba man "
    "matplotlib micromamba mkdir more mv notebook page pastebin pdb pdef pdoc pfile pinfo pinfo2 pip popd pprint "
    "precision prun psearch psource pushd pwd pycat pylab qtconsole quickref recall rehashx reload_ext rep rerun reset "
    "reset_selective rm rmdir run save sc set_env sx system tb tensorboard time timeit unalias unload_ext uv who "
    "who_ls whos xdel xmode";

constexpr std::string_view kBlanks = " \t\f";

std::string_view after_any(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.size(), text.find_first_not_of(characters)));
}

std::string_view first_word(std::string_view text) { return text.substr(0, text.find_first_of(kBlanks)); }

std::string_view after_word(std::string_view text) { return after_any(text.substr(first_word(text).size()), kBlanks); }

bool take(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

/// Of `>>>` or `In [1]:`.
std::size_t first_prompt_length(std::string_view row) {
  std::string_view rest = after_any(row, kBlanks);
  if (!take(rest, ">>>")) {
    if (!take(rest, "[ins] ")) take(rest, "[nav] ");
    if (!take(rest, "In [")) return 0;
    rest = after_any(rest, "0123456789");
    if (!take(rest, "]:")) return 0;
  }
  if (!take(rest, " ")) take(rest, "\t");
  return row.size() - rest.size();
}

/// Of `...` and `...:`. Without its colon it is Python too, unless it follows a `>>>`.
std::size_t continuation_length(std::string_view row, bool follows_doctest) {
  std::string_view rest = after_any(row, kBlanks);
  if (!take(rest, "...")) return 0;
  if (after_any(rest, ".").starts_with(':')) rest = after_any(rest, ".").substr(1);
  else if (!follows_doctest) return 0;
  take(rest, " ");
  return row.size() - rest.size();
}

int depth_change(char c) {
  return (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
}

/// Whether it is a magic's name and arguments, and could not be Python. `ls -a` could, and does no harm as that.
bool is_bare_magic(std::string_view row) {
  const std::string_view rest = after_word(row);
  if (!is_one_of(first_word(row), kBareMagics) || rest.empty()) return false;
  const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_byte));
  if (!word.empty()) return !is_one_of(word, "if in is not and or");
  if (mentions("([:,;#", {rest.substr(0, 1)}) || after_any(rest, "+-*/%@&|^<>!").starts_with('=')) return false;
  const bool is_operator = mentions("+-*/%@&|^<>.\\", {rest.substr(0, 1)});
  int depth = 0;
  for (const char c : rest) depth += depth_change(c);
  const bool goes_on = depth > 0 || row.ends_with('\\');
  return !is_operator || (!goes_on && !parse_python(row).problems.empty());
}

/// Whether the code parses, and would do the same outside the function that `%timeit` makes of it.
bool binds_no_name(std::string_view code) {
  const Tree tree = parse_python(code);
  return tree.problems.empty() && std::ranges::all_of(tree.root().children(), [](const Node& statement) {
           if (!ast::is_single_assignment(statement) && !statement.is(Syntax::Augmented))
             return statement.is(Syntax::Expression);
           const Node& target = ast::Assignment(statement).target();
           return target.is(Syntax::Subscript) || target.is(Syntax::Attribute);
         });
}

/// What a line magic does with `code`, which follows its options. `is_value`: the magic follows an `=`.
Command::Kind kind_of_magic(std::string_view name, std::string_view code, bool is_value) {
  using Kind = Command::Kind;
  if (code.empty() || code.starts_with('#')) return Kind::Magic;
  if (is_value)
    return name == "time" && parse_python("_=" + std::string(code)).problems.empty() ? Kind::Python : Kind::Magic;
  if (name == "time" || (name == "prun" && parse_python(code).problems.empty())) return Kind::Python;
  return name == "timeit" && binds_no_name(code) ? Kind::Timed : Kind::Magic;
}

class CellReader {
 public:
  explicit CellReader(std::string& cell) : cell_(cell) {}

  std::vector<Command> run() && {
    for (; at_ < cell_.size(); ++at_) read_logical_line();
    return std::move(commands_);
  }

 private:
  [[nodiscard]] std::size_t row_end(std::size_t from) const {
    return std::min(cell_.size(), cell_.find_first_of("\r\n", from));
  }
  [[nodiscard]] std::string_view rest_of_row() const { return std::string_view(cell_).substr(at_, row_end(at_) - at_); }
  [[nodiscard]] std::size_t next_row(std::size_t end) const {
    return end + (cell_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }

  /// At the start of a row. Returns whether there was one.
  bool take_prompt(bool begins_statement) {
    const std::string_view row = rest_of_row();
    std::size_t length = begins_statement || has_prompts_ ? first_prompt_length(row) : 0;
    if (length > 0) is_doctest_ = after_any(row, kBlanks).starts_with('>');
    else if (begins_statement || has_prompts_) length = continuation_length(row, is_doctest_);
    has_prompts_ |= length > 0;
    blank(cell_, at_, at_ + length);
    at_ += length;
    return length > 0;
  }

  /// Moves past the blanks, and returns those that indent: all after the last form feed.
  std::string take_indentation() {
    const std::string_view row = rest_of_row();
    const std::string_view blanks = row.substr(0, row.size() - after_any(row, kBlanks).size());
    at_ += blanks.size();
    return std::string(blanks.substr(blanks.rfind('\f') + 1));
  }

  /// From the start of a row to the end of the last one that the statement takes.
  void read_logical_line() {
    const std::size_t row = at_;
    const std::string before_prompt = take_indentation();
    at_ = row;
    const bool is_prompted = take_prompt(true);
    std::string indentation = take_indentation();
    if (rest_of_row().empty() || cell_[at_] == '#') {
      at_ = row_end(at_);
      return;
    }
    // The first statement shows how far the whole cell is indented.
    if (!margin_) margin_ = before_prompt;
    if (is_prompted && !margin_after_prompt_) margin_after_prompt_ = indentation;
    const std::string& margin = is_prompted ? *margin_after_prompt_ : *margin_;
    if (indentation.starts_with(margin)) indentation.erase(0, margin.size());
    const bool is_python = read_commands();
    hide_before(cell_, row, at_, indentation);
    if (is_python) read_python();
    else replace_command();
  }

  /// Moves past any magics such as `%time` that begin a statement. Returns whether Python follows.
  bool read_commands() {
    // Real code nests two at most, and each one reads the rest of its row.
    for (int nested = 0; nested < 8; ++nested) {
      if (mentions("!?,;/", {rest_of_row().substr(0, 1)})) return false;
      if (cell_[at_] != '%' && !is_bare_magic(rest_of_row())) return true;
      if (!enter_magic(false)) return false;
    }
    return false;
  }

  /// Moves to the Python that the magic here runs, if it runs any.
  bool enter_magic(bool is_value) {
    const std::string_view magic = rest_of_row().substr(cell_[at_] == '%' ? 1 : 0);
    const std::string_view code = code_after_options(magic);
    const Command::Kind kind = kind_of_magic(first_word(magic), code, is_value);
    if (kind == Command::Kind::Magic) return false;
    const std::size_t end = row_end(at_);
    add_command(end, kind);
    blank(cell_, at_, end - code.size());
    at_ = end - code.size();
    return true;
  }

  void read_python() {
    const std::size_t statement = at_;
    int depth = 0;
    char previous = '\0';
    while (at_ < cell_.size()) {
      const char c = cell_[at_];
      if (is_newline(c)) {
        if (depth <= 0 && previous != '\\') return;
        previous = '\0';
        at_ = next_row(at_);
        take_prompt(false);
        continue;
      }
      if (depth <= 0 && previous == '=' && (c == '!' || c == '%')) {
        if (c == '!' || !enter_magic(true)) return replace_command();
      } else if (depth <= 0 && c == '?' && asks_for_help()) {
        blank(cell_, statement, row_end(at_));
        at_ = statement;
        return replace_command();
      } else if (c == '#') {
        at_ = row_end(at_);
      } else if (c == '"' || c == '\'') {
        skip_string();
      } else {
        depth += depth_change(c);
        ++at_;
      }
      if (c != ' ' && c != '\t') previous = c;
    }
  }

  /// Whether `?` or `??` ends the row here.
  [[nodiscard]] bool asks_for_help() const {
    const std::size_t next = cell_.find_first_not_of(kBlanks, at_ + (cell_.compare(at_, 2, "??") == 0 ? 2 : 1));
    return next == std::string::npos || is_newline(cell_[next]) || cell_[next] == '#';
  }

  /// To just after the string that opens here, or to the end of its row if it never closes.
  void skip_string() {
    const std::string triple(3, cell_[at_]);
    const std::string quote = triple.substr(0, cell_.compare(at_, 3, triple) == 0 ? 3 : 1);
    at_ += quote.size();
    while (at_ < cell_.size() && (quote.size() == 3 || !is_newline(cell_[at_]))) {
      if (cell_.compare(at_, quote.size(), quote) == 0) {
        at_ += quote.size();
        return;
      }
      at_ = std::min(cell_.size(), cell_[at_] == '\\' ? next_row(at_ + 1) : at_ + 1);
    }
  }

  /// Puts a name in place of the rest of the row, and blanks those that a backslash joins to it.
  void replace_command() {
    const std::size_t first_end = row_end(at_);
    std::size_t last_row = at_;
    std::size_t end = first_end;
    while (end < cell_.size() && end > last_row && cell_[end - 1] == '\\') end = row_end(last_row = next_row(end));
    add_command(end, cell_[at_] == '!' ? Command::Kind::Shell : Command::Kind::Magic);
    // A suppression at its end stays.
    const std::string_view row = std::string_view(cell_).substr(last_row, end - last_row);
    const std::size_t comment = row.find(" #");
    const bool keeps = comment != std::string_view::npos && comment > 0 && may_hold_directive(row.substr(comment));
    const std::size_t replaced = keeps ? last_row + comment : end;
    blank(cell_, at_, replaced);
    // A lone `_` is often a variable.
    const std::size_t length = std::min(first_end, replaced) - at_;
    cell_.replace(at_, length, length, '_');
    at_ = end;
  }

  void add_command(std::size_t end, Command::Kind kind) {
    commands_.push_back({{static_cast<std::uint32_t>(at_), static_cast<std::uint32_t>(end)}, kind});
  }

  std::string& cell_;
  std::size_t at_ = 0;
  std::vector<Command> commands_;
  std::optional<std::string> margin_;
  std::optional<std::string> margin_after_prompt_;
  bool has_prompts_ = false;
  bool is_doctest_ = false;
};

}  // namespace

std::vector<Command> take_commands(std::string& cell) { return CellReader(cell).run(); }

std::size_t prompt_length(std::string_view row) {
  return std::max(first_prompt_length(row), continuation_length(row, true));
}

std::string_view code_after_options(std::string_view magic) {
  const std::string_view name = first_word(magic);
  const std::string_view with_value = name == "timeit" ? "nrpv" : "lsTD";
  std::string_view code = after_word(magic);
  // `%time` has only long options, so there `-x` is Python.
  while (code.starts_with(name == "time" ? "--" : "-")) {
    const std::string_view option = first_word(code);
    code = after_word(code);
    if (name != "time" && option.find_first_of(with_value) == option.size() - 1) code = after_word(code);
  }
  return code;
}

void blank(std::string& cell, std::size_t begin, std::size_t end) {
  for (std::size_t at = begin; at < end; ++at) cell[at] = is_newline(cell[at]) ? cell[at] : ' ';
}

void hide_before(std::string& cell, std::size_t begin, std::size_t code, const std::string& indentation) {
  const std::size_t start = code - indentation.size();
  blank(cell, begin, start);
  // Python counts indentation from the last form feed.
  if (start > begin) cell[start - 1] = '\f';
  cell.replace(start, indentation.size(), indentation);
}

}  // namespace torchvet
