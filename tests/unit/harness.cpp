#include "tests/unit/harness.h"

#include <doctest/doctest.h>

#include "analyzers/check/check.h"

namespace torchvet::testing {
namespace {

constexpr std::string_view kRoot = "/project/";

class MemoryFiles final : public Files {
 public:
  explicit MemoryFiles(const Sources& sources) {
    for (const auto& [path, text] : sources) {
      texts_[std::string(kRoot) + path] = text;
      paths.push_back(std::string(kRoot) + path);
    }
  }

  [[nodiscard]] std::shared_ptr<const SourceFile> load(const std::string& path, SourceFile::Role role) const override {
    const std::string bytes = is_file(path) ? texts_.at(path) : "";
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

std::string entry(std::string_view path, std::uint32_t row, std::string_view code) {
  return std::string(path).append(":").append(std::to_string(row)).append(" ").append(code).append("\n");
}

}  // namespace

std::string findings_in(const Sources& sources) {
  const MemoryFiles files(sources);
  Program program(files, files.paths);
  std::vector<Finding> findings;
  for (const std::string& path : files.paths)
    std::ranges::move(check_file(program, program.file(path)), std::back_inserter(findings));
  merge_findings(findings);
  std::string found;
  for (const Finding& finding : findings) {
    const SourceFile& file = *finding.place.file;
    found += entry(file.path.substr(kRoot.size()), LineIndex(file.text).position(finding.place.range.begin).row,
                   finding.code);
  }
  return found;
}

void check(const Sources& sources) {
  constexpr std::string_view kMarker = " expect: ";
  std::string expected;
  for (const auto& [path, text] : sources) {
    const LineIndex lines(text);
    for (std::uint32_t row = 1; row <= lines.rows(); ++row) {
      const std::string_view line = lines.line(row).in(text);
      const auto marker = line.find(kMarker);
      if (marker == std::string_view::npos) continue;
      for (const std::string_view code : split(line.substr(marker + kMarker.size()), ' '))
        expected += entry(path, row, code);
    }
  }
  CHECK_EQ(findings_in(sources), expected);
}

}  // namespace torchvet::testing
