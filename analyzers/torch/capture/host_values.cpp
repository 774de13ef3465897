#include "analyzers/torch/capture/host_values.h"

#include "analyzers/limits.h"
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Cause = FrozenValue::Cause;

bool may_be_number(Value value) {
  const auto* unknown = value.as<Unknown>();
  if (unknown == nullptr) return value.number() && !value.flag();
  return unknown->origin != Unknown::Origin::External && history_of(*unknown) == nullptr;
}

bool is_number(Value value) {
  const auto* unknown = value.as<Unknown>();
  return may_be_number(value) && (unknown == nullptr || unknown->origin == Unknown::Origin::Plain ||
                                  unknown->origin == Unknown::Origin::Arithmetic || unknown->varies != nullptr);
}

const Varying* varying_of(Value value) { return value.is<Unknown>() ? value.as<Unknown>()->varies : nullptr; }

}  // namespace

bool HostValues::may_reach_a_graph(const Place& place) const {
  const auto* frame = place.holder.as<Frame>();
  return std::ranges::any_of(captures_, [&](const Capture* capture) {
    return capture->kind != Capture::Kind::Compiled &&
           (frame == nullptr || frame->enclosing == nullptr || std::ranges::count(capture->frames, frame) > 0);
  });
}

Value HostValues::store(const Place& place, Value old, Value value) {
  Interpreter& in = torch_.in;
  if (!may_be_number(value)) return value;
  if (!in.path().experience.lessons.contains(mix(kSomeChange, place.key))) {
    if (is_number(value) && may_be_number(old) && in.key_of(old) != in.key_of(value) && may_reach_a_graph(place)) {
      in.path().learn(kSomeChange);
      in.path().learn(mix(kSomeChange, place.key));
    }
    return value;
  }
  const Time now = torch_.books.tick();
  const Varying* varying = varying_of(value);
  if (varying != nullptr && varying->place.holder.missing()) return value;
  if (varying == nullptr || varying->place != place) varying = make(Varying{place, now, in.here()});
  in.budget.charge(stores_.size() / 64);
  stores_.push_back({in.key_of(value.usually()), now, in.here(), varying});
  const Key key = in.key_of(value);
  Unknown* marked = make(value.is<Unknown>() ? *value.as<Unknown>() : Unknown{.key = key, .root = key, .usual = value});
  marked->varies = varying;
  if (value.is_constant()) in.guesses.rely_on_usual(marked);
  return marked;
}

void HostValues::pass_on(const Arguments& arguments, Unknown& result) {
  for (const Value argument : arguments.positional) {
    if (result.varies == nullptr && result.maybe_tensor.history == nullptr) result.varies = varying_of(argument);
  }
}

void HostValues::drawn(Unknown& result) {
  result.origin = Unknown::Origin::Plain;
  result.parent = nullptr;
  result.varies = make(Varying{{}, torch_.books.tick(), torch_.in.here()});
}

void HostValues::used(Value value, int depth) {
  const Capture* capture = torch_.books.capture;
  if (const auto* slice = value.as<Slice>(); slice != nullptr && depth < Limits::kKeptDepth) {
    for (const Value bound : {slice->lower, slice->upper}) used(bound, depth + 1);
  } else if (const auto* sequence = value.as<Sequence>(); sequence != nullptr && depth == 0) {
    for (const Value element : sequence->items) used(element, depth + 1);
  }
  const Varying* varying = varying_of(value);
  if (varying == nullptr || torch_.in.halted()) return;
  const bool is_older = varying->since < capture->began;
  if (!varying->place.holder.missing() && is_older) uses_.push_back({capture, varying, torch_.in.here()});
  if (varying->place.holder.missing() && !is_older)
    torch_.in.events.emit(FrozenValue{Cause::Random, capture, torch_.in.here(), varying->site});
}

const HostValues::Store* HostValues::store_before(const Place& place, Time time) const {
  const auto found = std::find_if(stores_.rbegin(), stores_.rend(), [&](const Store& store) {
    return store.time < time && store.varying->place == place;
  });
  return found == stores_.rend() ? nullptr : &*found;
}

void HostValues::ended(const Capture& capture) {
  for (const Use& use : uses_) {
    if (use.capture != &capture) continue;
    const Place& place = use.varying->place;
    const Store* before = store_before(place, capture.began);
    const Store* after = store_before(place, capture.ended);
    // The variables of the code that captures count the steps of an unrolled loop, which a replay rightly repeats.
    const bool is_own = !capture.frames.empty() && place.holder.as<Frame>() == capture.frames.front() &&
                        after->site->caller == capture.frames.front()->caller;
    if (after->varying == use.varying && after->value != before->value && !is_own)
      torch_.in.events.emit(FrozenValue{Cause::Counter, &capture, use.site, after->site});
  }
}

bool HostValues::has_changed(const Use& use) const {
  const Capture& capture = *use.capture;
  const Place& place = use.varying->place;
  const Store* captured = store_before(place, capture.ended);
  const Store* current = store_before(place, torch_.books.tick());
  // With a graph for each of its values, it chooses the graph.
  const auto is_twin = [&](const Use& other) {
    return other.capture != &capture && other.site->node == use.site->node;
  };
  if (current->value == captured->value || captured->varying != use.varying || std::ranges::any_of(uses_, is_twin))
    return false;
  // A variable is often used again for something else, so it has to change from one replay to the next.
  if (place.holder.is<Frame>())
    return capture.replays > 0 && store_before(place, capture.replayed)->value != current->value;
  // It was set for the capture alone, if it got its value back straight after.
  const Store* earlier = store_before(place, captured->time);
  const auto next = std::ranges::find_if(
      stores_, [&](const Store& store) { return store.time > capture.ended && store.varying->place == place; });
  return earlier == nullptr || earlier->value != next->value;
}

void HostValues::replaying(const Capture& capture) {
  torch_.in.budget.charge(uses_.size() * (1 + stores_.size() / 16));
  for (const Use& use : uses_) {
    if (use.capture == &capture && !torch_.in.halted() && has_changed(use))
      torch_.in.events.emit(
          FrozenValue{Cause::Changed, &capture, use.site, store_before(use.varying->place, torch_.books.tick())->site});
  }
}

}  // namespace torchvet
