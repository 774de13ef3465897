#include "server/lsp/features.h"

#include "analyzers/rules/rule.h"
#include "server/lsp/rule_pages.h"
#include "server/workspace/suppression.h"
#include "server/workspace/uri.h"

namespace torchvet::lsp {
namespace {

Point point_in(const Json& position) {
  const auto read = [&](const char* name) {
    return static_cast<std::uint32_t>(std::clamp<double>(position.at(name).get<double>(), 0, UINT32_MAX));
  };
  return {read("line"), read("character")};
}

Json to_json(Range range, const Positions& positions) {
  const auto position = [&](std::uint32_t offset) {
    const Point point = positions.point(offset);
    return Json{{"line", point.line}, {"character", point.character}};
  };
  return {{"start", position(range.begin)}, {"end", position(range.end)}};
}

Range range_in(const Json& range, const Positions& positions) {
  const std::uint32_t begin = positions.offset(point_in(range.at("start")));
  return {begin, std::max(begin, positions.offset(point_in(range.at("end"))))};
}

/// In terms of the text as it is checked, which has no byte order mark.
Positions positions_in(const Document& document, Encoding encoding) {
  const std::size_t mark = byte_order_mark(document.text).size();
  return {std::string_view(document.text).substr(mark), encoding, mark > 0};
}

/// A kind covers those below it.
bool is_asked_for(const Json& params, const std::string& kind) {
  const Json& only = member(params, "/context/only");
  return !only.is_array() || std::ranges::any_of(only, [&](const Json& asked) {
    return (kind + ".").starts_with(asked.get<std::string>() + ".");
  });
}

/// One edit, of whole lines, that turns a text into another.
Edit difference(std::string_view before, std::string_view after) {
  const auto same = static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  const std::size_t head = before.substr(0, same).rfind('\n') + 1;
  before.remove_prefix(head);
  after.remove_prefix(head);
  const auto same_end = static_cast<std::size_t>(
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin());
  const std::size_t line_end = before.find('\n', before.size() - same_end);
  const std::size_t tail = line_end == std::string_view::npos ? 0 : before.size() - line_end - 1;
  return {{static_cast<std::uint32_t>(head), static_cast<std::uint32_t>(head + before.size() - tail)},
          std::string(after.substr(0, after.size() - tail))};
}

std::string escape_markdown(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("\\`*_[]()<>&!#|~$").find(c) != std::string_view::npos) escaped.push_back('\\');
    escaped.push_back(is_newline(c) ? ' ' : c);
  }
  return escaped;
}

}  // namespace

void apply_change(std::string& text, const Json& change, Encoding encoding) {
  const auto& inserted = change.at("text").get_ref<const std::string&>();
  const Json& given = member(change, "/range");
  const Range range =
      given.is_null() ? Range{0, static_cast<std::uint32_t>(text.size())} : range_in(given, Positions(text, encoding));
  text.replace(range.begin, range.end - range.begin, inserted);
}

const Positions& Features::positions(const SourceFile& file) {
  const Document* open = documents_.at_path(file.path);
  return positions_
      .try_emplace(&file, file.text, client_.encoding, open != nullptr && open->text.starts_with(kByteOrderMark))
      .first->second;
}

std::string Features::uri(const SourceFile& file) const {
  const Document* open = file.path == document_.path ? &document_ : documents_.at_path(file.path);
  return open != nullptr ? open->uri : uri_of_path(file.path);
}

Json Features::diagnostic(const Finding& finding) {
  Json related = Json::array();
  for (const Label& label : finding.related) {
    const Json location{{"uri", uri(*label.file)}, {"range", to_json(label.range, positions(*label.file))}};
    related.push_back({{"location", location}, {"message", label.message}});
  }
  Json result{{"range", to_json(finding.place.range, positions(*finding.place.file))},
              {"severity", finding.severity == Severity::Error ? 1 : 2},
              {"code", finding.code},
              {"source", "torchvet"},
              {"message", finding.message + "\nhelp: " + finding.help},
              {"relatedInformation", std::move(related)}};
  if (const auto page = rule_page_file(*find_rule(finding.code)))
    result["codeDescription"] = {{"href", uri_of_path(*page)}};
  return result;
}

Json Features::diagnostics() {
  Json all = Json::array();
  for (const Finding& finding : documents_.findings(document_)) all.push_back(diagnostic(finding));
  return all;
}

Json Features::workspace_edit(Json edits) const {
  if (!client_.takes_versioned_edits) return {{"changes", {{document_.uri, std::move(edits)}}}};
  const Json change{{"textDocument", {{"uri", document_.uri}, {"version", document_.version}}},
                    {"edits", std::move(edits)}};
  return {{"documentChanges", Json::array({change})}};
}

Json Features::quick_fix(const Finding& finding, const std::string& title, const std::vector<Edit>& edits) {
  Json changes = Json::array();
  for (const Edit& edit : edits)
    changes.push_back({{"range", to_json(edit.range, positions(*finding.place.file))}, {"newText", edit.content}});
  return {{"title", title},
          {"kind", "quickfix"},
          {"diagnostics", Json::array({diagnostic(finding)})},
          {"edit", workspace_edit(std::move(changes))}};
}

Json Features::fix_all() {
  const std::string fixed = documents_.fixed_text(document_);
  if (fixed == document_.text) return nullptr;
  const Edit edit = difference(document_.text, fixed);
  const Json change{{"range", to_json(edit.range, Positions(document_.text, client_.encoding))},
                    {"newText", edit.content}};
  return {{"title", "Apply all of torchvet's safe fixes"},
          {"kind", kFixAll},
          {"edit", workspace_edit(Json::array({change}))}};
}

Json Features::code_actions(const Json& params) {
  const Positions own = positions_in(document_, client_.encoding);
  const Range asked = range_in(params.at("range"), own);
  Json actions = Json::array();
  Json suppressions = Json::array();
  for (const Finding& finding : documents_.findings(document_)) {
    // The cursor may be anywhere on a line of the finding.
    if (!is_asked_for(params, "quickfix") || own.point(finding.place.range.begin).line > own.point(asked.end).line ||
        own.point(finding.place.range.end).line < own.point(asked.begin).line)
      continue;
    if (const MaybeFix& fix = finding.fix) {
      actions.push_back(
          quick_fix(finding, fix->message + (fix->safety == Safety::Safe ? "" : " (unsafe)"), fix->edits));
      actions.back()["isPreferred"] = true;
    }
    if (const std::optional<Edit> comment = suppression_of(finding))
      suppressions.push_back(quick_fix(finding, "Ignore " + std::string(finding.code) + " on this line", {*comment}));
  }
  actions.insert(actions.end(), suppressions.begin(), suppressions.end());
  // An editor also asks each time that the cursor moves, and shows no source action then.
  const bool is_automatic = member(params, "/context/triggerKind") == 2 && member(params, "/context/only").is_null();
  if (Json all = is_asked_for(params, kFixAll) && !is_automatic ? fix_all() : Json(); !all.is_null())
    actions.push_back(std::move(all));
  return actions;
}

std::string Features::sentence(const Label& label) {
  std::string text = label.message;
  for (auto at = text.find("**"); !client_.takes_markdown && at != std::string::npos; at = text.find("**"))
    text.erase(at, 2);
  if (label.file == nullptr) return text;
  const std::string row = std::to_string(positions(*label.file).point(label.range.begin).line + 1);
  const std::string name = std::filesystem::path(label.file->path).filename();
  if (label.file->path == document_.path) return text + " line " + row + ".";
  if (!client_.takes_markdown) return text + " " + name + ":" + row + ".";
  return text + " [" + escape_markdown(name) + ":" + row + "](" + uri_of_path(label.file->path) + "#L" + row + ").";
}

Json Features::hover(const Json& params) {
  const Positions own = positions_in(document_, client_.encoding);
  const auto inspection = documents_.inspect_at(document_, own.offset(point_in(params.at("position"))));
  if (!inspection) return nullptr;
  std::string text;
  for (const Label& fact : inspection->facts) text += sentence(fact) + "\n\n";
  return {
      {"contents",
       {{"kind", client_.takes_markdown ? "markdown" : "plaintext"}, {"value", text + sentence(inspection->verdict)}}},
      {"range", to_json(inspection->range, own)}};
}

}  // namespace torchvet::lsp
