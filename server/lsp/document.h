#pragma once

#include "server/workspace/workspace.h"

namespace torchvet::lsp {

/// A text that the client has open: all of a file, or one cell of a notebook.
struct Buffer {
  std::string uri;
  std::string text;
  std::int64_t version = 0;
  bool is_code = true;     ///< A cell in another language is only counted.
  bool is_behind = false;  ///< An edit was lost, so a fix that is made from this text would undo it.
};

/// A file that the client has open.
struct Document {
  /// What the file would hold if it were saved, as far as a check can tell.
  [[nodiscard]] std::string bytes() const;
  /// The text that a buffer has in such bytes, once they have been fixed.
  [[nodiscard]] std::string text_in(const std::string& bytes, const Buffer& buffer) const;
  /// Where a buffer's text begins in the text that is checked.
  [[nodiscard]] std::uint32_t begin_of(const Buffer& buffer) const;
  /// The buffer that holds an offset of the text that is checked. There must be one with code.
  [[nodiscard]] const Buffer& buffer_at(std::uint32_t offset) const;

  std::string uri;
  std::string path;  ///< An untitled one has a path in the first workspace folder.
  bool has_cells = false;
  std::vector<Buffer> buffers;

  /// The last check, which is as `torchvet check` of this file alone would be. Null if that could not be made.
  std::unique_ptr<Workspace> workspace;
  std::vector<Finding> findings;
  bool is_stale = true;
  bool is_published = false;  ///< The client has been told of the last check.
};

}  // namespace torchvet::lsp
