#include <nlohmann/json.hpp>

#include "analyzers/rules/rule.h"
#include "server/report/report.h"

namespace torchvet {

std::string format_json(std::span<const Finding> findings) {
  using Json = nlohmann::ordered_json;
  const auto to_json = [](Position position) { return Json{{"row", position.row}, {"column", position.column}}; };
  const auto cell_of = [](const Label& label) {
    const std::optional<Cell> cell = Places::cell(label);
    return cell ? Json(cell->number) : Json();
  };
  Places places;
  Json all = Json::array();
  for (const Finding& finding : findings) {
    Json related = Json::array();
    for (const Label& label : finding.related) {
      related.push_back({{"filename", label.file->path},
                         {"location", to_json(places.begin(label))},
                         {"end_location", to_json(places.end(label))},
                         {"message", label.message}});
      if (Places::cell(label)) related.back()["cell"] = cell_of(label);
    }
    Json fix;
    if (finding.fix) fix = {{"applicability", spelling(finding.fix->safety)}, {"message", finding.fix->message}};
    for (const Edit& edit : finding.fix ? finding.fix->edits : std::vector<Edit>{}) {
      const Label place{finding.place.file, edit.range};
      fix["edits"].push_back({{"content", edit.content},
                              {"location", to_json(places.begin(place))},
                              {"end_location", to_json(places.end(place))}});
      if (Places::cell(place)) fix["edits"].back()["cell"] = cell_of(place);
    }
    all.push_back({
        {"code", finding.code},
        {"name", find_rule(finding.code)->name},
        {"severity", spelling(finding.severity)},
        {"message", finding.message},
        {"help", finding.help},
        {"filename", finding.place.file->path},
        {"cell", cell_of(finding.place)},
        {"location", to_json(places.begin(finding.place))},
        {"end_location", to_json(places.end(finding.place))},
        {"related", std::move(related)},

        {"fix", std::move(fix)},
    });
    for (const auto& [id, text] : finding.assumptions)
      all.back()["assumptions"].push_back({{"id", id}, {"message", text}});
    if (finding.verdict) all.back().update({{"verdict", spelling(*finding.verdict)}, {"evidence", finding.evidence}});
  }
  // A file's name need not be valid UTF-8.
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace torchvet
