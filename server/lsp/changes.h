// What the client says of its buffers, in `didOpen` and `didChange`.
#pragma once

#include "server/lsp/document.h"
#include "server/lsp/positions.h"

namespace torchvet::lsp {

/// From a TextDocumentItem.
Buffer buffer_from(const Json& item);
/// Applies all of a list of TextDocumentContentChangeEvents, or none.
void change_text(Buffer& buffer, const Json& identifier, const Json& changes, Encoding encoding);

/// From a list of NotebookCells, and of the TextDocumentItems that have been opened for them.
std::vector<Buffer> cells_from(const Json& listed, const Json& opened, const std::vector<Buffer>& known = {});
/// The cells after the `cells` of a NotebookDocumentChangeEvent.
std::vector<Buffer> change_cells(std::vector<Buffer> cells, const Json& change, Encoding encoding);

}  // namespace torchvet::lsp
