// One entry holds them all.
#include "server/workspace/summary_cache.h"

#include <chrono>

#include "server/workspace/packing.h"

namespace torchvet {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEntry = "summaries";

/// A second write within one tick of the file system's clock would leave the stamp as it is.
bool had_settled(Stamp stamp, std::int64_t time) {
  const std::chrono::nanoseconds changed(stamp.changed);
  const bool counts_seconds = changed % 1s == 0s;
  return changed + (counts_seconds ? 2s : 20ms) < std::chrono::nanoseconds(time);
}

void pack(Packer& packer, const Summary& summary) {
  packer.add(summary.digest);
  packer.add_all(summary.script_imports.hashes);
  packer.add(summary.exports.has_value());
  if (!summary.exports) return;
  packer.add_all(summary.exports->names.hashes);
  packer.add(summary.exports->stars.size());
  for (const std::string& star : summary.exports->stars) packer.add_text(star);
}

Summary unpack(Unpacker& unpacker) {
  Summary summary{unpacker.take<std::size_t>(), {unpacker.take_all<std::size_t>()}};
  if (!unpacker.take<bool>()) return summary;
  Summary::Exports& exports = summary.exports.emplace(Summary::Exports{{unpacker.take_all<std::size_t>()}});
  exports.stars.resize(unpacker.take<std::size_t>());
  for (std::string& star : exports.stars) star = unpacker.take_text();
  return summary;
}

}  // namespace

SummaryCache::SummaryCache(CacheFolder& folder)
    : folder_(folder), began_(std::chrono::system_clock::now().time_since_epoch() / 1ns) {
  const std::optional<std::string> bytes = folder.read(kEntry);
  if (!bytes) return;
  for (Unpacker unpacker(*bytes); !unpacker.is_done();) {
    Record& record = kept_[std::string(unpacker.take_text())];
    record = {unpacker.take<Stamp>(), unpack(unpacker)};
  }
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
  Packer packer;
  for (const auto* records : {&added_, &kept_}) {
    for (const auto& [path, record] : *records) {
      if (records == &kept_ && added_.contains(path)) continue;
      packer.add_text(path);
      packer.add(record.stamp);
      pack(packer, record.summary);
    }
  }
  folder_.write(kEntry, packer.bytes);
}

}  // namespace torchvet
