#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "server/cli/commands.h"
#include "server/lsp/server.h"
#include "server/report/report.h"
#include "server/workspace/usage_error.h"

namespace torchvet {
namespace {

constexpr const char* kCheckFooter = R"(Examples:
  torchvet check                        Check the current folder
  torchvet check src --select TV1,TV3   Only in-place writes and custom Functions
  torchvet check --diff --unsafe-fixes  Show all that could be fixed

To silence a finding, end its line with `# torchvet: ignore[TV101]`.
Exits with 0 if clean, 1 if there are findings, and 2 if it could not check.)";

/// Each use of the flag takes one comma-separated list, so that paths may follow it.
void add_list(CLI::App& command, const std::string& flag, Selectors& list, const std::string& description) {
  command.add_option(flag, list, description)->delimiter(',')->allow_extra_args(false)->type_name("RULES");
}

CLI::App& add_check(CLI::App& app, CheckOptions& options, Selectors& select) {
  CLI::App& check = *app.add_subcommand("check", "Check files and folders, without running them")->footer(kCheckFooter);
  check.add_option("paths", options.request.paths, "Files or folders, or - for standard input [default: .]")
      ->type_name("");
  add_list(check, "--select", select, "Report only these rules: codes, prefixes or names");
  add_list(check, "--ignore", options.request.selection.ignore, "Do not report these rules");
  check.add_flag("--fix", options.fix, "Apply the safe fixes, and report what is left");
  check.add_flag("--unsafe-fixes", options.unsafe_fixes, "With --fix or --diff, include fixes that may change results");
  check.add_flag("--diff", options.diff, "Print what --fix would change, and write nothing");
  check.add_option("--output-format", options.output_format, "How to show findings [default: full]")
      ->check(CLI::IsMember({"full", "concise", "json"}))
      ->type_name("");
  check.add_option("-o,--output-file", options.output_file, "Write the findings to this file")->type_name("FILE");
  check.add_option("--fail-on", options.fail_on, "The least severity that exits with 1 [default: warning]")
      ->check(CLI::IsMember({"warning", "error"}))
      ->type_name("");
  check.add_option("--stdin-filename", options.stdin_filename, "Check standard input as if it were this file")
      ->type_name("FILE");
  check.add_option("--trace", options.trace, "Explain what is known at a line, in place of the findings")
      ->type_name("FILE:LINE");
  check.add_flag("--isolated", options.request.isolated, "Ignore settings files");
  check.add_flag("--no-cache")->description("Read and write no cache");
  return check;
}

ExitCode run(int argc, char** argv) {
  CLI::App app("Finds autograd and CUDA graph bugs in PyTorch code, and names the line that causes them.", "torchvet");
  app.set_version_flag("-V,--version", "torchvet " TORCHVET_VERSION, "Print the version and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(40);
  CheckOptions options;
  Selectors select;
  const CLI::App& check = add_check(app, options, select);
  std::string code;
  CLI::App& rule = *app.add_subcommand("rule", "Explain a rule, or list them all");
  rule.add_option("code", code, "A code such as TV101, or a rule's name")->type_name("");
  CLI::App& server = *app.add_subcommand("server", "Run the language server, on standard input and output");
  // Clients add it unasked.
  server.add_flag("--stdio")->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kClean;
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + "; see `torchvet" +
                     (rule.parsed() ? " rule" : (server.parsed() ? " server" : " check")) + " --help`");
  }
  if (!select.empty()) options.request.selection.select = select;
  if (check.parsed()) return run_check(std::move(options));
  if (rule.parsed()) return run_rule(code);
  // The protocol asks for 1 where `shutdown` was left out.
  if (server.parsed()) return lsp::serve() ? kClean : kFindings;
  std::cerr << app.help();
  return kFailure;
}

}  // namespace
}  // namespace torchvet

int main(int argc, char** argv) {
  // A write past a size limit then fails with a message and leaves nothing behind.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  try {
    return torchvet::run(argc, argv);
  } catch (const torchvet::UsageError& error) {
    std::cerr << "error: " << torchvet::printable(error.what()) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "internal error: " << torchvet::printable(error.what()) << '\n';
  }
  return torchvet::kFailure;
}
