#include "server/lsp/changes.h"

#include "grammar/notebook.h"

namespace torchvet::lsp {
namespace {

Buffer& cell_named(std::vector<Buffer>& cells, const Json& uri) {
  const auto found = std::ranges::find(cells, uri.get<std::string>(), &Buffer::uri);
  if (found == cells.end()) throw RequestError(ErrorCode::InvalidParams, "the cell is not open");
  return *found;
}

}  // namespace

Buffer buffer_from(const Json& item) {
  return {item.at("uri"), item.at("text"), item.value("version", std::int64_t{0})};
}

void change_text(Buffer& buffer, const Json& identifier, const Json& changes, Encoding encoding) {
  Buffer changed = buffer;
  for (const Json& change : changes) {
    const Json& given = member(change, "/range");
    const Range range = given.is_null() ? Range{0, static_cast<std::uint32_t>(changed.text.size())}
                                        : Positions(changed.text, encoding).range(given);
    changed.text.replace(range.begin, range.end - range.begin, change.at("text").get_ref<const std::string&>());
    changed.is_behind &= !given.is_null();
  }
  changed.version = identifier.value("version", buffer.version);
  buffer = std::move(changed);
}

std::vector<Buffer> cells_from(const Json& listed, const Json& opened, const std::vector<Buffer>& known) {
  // A cell that has only moved is not opened again.
  std::vector<Buffer> texts;
  for (const Json& item : opened)
    texts.emplace_back(buffer_from(item)).is_code = names_python(item.at("languageId").get<std::string>());
  texts.insert(texts.end(), known.begin(), known.end());
  std::vector<Buffer> cells;
  for (const Json& cell : listed) cells.push_back(cell_named(texts, cell.at("document")));
  return cells;
}

std::vector<Buffer> change_cells(std::vector<Buffer> cells, const Json& change, Encoding encoding) {
  if (const Json& splice = member(change, "/structure/array"); !splice.is_null()) {
    const std::size_t start = splice.at("start");
    const std::size_t count = splice.at("deleteCount");
    if (start > cells.size() || count > cells.size() - start)
      throw RequestError(ErrorCode::InvalidParams, "the notebook has no such cells");
    const auto added = cells_from(member(splice, "/cells"), member(change, "/structure/didOpen"), cells);
    const auto first = cells.begin() + static_cast<std::ptrdiff_t>(start);
    cells.insert(cells.erase(first, first + static_cast<std::ptrdiff_t>(count)), added.begin(), added.end());
  }
  for (const Json& edit : member(change, "/textContent"))
    change_text(cell_named(cells, edit.at("document").at("uri")), edit.at("document"), edit.at("changes"), encoding);
  return cells;
}

}  // namespace torchvet::lsp
