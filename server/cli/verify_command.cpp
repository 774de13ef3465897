#include <csignal>

#include "analyzers/rules/wording.h"
#include "server/cli/commands.h"
#include "server/cli/destination.h"
#include "server/report/report.h"
#include "server/verify/observed_run.h"
#include "server/verify/verdicts.h"
#include "server/workspace/usage_error.h"

namespace torchvet {
namespace {

CommandLine command_of(const VerifyOptions& options) {
  if (!options.capture) {
    if (options.command.empty())
      throw UsageError("name the command to run, as in `torchvet verify -- python train.py`");
    return options.command;
  }
  const std::string& target = *options.capture;
  if (const auto colon = target.rfind(':'); colon == std::string::npos || colon == 0 || colon + 1 == target.size())
    throw UsageError("--capture takes MODULE:FACTORY, and `" + target + "` is not that");
  if (options.command.size() > 1) throw UsageError("with --capture, only a Python interpreter may follow `--`");
  return {options.command.empty() ? "python3" : options.command.front(), "-m", "torchvet_agent.trial", target};
}

/// The files that the command names, also in `--config=FILE`, `sh -c "python FILE"` or `MODULE:FACTORY`.
std::vector<std::string> files_in(const CommandLine& command) {
  std::vector<std::string> words = command;
  for (std::string argument : command) {
    std::ranges::replace_if(
        argument, [](char c) { return std::string_view("=:;&|'\"").find(c) != std::string_view::npos; }, ' ');
    for (const std::string_view word : split(argument, ' ')) words.emplace_back(word);
  }
  std::erase_if(words, [](const std::string& word) { return !is_file(word); });
  return words;
}

/// These mistakes are found now, and not after hours of training.
void look_for_mistakes(const CommandLine& command, const VerifyOptions& options) {
  std::vector<std::string> inputs = files_in(command);
  std::set<std::filesystem::path> folders;
  for (const std::string& file : inputs) {
    if (is_source(file)) folders.insert(normal_path(file).parent_path());
  }
  if (folders.empty()) folders.insert(normal_path("."));
  SettingsFinder settings(options.request.isolated);
  for (const std::filesystem::path& folder : folders) inputs.push_back(settings.require(folder).file);
  if (options.output.file) prepare_destination(*options.output.file, Product::Report, [&] { return inputs; });
}

/// Only now is it known which files have run. If the report cannot go to its file, it is printed.
OutputOptions output_after(Observations& seen, OutputOptions output) {
  try {
    if (output.file)
      prepare_destination(*output.file, Product::Report,
                          [&] { return std::vector(seen.files.begin(), seen.files.end()); });
  } catch (const UsageError& error) {
    seen.errors.insert(error.what());
    output.file.reset();
  }
  return output;
}

/// A run that has seen nothing must not pass for a clean one.
void explain_silence(const CommandLine& command, Observations& seen) {
  if (seen.observers > 0 || !seen.errors.empty()) return;
  if (!seen.python_without_torch.empty()) {
    seen.errors.insert("torch is not installed for " + seen.python_without_torch +
                       "; install 2.11 or later: pip install torch");
  } else if (seen.pythons == 0) {
    seen.errors.insert("nothing was observed: `" + command.front() +
                       "` does not link libtorch, and started no Python, 3.10 or later, that reads PYTHONPATH "
                       "(as `-I`, `-E` and `-S` keep it from doing)");
  } else {
    seen.warnings.insert("the program did not import torch");
  }
}

std::string fate(const ObservedRun& run, const VerifyOptions& options) {
  const Ending& ending = run.ending;
  if (ending.interrupted || ending.signal == SIGINT) return "The program was interrupted.";
  if (ending.signal != 0) return "The program was ended by signal " + std::to_string(ending.signal) + ".";
  if (run.observations.was_stopped && ending.status == 0)
    return "The program was stopped after " + counted(options.steps.value_or(0), "step") + ".";
  return ending.status == 0 ? "The program succeeded."
                            : "The program exited with " + std::to_string(ending.status) + ".";
}

std::string tally(const std::vector<Finding>& findings) {
  std::string text;
  for (const Verdict verdict : {Verdict::Confirmed, Verdict::NotReproduced, Verdict::NotReached, Verdict::NotChecked}) {
    const auto count = std::ranges::count(findings, verdict, &Finding::verdict);
    if (count > 0) text += ", " + std::to_string(count) + " " + std::string(spelling(verdict));
    else if (verdict == Verdict::Confirmed) text = "nothing confirmed";
  }
  return text.substr(text.starts_with(", ") ? 2 : 0);
}

/// Returns whether anything is confirmed.
bool report(ObservedRun& run, const VerifyOptions& options) {
  Observations& seen = run.observations;
  CheckRequest request = options.request;
  request.tolerates_bad_settings = true;
  SettingsFinder finder(request.isolated);
  std::ranges::copy_if(seen.files, std::back_inserter(request.paths), [&](const std::string& path) {
    return is_file(path) && !finder.of_folder(parent_folder(path)).excludes(path);
  });
  Session session(request.cache);
  Workspace workspace(session, request);
  Lines lines(workspace, seen);
  const std::vector<Finding> findings = judge(
      options.no_static || request.paths.empty() ? std::vector<Finding>{} : workspace.check(), seen, lines, workspace);
  const std::string summary = "torchvet: " + tally(findings) + " in " + counted(request.paths.size(), "file") + ". " +
                              (seen.outcome.empty() ? fate(run, options) : printable(seen.outcome)) + "\n";
  emit_warnings(workspace.warnings());
  const OutputOptions output = output_after(seen, options.output);
  // Standard output is the program's, unless a format for machines was asked for.
  emit_findings(findings, summary, output, output.format == "full" ? std::cerr : std::cout);
  if (output.file || output.format != "full") std::cerr << summary;
  return std::ranges::count(findings, Verdict::Confirmed, &Finding::verdict) > 0;
}

}  // namespace

ExitCode run_verify(const VerifyOptions& options) {
  const CommandLine command = command_of(options);
  look_for_mistakes(command, options);

  ObservedRun run = run_observed(command, options.steps);
  Observations& seen = run.observations;
  explain_silence(command, seen);
  const bool has_report = seen.errors.empty() || !seen.faults.empty();
  const bool is_confirmed = has_report && report(run, options);
  for (const std::string& warning : seen.warnings)
    std::cerr << "warning: " << printable(cut(warning, '\n').first) << '\n';
  for (const std::string& error : seen.errors) {
    std::string_view lead = "error: ";
    for (const std::string_view line : split(error, '\n'))
      std::cerr << std::exchange(lead, "  ") << printable(line) << '\n';
  }
  if (is_confirmed) return kFindings;
  return !run.ending.succeeded() || !seen.errors.empty() ? kFailure : kClean;
}

}  // namespace torchvet
