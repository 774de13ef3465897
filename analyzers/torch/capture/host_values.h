#pragma once

#include "analyzers/autograd/capture.h"
#include "analyzers/interpreter/python_events.h"

namespace torchvet {

class Torch;

/// Where a Python number that changes was first stored. All that is computed from the number points here.
struct Varying {
  Place place;  ///< Has no holder for a random number.
  Time since = 0;
  const Site* site = nullptr;
};

/// Finds the Python numbers that a graph holds as constants, though they change. One run learns which places change
/// once a capture has begun; the next marks each number that is stored in one, and follows it into the ops.
class HostValues {
 public:
  HostValues(Torch& torch, const Vector<Capture*>& captures) : torch_(torch), captures_(captures) {}

  /// The lesson that some place has changed. Each such place is a lesson too.
  static constexpr Key kSomeChange = mix(0, Key{0xC4A6});

  /// Returns what to store.
  Value store(const Place& place, Value old, Value value);
  /// Marks the result of a call that is random, or that was given a number which changes.
  static void pass_on(const Arguments& arguments, Unknown& result);
  void drawn(Unknown& result);
  /// The capture that is under way puts this value in the graph.
  void used(Value value, int depth = 0);
  void ended(const Capture& capture);
  void replaying(const Capture& capture);

 private:
  struct Store {
    Key value;
    Time time;
    const Site* site;
    const Varying* varying;
  };
  struct Use {
    const Capture* capture;
    const Varying* varying;
    const Site* site;
  };

  [[nodiscard]] bool may_reach_a_graph(const Place& place) const;
  [[nodiscard]] const Store* store_before(const Place& place, Time time) const;
  [[nodiscard]] bool has_changed(const Use& use) const;

  Torch& torch_;
  const Vector<Capture*>& captures_;
  Vector<Store> stores_;
  Vector<Use> uses_;
};

}  // namespace torchvet
