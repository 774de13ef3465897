#pragma once

#include <map>

#include "analyzers/check/inspection.h"
#include "server/workspace/workspace.h"

namespace torchvet::lsp {

/// A buffer that the client has open.
struct Document {
  std::string uri;
  std::string path;  ///< An untitled buffer has one in the first workspace folder.
  std::string text;
  std::int64_t version = 0;
  bool is_behind = false;  ///< An edit was lost, so a fix that is made from this text would undo it.

  /// The last check, which is as `torchvet check` of this file alone would be. Null if that could not be made.
  std::unique_ptr<Workspace> workspace;
  std::vector<Finding> findings;
  bool is_stale = true;
  bool is_published = false;  ///< The client has been told of the last check.
};

/// The open buffers, and what is known of each. Checks are made only when they are asked for.
class Documents {
 public:
  /// Null if it is not open.
  Document* find(const std::string& uri);
  [[nodiscard]] const Document* at_path(const std::string& path) const;
  /// One whose findings the client has not got, the last that was edited first. Null if there is none.
  Document* next_to_publish();

  void open(const std::string& uri, const std::string& language, std::string text, std::int64_t version);
  /// Call it after changing the text.
  void changed(Document& document);
  void close(const std::string& uri);
  void changed_on_disk(const std::string& path, bool is_new_or_gone);
  void read_all_again();
  /// Call it with a change that could not be read.
  void missed_edit(std::string_view message);
  /// Notices the documents that have read a file which has changed since. Returns whether any is stale, other than
  /// the one at `uri`.
  bool find_outdated(const std::string& uri);

  /// Bad settings, or a lost edit, throw a UsageError, and leave no findings.
  const std::vector<Finding>& findings(Document& document);
  std::optional<Inspection> inspect_at(Document& document, std::uint32_t offset);
  /// The text after all the safe fixes.
  std::string fixed_text(Document& document);

  std::vector<std::string> folders;

 private:
  static void outdate(Document& document);
  void check_all_again();

  Session session_;
  std::map<std::string, Document> open_;
  std::string last_edited_;
};

}  // namespace torchvet::lsp
