// An entry is lines of text: a seal, the findings as JSON, and then each question as `asker kind name`. An asker is
// the file itself, 0, or the answer to the question of that number. The seal covers the rest, the answers and this
// executable, so an entry that is torn, damaged or out of date is simply not there.
#include "server/workspace/cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "analyzers/rules/rule.h"
#include "server/workspace/discovery.h"
#include "server/workspace/disk.h"

namespace torchvet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Answers = std::vector<const SourceFile*>;

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

std::string seal_of(std::string_view body, const Answers& answers) {
  static const Stamp executable = stamp_of("/proc/self/exe");
  std::vector<std::size_t> parts{hash_of(TORCHVET_VERSION), static_cast<std::size_t>(executable.size),
                                 static_cast<std::size_t>(executable.changed), hash_of(body)};
  for (const SourceFile* file : answers) parts.push_back(file != nullptr ? file->fingerprint() : 0);
  return fmt::format("{:016x}",
                     hash_of({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(parts[0])}));
}

/// Throws if the file is not among them.
std::size_t number_of(const SourceFile* file, const Answers& answers) {
  const auto found = std::ranges::find(answers, file);
  if (found == answers.end()) throw std::out_of_range(file->path);
  return static_cast<std::size_t>(found - answers.begin());
}

Json encode(const Finding& finding, const Answers& answers) {
  const auto label = [&](const Label& place) {
    return Json::array({number_of(place.file, answers), place.range.begin, place.range.end, place.message});
  };
  Json labels = Json::array({label(finding.place)});
  for (const Label& related : finding.related) labels.push_back(label(related));
  Json json{{"code", finding.code}, {"severity", finding.severity}, {"message", finding.message},
            {"labels", labels},     {"help", finding.help},         {"assumes", finding.assumes_training}};
  if (!finding.fix) return json;
  json["fix"] = {{"safety", finding.fix->safety}, {"message", finding.fix->message}, {"edits", Json::array()}};
  for (const Edit& edit : finding.fix->edits)
    json["fix"]["edits"].push_back(Json::array({edit.range.begin, edit.range.end, edit.content}));
  return json;
}

Finding decode(const Json& json, const Answers& answers) {
  std::vector<Label> labels;
  for (const Json& label : json.at("labels")) labels.push_back({answers.at(label[0]), {label[1], label[2]}, label[3]});
  Finding finding{.code = find_rule(json.at("code").get<std::string>())->code,
                  .severity = json.at("severity"),
                  .message = json.at("message"),
                  .place = labels.at(0),
                  .related = {labels.begin() + 1, labels.end()},
                  .help = json.at("help"),
                  .assumes_training = json.at("assumes")};
  if (!json.contains("fix")) return finding;
  finding.fix = Fix{json["fix"].at("safety"), json["fix"].at("message")};
  for (const Json& edit : json["fix"].at("edits")) finding.fix->edits.push_back({{edit[0], edit[1]}, edit[2]});
  return finding;
}

/// Never through a link, and never waiting on a pipe: a project may come with anything in that folder.
void write_entry(const fs::path& path, std::string_view text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
  if (file < 0) return;
  std::ignore = write(file, text.data(), text.size());
  close(file);
}

}  // namespace

Cache::Cache(const fs::path& folder, bool of_folders) : folder_(folder / "findings"), of_folders_(of_folders) {}

fs::path Cache::entry_of(const SourceFile& file) const {
  const bool is_checked = file.role == SourceFile::Role::Checked;
  return folder_ / fmt::format("{:016x}", hash_of(fmt::format("{}{}{}", of_folders_, is_checked, file.path)));
}

std::optional<std::vector<Finding>> Cache::load(Program& program, const SourceFile& file) const {
  std::string text;
  if (const fs::path entry = entry_of(file); !is_file(entry) || read_bytes(entry, text)) return std::nullopt;
  const auto [seal, body] = cut(text, '\n');
  const auto [findings, questions] = cut(body, '\n');
  Answers answers{&file};
  for (const std::string_view line : split(questions, '\n')) {
    const auto [number, rest] = cut(line, ' ');
    const auto [kind, name] = cut(rest, ' ');
    std::size_t asker = SIZE_MAX;
    std::from_chars(number.data(), number.data() + number.size(), asker);
    if (asker >= answers.size() || answers[asker] == nullptr) return std::nullopt;
    answers.push_back(kind == "*" ? program.star_source(*answers[asker], intern(name))
                                  : program.import(*answers[asker], intern(name)));
  }
  if (seal != seal_of(body, answers)) return std::nullopt;
  std::vector<Finding> decoded;
  for (const Json& finding : Json::parse(findings)) decoded.push_back(decode(finding, answers));
  return decoded;
}

void Cache::store(const SourceFile& file, const Questions& questions, const std::vector<Finding>& findings) {
  Answers answers{&file};
  std::string body;
  try {
    for (const Question& question : questions.all()) {
      body += fmt::format("{} {} {}\n", number_of(question.asker, answers),
                          question.kind == Question::Kind::Star ? '*' : '.', spelling(question.name));
      answers.push_back(question.answer);
    }
    Json all = Json::array();
    for (const Finding& finding : findings) all.push_back(encode(finding, answers));
    body.insert(0, all.dump() + "\n");
  } catch (const std::exception&) {
    return;  // A message may quote a name that is not UTF-8. Such a file is checked every time.
  }
  std::call_once(made_, [this] {
    std::error_code ignored;
    if (fs::create_directories(folder_, ignored)) write_entry(folder_ / ".gitignore", "*\n");
  });
  write_entry(entry_of(file), seal_of(body, answers) + "\n" + body);
}

std::vector<Finding> Cache::findings(Program& program, const SourceFile& file,
                                     const std::function<std::vector<Finding>(Program&)>& check) {
  if (std::optional<std::vector<Finding>> known = load(program, file)) return std::move(*known);
  Questions questions;
  Program noting(program, questions);
  std::vector<Finding> found = check(noting);
  store(file, questions, found);
  return found;
}

fs::path default_cache_folder() {
  const std::string named = environment_variable("TORCHVET_CACHE_DIR");
  return named.empty() ? project_folder(normal_path(".")) / ".torchvet_cache" : normal_path(named);
}

}  // namespace torchvet
