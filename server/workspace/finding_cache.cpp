// An entry is lines of text: a hash of the answers, the findings as JSON, and then each question as `asker kind name`.
// An asker is the file itself, 0, or the answer to the question of that number.
#include "server/workspace/finding_cache.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "analyzers/rules/rule.h"

namespace torchvet {
namespace {

using Json = nlohmann::json;
using Answers = std::vector<const SourceFile*>;

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>{}(text); }

/// Covers all that a check can tell of the files, which are SourceFiles or LazyFiles.
template <class File>
std::string hash_of(const std::vector<File*>& answers) {
  std::vector<std::size_t> parts;
  for (File* file : answers) {
    if (file == nullptr) parts.push_back(0);
    else parts.insert(parts.end(), {hash_of(file->path), file->digest(), static_cast<std::size_t>(file->role)});
  }
  return std::to_string(hash_of({reinterpret_cast<const char*>(parts.data()), std::span(parts).size_bytes()}));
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
  Json json{{"code", finding.code},          {"severity", finding.severity},
            {"message", finding.message},    {"labels", labels},
            {"help", finding.help},          {"assumes", finding.assumes_training},
            {"caller", finding.is_at_caller}};
  for (const auto& [id, text] : finding.assumptions) json["assumptions"].push_back(Json::array({id, text}));
  if (!finding.fix) return json;
  json["fix"] = {{"safety", finding.fix->safety}, {"message", finding.fix->message}, {"edits", Json::array()}};
  for (const Edit& edit : finding.fix->edits)
    json["fix"]["edits"].push_back(Json::array({edit.range.begin, edit.range.end, edit.content}));
  return json;
}

/// Nothing if a file that it points into has just been changed.
std::optional<Finding> decode(const Json& json, const std::vector<LazyFile*>& answers) {
  std::vector<Label> labels;
  for (const Json& label : json.at("labels")) {
    LazyFile& file = *answers.at(label[0]);
    if (file.read().digest() != file.digest()) return std::nullopt;
    labels.push_back({&file.read(), {label[1], label[2]}, label[3]});
  }
  Finding finding{.code = find_rule(json.at("code").get<std::string>())->code,
                  .severity = json.at("severity"),
                  .message = json.at("message"),
                  .place = labels.at(0),
                  .related = {labels.begin() + 1, labels.end()},
                  .help = json.at("help"),
                  .assumes_training = json.at("assumes"),
                  .is_at_caller = json.at("caller")};
  for (const Json& pair : json.value("assumptions", Json::array())) finding.assumptions.push_back({pair[0], pair[1]});
  if (!json.contains("fix")) return finding;
  finding.fix = Fix{json["fix"].at("safety"), json["fix"].at("message")};
  for (const Json& edit : json["fix"].at("edits")) finding.fix->edits.push_back({{edit[0], edit[1]}, edit[2]});
  return finding;
}

}  // namespace

std::string FindingCache::entry_of(const std::string& path, SourceFile::Role role) const {
  return fmt::format("{:016x}", hash_of(fmt::format("{}{}{}", of_folders_, role == SourceFile::Role::Checked, path)));
}

std::optional<std::vector<Finding>> FindingCache::load(Program& program, LazyFile& file) const {
  const std::optional<std::string> text = folder_.read(entry_of(file.path, file.role));
  if (!text) return std::nullopt;
  const auto [hash, body] = cut(*text, '\n');
  const auto [findings, questions] = cut(body, '\n');
  std::vector<LazyFile*> answers{&file};
  for (const std::string_view line : split(questions, '\n')) {
    const auto [number, rest] = cut(line, ' ');
    const auto [kind, name] = cut(rest, ' ');
    std::size_t asker = SIZE_MAX;
    std::from_chars(number.data(), number.data() + number.size(), asker);
    if (asker >= answers.size() || answers[asker] == nullptr) return std::nullopt;
    answers.push_back(
        program.answer(*answers[asker], {kind == "*" ? Question::Kind::Star : Question::Kind::Import, intern(name)}));
  }
  if (hash != hash_of(answers)) return std::nullopt;
  std::vector<Finding> decoded;
  for (const Json& json : Json::parse(findings)) {
    std::optional<Finding> finding = decode(json, answers);
    if (!finding) return std::nullopt;
    decoded.push_back(std::move(*finding));
  }
  return decoded;
}

void FindingCache::store(const SourceFile& file, const Questions& questions,
                         const std::vector<Finding>& findings) const {
  Answers answers{&file};
  std::string body;
  try {
    for (const auto& [asker, question, answer] : questions.all()) {
      fmt::format_to(std::back_inserter(body), "{} {} {}\n", number_of(asker, answers),
                     question.kind == Question::Kind::Star ? '*' : '.', spelling(question.name));
      answers.push_back(answer);
    }
    Json all = Json::array();
    for (const Finding& finding : findings) all.push_back(encode(finding, answers));
    body.insert(0, hash_of(answers) + "\n" + all.dump() + "\n");
  } catch (const std::exception&) {
    return;  // A message may quote a name that is not UTF-8. Such a file is checked every time.
  }
  folder_.write(entry_of(file.path, file.role), body);
}

}  // namespace torchvet
