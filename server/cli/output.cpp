#include "server/cli/output.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <utility>

#include "server/report/report.h"
#include "server/workspace/disk.h"
#include "server/workspace/usage_error.h"

namespace torchvet {

void emit(const std::string& text, const std::optional<std::string>& file, std::ostream& otherwise) {
  std::ofstream stream;
  if (file) {
    std::error_code ignored;
    std::filesystem::create_directories(normal_path(*file).parent_path(), ignored);
    stream.open(*file, std::ios::binary);
  }
  if ((file ? stream : otherwise) << text << std::flush) return;
  throw UsageError("cannot write to " + (file ? "`" + *file + "`" : "standard output") + ": " +
                   std::generic_category().message(errno));
}

void Progress::operator()(std::size_t done, std::size_t total) {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  is_over_ |= done == total;
  if (is_over_ && std::exchange(is_shown_, false)) std::cerr << "\r\x1b[K";
  if (is_over_ || now < next_ || isatty(STDERR_FILENO) == 0 || environment_variable("TERM") == "dumb") return;
  next_ = now + std::chrono::milliseconds(100);
  is_shown_ = true;
  std::cerr << "\rChecking: " + std::to_string(done) + " of " + std::to_string(total) + " files";
}

void emit_findings(std::span<const Finding> findings, const std::string& summary, const OutputOptions& options,
                   std::ostream& otherwise) {
  const bool is_terminal = isatty(&otherwise == &std::cout ? STDOUT_FILENO : STDERR_FILENO) != 0;
  const bool colour = !options.file && environment_variable("NO_COLOR").empty() &&
                      (is_terminal || !environment_variable("FORCE_COLOR").empty());
  if (options.statistics) emit(format_statistics(findings, options.format == "json"), options.file, otherwise);
  else if (options.format == "sarif") emit(format_sarif(findings), options.file, otherwise);
  else if (options.format == "github") emit(format_github(findings), options.file, otherwise);
  else if (options.format == "json") emit(format_json(findings), options.file, otherwise);
  else if (options.format == "concise") emit(format_concise(findings), options.file, otherwise);
  else emit(format_full(findings, colour) + summary, options.file, otherwise);
}

}  // namespace torchvet
