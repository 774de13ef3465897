#pragma once

namespace torchvet::lsp {

/// Speaks LSP 3.17 on standard input and output, until `exit`. Returns whether `shutdown` came first.
bool serve();

}  // namespace torchvet::lsp
