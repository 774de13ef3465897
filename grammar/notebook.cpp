#include "grammar/notebook.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "grammar/limits.h"
#include "grammar/python_json.h"

namespace torchvet {
namespace {

using Json = nlohmann::json;

struct StoredCell {
  std::string type;
  std::string source;
  Range stored;          ///< The JSON value of its source.
  std::string language;  ///< That which VS Code shows it in, if it is not the notebook's.
};

/// Lets the reader see how far the parser has got.
struct Cursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return **at; }
  Cursor& operator++() { return ++*at, *this; }
  bool operator==(const Cursor& other) const { return *at == *other.at; }

  const char** at;
};

/// Keeps the cells' sources and nothing of their outputs, which are most of a notebook.
class Reader final : public nlohmann::json_sax<Json> {
 public:
  explicit Reader(std::string_view bytes) : bytes_(as_strict_json(bytes)), at_(bytes_.data()) {
    const char* end = bytes_.data() + bytes_.size();
    if (Json::sax_parse(Cursor{&at_}, Cursor{&end}, this) && !has_cells_)
      error = "it has no list of cells, as format 4 has";
  }

  std::vector<StoredCell> cells;
  bool is_python = true;  ///< Its metadata names no other language.
  std::string error;

  bool null() override { return other(); }
  bool boolean(bool) override { return other(); }
  bool number_integer(number_integer_t) override { return other(); }
  bool number_unsigned(number_unsigned_t) override { return other(); }
  bool number_float(number_float_t, const string_t&) override { return other(); }
  bool binary(binary_t&) override { return other(); }

  bool string(string_t& text) override {
    if (is_at({"cells", kItem, "cell_type"})) cells.back().type = text;
    else if (is_at({"cells", kItem, "metadata", "vscode", "languageId"})) cells.back().language = text;
    else if (is_at_language()) is_python &= text.empty() || names_python(text);
    if (!is_in_source()) return true;
    cells.back().source += text;
    cells.back().stored.end = offset();
    return true;
  }

  bool key(string_t& name) override {
    path_.back() = "." + name;
    if (is_at({"cells", kItem, "source"})) {
      const auto begin =
          static_cast<std::uint32_t>(std::min(bytes_.size(), bytes_.find_first_not_of(": \t\r\n", offset())));
      cells.back().source.clear();
      cells.back().stored = {begin, begin};
    }
    return true;
  }

  bool start_object(std::size_t) override {
    if (is_at({"cells", kItem})) cells.emplace_back();
    return other() && enter(".");
  }

  bool start_array(std::size_t) override {
    has_cells_ |= is_at({"cells"});
    return enter("");
  }

  bool end_object() override {
    path_.pop_back();
    if (is_at({"cells", kItem}) && cells.back().type == "code" && cells.back().stored.end == 0)
      error = "cell " + std::to_string(cells.size()) + " has no source";
    return error.empty();
  }

  bool end_array() override {
    path_.pop_back();
    if (is_in_source()) cells.back().stored.end = offset();
    return true;
  }

  bool parse_error(std::size_t position, const std::string&, const Json::exception&) override {
    const auto before = std::string_view(bytes_).substr(0, position);
    error = "its JSON is broken at line " + std::to_string(std::ranges::count(before, '\n') + 1);
    return false;
  }

 private:
  static constexpr std::string_view kItem{};

  [[nodiscard]] std::uint32_t offset() const { return static_cast<std::uint32_t>(at_ - bytes_.data()); }

  [[nodiscard]] bool is_at(std::initializer_list<std::string_view> steps) const {
    return std::ranges::equal(path_, steps, [](std::string_view ours, std::string_view step) {
      return step.empty() ? ours.empty() : ours.starts_with('.') && ours.substr(1) == step;
    });
  }

  [[nodiscard]] bool is_in_source() const {
    return is_at({"cells", kItem, "source"}) || is_at({"cells", kItem, "source", kItem});
  }

  [[nodiscard]] bool is_at_language() const {
    return is_at({"metadata", "kernelspec", "language"}) || is_at({"metadata", "language_info", "name"}) ||
           is_at({"metadata", "application/vnd.databricks.v1+notebook", "language"});
  }

  bool other() {
    if (is_in_source()) error = "the source of cell " + std::to_string(cells.size()) + " is not text";
    return error.empty();
  }

  bool enter(const char* step) {
    path_.emplace_back(step);
    if (path_.size() > parse_limits::kTreeDepth) error = "its JSON is nested too deeply";
    return error.empty();
  }

  std::string bytes_;
  const char* at_;
  std::vector<std::string> path_;  ///< A dot and the key within an object, and nothing within an array.
  bool has_cells_ = false;
};

Decoded refusal(const std::string& message) { return {"", Problem{{}, message}}; }

}  // namespace

bool names_python(std::string_view language) {
  return mentions(lower_case(language), {"python", "pyspark", "pypy", "pyodide"});
}

bool is_notebook(std::string_view path) { return lower_case(path).ends_with(".ipynb"); }

Decoded decode_notebook(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    return refusal("this notebook is saved as UTF-16, and Jupyter reads only UTF-8");
  const Reader notebook(bytes);
  if (!notebook.error.empty()) return refusal("this is not a notebook that can be read: " + notebook.error);
  Decoded decoded;
  for (std::uint32_t index = 0; index < notebook.cells.size(); ++index) {
    const StoredCell& cell = notebook.cells[index];
    if (cell.type != "code") continue;
    const bool is_python = cell.language.empty() ? notebook.is_python : names_python(cell.language);
    decoded.cells.push_back({static_cast<std::uint32_t>(decoded.text.size()), index + 1, is_python});
    decoded.text.append(cell.source).append(1, '\n');
  }
  if (decoded.text.size() > parse_limits::kFileBytes) return refusal("its code is larger than the limit of 8 MiB");
  if (decoded.text.find('\0') != std::string::npos) return refusal("a cell holds a null byte, so it is not Python");
  return decoded;
}

std::optional<std::vector<Edit>> edit_notebook(std::string_view bytes, const std::vector<Edit>& edits) {
  const Reader notebook(bytes);
  std::vector<Edit> stored;
  auto edit = edits.begin();
  std::uint32_t begin = 0;
  for (const StoredCell& cell : notebook.cells) {
    if (cell.type != "code") continue;
    const std::uint32_t end = begin + static_cast<std::uint32_t>(cell.source.size());
    std::vector<Edit> own;
    for (; edit != edits.end() && Range{begin, end}.contains(edit->range); ++edit)
      own.push_back({{edit->range.begin - begin, edit->range.end - begin}, edit->content});
    // An empty list has no string to edit.
    if (!own.empty() && !mentions(cell.stored.in(bytes), {"\""})) return std::nullopt;
    if (!own.empty()) std::ranges::move(edit_json_text(bytes, cell.stored, own), std::back_inserter(stored));
    begin = end + 1;
  }
  return edit == edits.end() ? std::optional(std::move(stored)) : std::nullopt;
}

}  // namespace torchvet
