#pragma once

#include <string>

#include "analyzers/semantic/entry_points.h"

namespace torchvet {

class Torch;

/// Looks into the runs that pass one statement.
class Probe {
 public:
  explicit Probe(const SourceFile& file) : file(file) {}
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  virtual ~Probe() = default;

  virtual void observe(const SourceFile& home, const EntryPoint& entry, Torch& torch) = 0;
  /// Hears how a run ended.
  virtual void note(const SourceFile& /*home*/, const EntryPoint& /*entry*/, const std::string& /*remark*/) {}

  const SourceFile& file;
  const Node* statement = nullptr;
  bool looks_after = false;  ///< It observes once the statement has run, and not before.
  bool steers = false;       ///< Runs prefer the arms that lead to it.
};

}  // namespace torchvet
