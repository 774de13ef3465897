#pragma once

#include <optional>

#include "analyzers/interpreter/value.h"

namespace torchvet {

/// A name, an attribute or an entry.
struct Place {
  Value holder;  ///< A Frame, an object or a container.
  Key key = 0;   ///< The same in every run.

  bool operator==(const Place&) const = default;
};

/// Sees what Python itself does with values. Few runs need that, so the interpreter has none until it is given one.
class Watcher {
 public:
  enum class Reading : std::uint8_t { Truth, Number, Text };

  Watcher() = default;
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  virtual ~Watcher() = default;

  /// Calls the native, in the interpreter's stead.
  virtual Value call(const Native& native, Arguments& arguments) = 0;
  virtual void read(Value value, Reading reading) = 0;
  /// Returns what to store. `old` may be missing.
  virtual Value store(const Place& place, Value old, Value value) = 0;
  /// The value is being returned or appended. Returns what to pass on.
  virtual Value keep(Value value) = 0;
  /// The outcome of a test that then needs no guess.
  virtual std::optional<bool> presume(const Unknown& test) = 0;
  /// The `with` block of this manager is over.
  virtual void left(const Node& manager) = 0;
};

}  // namespace torchvet
