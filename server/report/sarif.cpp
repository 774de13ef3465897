// SARIF 2.1.0, for code scanning.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "analyzers/rules/rule.h"
#include "server/report/report.h"
#include "server/workspace/uri.h"

namespace torchvet {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kRoot = "%SRCROOT%";

std::string root_uri() { return uri_of_path((std::filesystem::current_path() / "").native()); }

/// Brackets would make a link, and braces a placeholder.
Json message_of(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", escaped}};
}

Json artifact_of(const SourceFile& file) {
  const std::string uri = uri_of_path(file.path);
  const std::string root = root_uri();
  return uri.starts_with(root) ? Json{{"uri", uri.substr(root.size())}, {"uriBaseId", kRoot}} : Json{{"uri", uri}};
}

Json region_of(const Label& label, Places& places) {
  // A place in a cell is none in the notebook's file, so the message gives it.
  if (places.cell(label)) return {{"startLine", 1}};
  const Position begin = places.begin(label);
  const Position end = places.end(label);
  return {{"startLine", begin.row}, {"startColumn", begin.column}, {"endLine", end.row}, {"endColumn", end.column}};
}

Json location_of(const Label& label, Places& places) {
  return {{"physicalLocation", {{"artifactLocation", artifact_of(*label.file)}, {"region", region_of(label, places)}}}};
}

Json fix_of(const Finding& finding, const Fix& fix, Places& places) {
  Json replacements = Json::array();
  for (const Edit& edit : fix.edits) {
    replacements.push_back({{"deletedRegion", region_of({finding.place.file, edit.range}, places)},
                            {"insertedContent", {{"text", edit.content}}}});
  }
  const Json change{{"artifactLocation", artifact_of(*finding.place.file)}, {"replacements", replacements}};
  return {{"description", message_of(fix.message)},
          {"artifactChanges", Json::array({change})},
          {"properties", {{"applicability", spelling(fix.safety)}}}};
}

Json result_of(const Finding& finding, Places& places) {
  Json result{{"ruleId", finding.code},
              {"level", spelling(finding.severity)},
              {"message", message_of(places.cell_prefix(finding.place) + finding.message + verdict_suffix(finding))},
              {"locations", Json::array({location_of(finding.place, places)})}};
  for (const Label& label : finding.related) {
    Json related = location_of(label, places);
    related["id"] = result["relatedLocations"].size();
    related["message"] = message_of(places.cell_prefix(label) + label.message);
    result["relatedLocations"].push_back(std::move(related));
  }
  if (finding.fix && !places.cell(finding.place)) result["fixes"].push_back(fix_of(finding, *finding.fix, places));
  if (finding.verdict) result["properties"]["verdict"] = spelling(*finding.verdict);
  return result;
}

}  // namespace

std::string format_sarif(std::span<const Finding> findings) {
  Places places;
  Json rules = Json::array();
  for (const Rule* rule : all_rules()) {
    if (std::ranges::count(findings, rule->code, &Finding::code) == 0) continue;
    rules.push_back({{"id", rule->code},
                     {"name", rule->name},
                     {"shortDescription", {{"text", rule->name}}},
                     {"help", {{"text", rule_page(*rule)}, {"markdown", rule_page(*rule)}}}});
  }
  Json results = Json::array();
  for (const Finding& finding : findings) results.push_back(result_of(finding, places));
  const Json run{{"tool", {{"driver", {{"name", "torchvet"}, {"version", TORCHVET_VERSION}, {"rules", rules}}}}},
                 {"originalUriBaseIds", {{kRoot, {{"uri", root_uri()}}}}},
                 {"columnKind", "unicodeCodePoints"},
                 {"results", results}};
  const Json log{
      {"$schema", "https://json.schemastore.org/sarif-2.1.0.json"}, {"version", "2.1.0"}, {"runs", Json::array({run})}};
  return log.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace torchvet
