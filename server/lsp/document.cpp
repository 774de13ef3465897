#include "server/lsp/document.h"

#include "server/lsp/framing.h"

namespace torchvet::lsp {

std::string Document::bytes() const {
  if (!has_cells) {
    // A client sends text that it has decoded, so a mark overrules any `coding` line in it.
    const std::string& text = buffers.front().text;
    return std::string(text.starts_with(kByteOrderMark) ? "" : kByteOrderMark) + text;
  }
  Json cells = Json::array();
  for (const Buffer& cell : buffers)
    cells.push_back({{"cell_type", cell.is_code ? "code" : "raw"}, {"source", cell.is_code ? cell.text : ""}});
  return Json{{"cells", std::move(cells)}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string Document::text_in(const std::string& bytes, const Buffer& buffer) const {
  if (!has_cells) return bytes.substr(buffer.text.starts_with(kByteOrderMark) ? 0 : kByteOrderMark.size());
  return Json::parse(bytes).at("cells").at(static_cast<std::size_t>(&buffer - buffers.data())).at("source");
}

std::uint32_t Document::begin_of(const Buffer& buffer) const {
  std::size_t begin = 0;
  for (const Buffer& before : std::span(buffers.data(), &buffer)) begin += before.is_code ? before.text.size() + 1 : 0;
  return static_cast<std::uint32_t>(begin);
}

const Buffer& Document::buffer_at(std::uint32_t offset) const {
  const Buffer* found = &buffers.at(0);
  std::size_t begin = 0;
  for (const Buffer& buffer : buffers) {
    if (!buffer.is_code || begin > offset) continue;
    found = &buffer;
    begin += buffer.text.size() + 1;
  }
  return *found;
}

}  // namespace torchvet::lsp
