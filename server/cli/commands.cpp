#include "server/cli/commands.h"

#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "analyzers/check/trace.h"
#include "analyzers/rules/rule.h"
#include "analyzers/rules/wording.h"
#include "server/report/report.h"
#include "server/workspace/disk.h"
#include "server/workspace/usage_error.h"

namespace torchvet {
namespace {

bool is_set(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr && *value != '\0';
}

void take_standard_input(CheckOptions& options) {
  std::vector<std::string>& paths = options.request.paths;
  if (std::erase(paths, "-") == 0 && !options.stdin_filename) {
    if (paths.empty()) paths.emplace_back(".");
    return;
  }
  if (!paths.empty()) throw UsageError("cannot check `" + paths.front() + "` together with standard input");
  std::string& bytes = options.request.buffers[normal_path(options.stdin_filename.value_or("-"))];
  if (const std::error_code error = read_bytes(stdin, bytes))
    throw UsageError("cannot read standard input: " + error.message());
}

void emit(const std::string& text, const std::optional<std::string>& file) {
  std::ofstream stream;
  if (file) {
    std::error_code ignored;
    std::filesystem::create_directories(normal_path(*file).parent_path(), ignored);
    stream.open(*file, std::ios::binary);
  }
  if ((file ? stream : std::cout) << text << std::flush) return;
  throw UsageError("cannot write to " + (file ? "`" + *file + "`" : "standard output") + ": " +
                   std::generic_category().message(errno));
}

std::string summary(std::size_t errors, std::size_t warnings, std::size_t files) {
  const std::string checked = counted(files, "file");
  if (errors + warnings == 0) return "No findings in " + checked + ".\n";
  return "Found " + counted(errors, "error") + " and " + counted(warnings, "warning") + " in " + checked +
         ". `torchvet rule CODE` explains a rule.\n";
}

ExitCode run_trace(CheckOptions options) {
  const std::string place = options.trace.value_or("");
  const std::size_t colon = std::min(place.size(), place.rfind(':'));
  std::uint32_t row = 0;
  const char* end = place.data() + place.size();
  if (colon == place.size() || std::from_chars(&place[colon + 1], end, row).ptr != end || row == 0)
    throw UsageError("--trace takes FILE:LINE, and `" + place + "` is not that");
  const std::string path = place.substr(0, colon);
  if (!options.stdin_filename) options.request.paths.push_back(path);
  take_standard_input(options);
  Workspace workspace(std::move(options.request));
  Trace trace(workspace.file(normal_path(path)), row);
  if (trace.statement == nullptr) throw UsageError("there is no statement at `" + place + "`");
  std::vector<Finding> findings = workspace.check(&trace);
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.place.file != &trace.file || !trace.statement->range.contains(finding.place.range);
  });

  std::string told = trace.text();
  const std::string here = std::filesystem::current_path() / "";
  for (auto at = told.find(" " + here); at != std::string::npos; at = told.find(" " + here, at + 1))
    told.erase(at + 1, here.size());
  std::string text;
  for (const std::string_view line : split(told, '\n')) text += printable(line) + "\n";
  emit(text + "\n" + (findings.empty() ? "Nothing is reported here.\n" : format_concise(findings)),
       options.output_file);
  return kClean;
}

}  // namespace

ExitCode run_check(CheckOptions options) {
  validate(options.request.selection.select.value_or(Selectors{}), "--select");
  validate(options.request.selection.ignore, "--ignore");
  if (options.trace) return run_trace(std::move(options));
  take_standard_input(options);
  Workspace workspace(std::move(options.request));
  if (workspace.file_count() == 0) std::cerr << "warning: no Python or C++ files were found, or all are excluded\n";
  const std::vector<Finding> findings = workspace.check();
  const auto errors = static_cast<std::size_t>(std::ranges::count(findings, Severity::Error, &Finding::severity));

  if (options.output_format == "json") {
    emit(format_json(findings), options.output_file);
  } else if (options.output_format == "concise") {
    emit(format_concise(findings), options.output_file);
  } else {
    const bool colour =
        !options.output_file && !is_set("NO_COLOR") && (isatty(STDOUT_FILENO) != 0 || is_set("FORCE_COLOR"));
    emit(format_full(findings, colour) + summary(errors, findings.size() - errors, workspace.file_count()),
         options.output_file);
  }
  return (options.fail_on == "error" ? errors : findings.size()) > 0 ? kFindings : kClean;
}

ExitCode run_rule(const std::string& code) {
  std::string text;
  if (code.empty()) {
    for (const Rule* rule : all_rules()) text.append(rule->code).append("  ").append(rule->name).append("\n");
  } else if (const Rule* rule = find_rule(code)) {
    text = rule_page(*rule);
  } else {
    throw UsageError("unknown rule `" + code + "`; `torchvet rule` lists the rules");
  }
  emit(text, std::nullopt);
  return kClean;
}

}  // namespace torchvet
