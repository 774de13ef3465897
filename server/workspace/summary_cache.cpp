// One entry holds them all, as MessagePack: an array of `[path, size, changed, inode, digest, may train]`, which goes
// on with `names, stars` for a file that was parsed.
#include "server/workspace/summary_cache.h"

#include <chrono>
#include <cstring>
#include <nlohmann/json.hpp>

namespace torchvet {
namespace {

using Json = nlohmann::json;
using namespace std::chrono_literals;

constexpr std::string_view kEntry = "summaries";

/// A second write within one tick of the file system's clock would leave the stamp as it is.
bool had_settled(Stamp stamp, std::int64_t time) {
  const std::chrono::nanoseconds changed(stamp.changed);
  const bool counts_seconds = changed % 1s == 0s;
  return changed + (counts_seconds ? 2s : 20ms) < std::chrono::nanoseconds(time);
}

Json encode(const std::string& path, Stamp stamp, const Summary& summary) {
  Json row = Json::array({path, stamp.size, stamp.changed, stamp.inode, summary.digest, summary.may_train});
  if (!summary.exports) return row;
  const auto* names = reinterpret_cast<const std::uint8_t*>(summary.exports->names.data());
  row.push_back(Json::binary({names, names + std::span(summary.exports->names).size_bytes()}));
  row.push_back(summary.exports->stars);
  return row;
}

Summary decode(const Json& row) {
  if (row.size() == 6) return {row.at(4), row.at(5)};
  const auto& bytes = row.at(6).get_binary();
  Summary::Exports exports{std::vector<std::size_t>(bytes.size() / sizeof(std::size_t)), row.at(7)};
  std::copy_n(bytes.begin(), std::span(exports.names).size_bytes(), reinterpret_cast<char*>(exports.names.data()));
  return {row.at(4), row.at(5), std::move(exports)};
}

}  // namespace

SummaryCache::SummaryCache(CacheFolder& folder)
    : folder_(folder), began_(std::chrono::system_clock::now().time_since_epoch() / 1ns) {
  const std::optional<std::string> bytes = folder.read(kEntry);
  if (!bytes) return;
  for (const Json& row : Json::from_msgpack(*bytes))
    kept_[row.at(0)] = {{row.at(1), row.at(2), row.at(3)}, decode(row)};
}

const Summary* SummaryCache::find(const std::string& path) const {
  const auto found = kept_.find(path);
  return found != kept_.end() && found->second.stamp == stamp_of(path) ? &found->second.summary : nullptr;
}

void SummaryCache::add(const SourceFile& file, Stamp stamp) {
  // What could not be read may be readable next time, though the file is the same.
  if (stamp.inode == 0 || file.unreadable || !had_settled(stamp, began_)) return;
  const auto old = kept_.find(file.path);
  const bool gives_exports = file.is_parsed() && file.language == Language::Python;
  if (old == kept_.end() || old->second.stamp != stamp || (gives_exports && !old->second.summary.exports))
    added_[file.path] = {stamp, summarise(file)};
}

void SummaryCache::save() {
  if (added_.empty()) return;
  Json rows = Json::array();
  for (const auto& [path, record] : added_) rows.push_back(encode(path, record.stamp, record.summary));
  for (const auto& [path, record] : kept_) {
    if (!added_.contains(path) && find(path) != nullptr) rows.push_back(encode(path, record.stamp, record.summary));
  }
  std::string bytes;
  Json::to_msgpack(rows, bytes);
  folder_.write(kEntry, bytes);
}

}  // namespace torchvet
