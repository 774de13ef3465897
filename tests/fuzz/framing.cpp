// Reads any bytes as a client's messages, and applies those that are edits.
#include "server/lsp/changes.h"
#include "tests/fuzz/fuzz.h"

namespace torchvet::testing {
namespace {

using namespace lsp;

void apply_change(const Json& params, std::vector<Buffer>& cells) try {
  if (params.contains("contentChanges") && !cells.empty())
    change_text(cells.front(), params.at("textDocument"), params.at("contentChanges"), Encoding::Utf16);
  cells = change_cells(cells, member(params, "/change/cells"), Encoding::Utf8);
} catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): the server refuses such a message.
} catch (const RequestError&) {     // NOLINT(bugprone-empty-catch)
}

}  // namespace

void try_input(const std::string& bytes) {
  std::string stream = bytes + "\n";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> input(fmemopen(stream.data(), stream.size(), "r"), std::fclose);
  std::vector<Buffer> cells{{"cell", "é = 1\r\n😀\n"}};
  while (const std::optional<Incoming> incoming = read_message(input.get())) {
    require(!framed(incoming->error ? Json(incoming->error->what()) : incoming->message).empty());
    apply_change(member(incoming->message, "/params"), cells);
  }
}

}  // namespace torchvet::testing
