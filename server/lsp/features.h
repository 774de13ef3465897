#pragma once

#include "server/lsp/documents.h"
#include "server/lsp/positions.h"
#include "server/lsp/transport.h"

namespace torchvet::lsp {

constexpr const char* kFixAll = "source.fixAll.torchvet";

/// What the client said that it can do.
struct Client {
  Encoding encoding = Encoding::Utf16;
  bool takes_versioned_edits = false;
  bool takes_markdown = false;
};

/// Answers one request about a document, in the protocol's terms.
class Features {
 public:
  Features(Documents& documents, Document& document, const Client& client)
      : documents_(documents), document_(document), client_(client) {}

  Json diagnostics();
  Json code_actions(const Json& params);
  Json hover(const Json& params);

 private:
  const Positions& positions(const SourceFile& file);
  [[nodiscard]] std::string uri(const SourceFile& file) const;
  Json diagnostic(const Finding& finding);
  [[nodiscard]] Json workspace_edit(Json edits) const;
  Json quick_fix(const Finding& finding, const std::string& title, const std::vector<Edit>& edits);
  Json fix_all();
  std::string sentence(const Label& label);

  Documents& documents_;
  Document& document_;
  const Client& client_;
  std::map<const SourceFile*, Positions> positions_;
};

/// Applies one of the `contentChanges` of `didChange`.
void apply_change(std::string& text, const Json& change, Encoding encoding);

}  // namespace torchvet::lsp
