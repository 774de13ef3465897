#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "analyzers/program/questions.h"

namespace torchvet {

/// The analysis's only view of the disk. Paths are absolute and normal. Any thread may call.
class Files {
 public:
  Files() = default;
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;
  virtual ~Files() = default;

  /// A dependency that does not exist is empty.
  [[nodiscard]] virtual std::shared_ptr<const SourceFile> load(const std::string& path,
                                                               SourceFile::Role role) const = 0;
  [[nodiscard]] virtual bool is_file(const std::string& path) const = 0;
  [[nodiscard]] virtual bool is_folder(const std::string& path) const = 0;
  /// Where the absolute imports of the files in a folder are looked for, in order.
  [[nodiscard]] virtual std::vector<std::string> import_roots(const std::string& folder) const = 0;
};

/// The modules that a check can reach, each read once. Any thread may call.
class Program {
 public:
  Program(const Files& files, const std::vector<std::string>& checked_paths);
  /// The same modules, with a note of all that is asked about them.
  Program(const Program& shared, Questions& questions) : state_(shared.state_), questions_(&questions) {}

  const SourceFile& file(const std::string& path);
  /// The module that `dotted` names in an import statement of `importer`, or null. It may begin with dots.
  /// For C++, it is the path in an `#include`.
  const SourceFile* import(const SourceFile& importer, Symbol dotted);
  const SourceFile* submodule(const SourceFile& package, Symbol name);
  /// The module from whose globals `from ... import *` gives `name` to `importer`, or null.
  const SourceFile* star_source(const SourceFile& importer, Symbol name);
  /// Whether a C++ file, or a project header that it includes, has a capture. Nothing is parsed to tell.
  bool may_capture(const SourceFile& file);

 private:
  struct Slot {
    bool checked = false;
    std::once_flag loaded;
    std::shared_ptr<const SourceFile> file;
  };
  struct State {
    explicit State(const Files& files) : files(files) {}

    const Files& files;
    std::mutex mutex;
    std::unordered_map<std::string, Slot> slots;
    /// For each file, by the question's kind and name.
    std::unordered_map<const SourceFile*, std::unordered_map<std::uint64_t, const SourceFile*>> answers;
  };

  const SourceFile* remembered(Question::Kind kind, const SourceFile& file, Symbol name);
  const SourceFile* noted(Question::Kind kind, const SourceFile& file, Symbol name);
  const SourceFile* module_at(const std::string& stem, bool allow_namespace);
  const SourceFile* find_import(const SourceFile& importer, std::string_view dotted);
  const SourceFile* find_header(const SourceFile& includer, std::string_view name);
  const SourceFile* find_star(const SourceFile& importer, Symbol name, std::unordered_set<const SourceFile*>& seen);

  std::shared_ptr<State> state_;
  Questions* questions_ = nullptr;
};

/// One of the files in analyzers/torch/models, by its name without `.py`.
const SourceFile& model_file(std::string_view name);

std::string parent_folder(const std::string& path);

}  // namespace torchvet
