#pragma once

#include <map>

#include "analyzers/check/check.h"
#include "analyzers/check/project_check.h"
#include "grammar/config.h"

namespace torchvet::testing {

using Sources = std::map<std::string, std::string>;

/// A project that is given as strings, by relative path.
class MemoryFiles final : public Files {
 public:
  static constexpr std::string_view kRoot = "/project/";

  explicit MemoryFiles(const Sources& sources) {
    for (const auto& [path, text] : sources) {
      texts_[std::string(kRoot) + path] = text;
      paths.push_back(std::string(kRoot) + path);
    }
  }

  [[nodiscard]] std::shared_ptr<const SourceFile> load(const std::string& path, SourceFile::Role role) const override {
    const std::string bytes = is_file(path) ? texts_.at(path) : "";
    if (is_config(path)) return std::make_shared<SourceFile>(path, decode_config(bytes), role);
    return std::make_shared<SourceFile>(
        path, language_of(path) == Language::Cpp ? decode_cpp(bytes) : decode_python(bytes), role);
  }
  [[nodiscard]] bool is_file(const std::string& path) const override { return texts_.contains(path); }
  [[nodiscard]] bool is_folder(const std::string& path) const override {
    return std::ranges::any_of(paths, [&](const std::string& file) { return file.starts_with(path + "/"); });
  }
  [[nodiscard]] std::vector<std::string> import_roots(const std::string& /*folder*/) const override {
    return {"/project"};
  }

  std::vector<std::string> paths;

 private:
  Sources texts_;
};

/// A check of all of such a project. Its findings point into it.
struct MemoryCheck {
  explicit MemoryCheck(const Sources& sources) : files(sources) {
    std::vector<Member> members;
    members.reserve(files.paths.size());
    for (const std::string& path : files.paths)
      members.push_back({&program.lazy_file(path), std::make_shared<FileUses>(find_uses(program.file(path)))});
    ProjectIndex index(program, "/project", std::move(members));
    findings = check_project(program, index, {files.paths.begin(), files.paths.end()}, {}, [this](const auto& paths) {
      std::vector<FileReport> reports;
      reports.reserve(paths.size());
      for (const std::string_view path : paths) reports.push_back(check_file(program, program.file(std::string(path))));
      return reports;
    });
  }

  MemoryFiles files;
  Program program{files, files.paths};
  std::vector<Finding> findings;
};

}  // namespace torchvet::testing
