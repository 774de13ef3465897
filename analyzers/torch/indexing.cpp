// `x[i]`, `x[i] = y` and iteration over a tensor.
#include "analyzers/torch/torch.h"

namespace torchvet {
namespace {

using Origin = Unknown::Origin;

bool is_integer(Value part) {
  const auto* unknown = part.as<Unknown>();
  return unknown != nullptr ? unknown->origin == Origin::Plain && unknown->test.compared == nullptr
                            : part.integer().has_value();
}

bool is_whole(const Slice& slice) { return slice.lower.is_none() && slice.upper.is_none() && slice.step.is_none(); }

/// Whether its bounds alone show that it takes more than one element, of a dimension that has them.
bool takes_several(const Slice& slice) {
  const auto lower = slice.lower.is_none() ? 0 : slice.lower.integer();
  return lower == 0 && slice.upper.integer() >= 2 && slice.step.is_none();
}

/// A tensor that holds one integer gives a view, as the integer would.
bool surely_gathers(Value part) {
  const auto* tensor = part.as<Tensor>();
  // A list of slices is taken for a tuple.
  const auto* list = part.as<Sequence>();
  if (list != nullptr)
    return !list->items.empty() && std::ranges::none_of(list->items, [](Value item) {
      return item.is<Slice>() || item.is_none() ||
             (item.is<Unknown>() && !is_integer(item) && item.as<Unknown>()->origin != Origin::Item);
    });
  const bool is_comparison = part.is<Unknown>() && part.as<Unknown>()->test.compared != nullptr;
  return is_comparison || (tensor != nullptr && (tensor->rank > 0 || tensor->dtype == DType::Bool));
}

struct Index {
  explicit Index(Value index) {
    const auto* tuple = index.as<Sequence>();
    if (tuple != nullptr && tuple->kind == Sequence::Kind::Tuple) parts = tuple->items;
    else parts = {index};
    for (Value& part : parts) {
      part = part.settled();
      basic &= part.is<Slice>() || part.is_none() || is_integer(part);
      if (auto* tensor = part.as<Tensor>()) tensors.push_back(tensor);
    }
    // Only an array takes such an index.
    for_arrays =
        !tensors.empty() ||
        (parts.size() > 1 && std::ranges::any_of(parts, [](Value part) { return part.is<Slice>() || part.is_none(); }));
  }

  Vector<Value> parts;
  Vector<Tensor*> tensors;
  bool basic = true;  ///< It surely gives a view.
  bool for_arrays = false;
};

/// Follows a basic index through the dimensions of `source`.
void describe_view(const Tensor& source, const Index& index, Tensor& view) {
  int dimension = 0;
  int rank = source.rank;
  bool narrowed = false;  // An earlier dimension has more than one element left.
  bool gaps = false;
  bool cuts_repeats = false;
  for (std::size_t at = 0; at < index.parts.size(); ++at) {
    const Value part = index.parts[at];
    const auto* slice = part.as<Slice>();
    if (part.is_none()) {
      view.has_unit_dimension = true;
      rank += rank >= 0 ? 1 : 0;
    } else if (slice != nullptr && slice->ellipsis) {
      const auto later =
          std::ranges::count_if(std::span(index.parts).subspan(at + 1), [](Value next) { return !next.is_none(); });
      dimension = source.rank >= 0 ? source.rank - static_cast<int>(later) : 15;
      narrowed |= source.rank < 0 || dimension > 0;
    } else {
      const bool whole = slice != nullptr && is_whole(*slice);
      gaps |= (narrowed && !whole) || (slice != nullptr && !slice->step.is_none());
      cuts_repeats |= !whole && (slice == nullptr || !takes_several(*slice)) &&
                      (source.expanded >> std::clamp(dimension, 0, 15) & 1U) != 0;
      narrowed |= slice != nullptr;
      rank -= slice == nullptr && rank > 0 ? 1 : 0;
      ++dimension;
    }
  }
  view.rank = rank;
  view.layout = gaps ? Layout::Strided : source.layout;
  if (source.expanded != 0 && !cuts_repeats) {
    view.expanded = 0xFFFF;
    view.origin = source.origin;
  }
}

Tensor* basic_view(Torch& torch, Tensor& source, const Index& index, Value written) {
  Tensor* view = torch.view_of(source);
  describe_view(source, index, *view);
  const Key key = torch.in.key_of(written);
  view->key = mix(source.key, key);
  view->region = {mix(source.region.key, key), source.region.key,
                  index.parts.size() == 1 && source.layout == Layout::Contiguous ? index.parts.front() : Value{}};
  const auto keeps_all = [](Value part) { return part.is_none() || (part.is<Slice>() && is_whole(*part.as<Slice>())); };
  const auto cut = std::ranges::find_if_not(index.parts, keeps_all);
  if (cut == index.parts.end()) view->region = source.region;
  else if (std::all_of(cut + 1, index.parts.end(), keeps_all))
    view->region.axis = static_cast<int>(cut - index.parts.begin()) + 1;
  return view;
}

void save_indices(Torch& torch, GraphNode* node, const Index& index) {
  if (node == nullptr) return;
  node->holds |=
      !index.tensors.empty() || std::ranges::any_of(index.parts, [](Value part) { return part.is<Sequence>(); });
  for (const Tensor* tensor : index.tensors) {
    if (tensor->rank != 0) torch.books.save(*node, {tensor, "indexing"_sym}, torch.in.here());
  }
}

/// In a capture, it matters whether `x == 0` is a mask, and nobody indexes by a truth value.
void watch_index(Torch& torch, Value object, const Index& index, Value written) {
  if (!torch.captures.recording()) return;
  for (const Value part : index.parts) {
    torch.in.events.emit(Operand{part});
    const auto* unknown = part.as<Unknown>();
    // The key of a dict may be a tuple of flags.
    if (unknown != nullptr && unknown->test.compared != nullptr && (index.parts.size() == 1 || object.is<Tensor>()))
      torch.unknowns.prove_tensor(unknown->test.compared);
    if (unknown != nullptr && torch.assumptions.holds(Convention::Mask, unknown->name))
      torch.unknowns.if_likely_tensor(object);
  }
  torch.captures.obstacles.indexed(object, index.parts, written);
}

}  // namespace

Value Torch::item(Value object, Value index) {
  if (object.is<Function>()) return kernel_launcher(object);
  const Index parsed(index);
  if (Tensor* memory = arrays.memory_of(object)) {
    // Only a slice shows that the result is an array, and no single number.
    const bool is_view = parsed.basic && (std::ranges::any_of(parsed.parts, &Value::is<Slice>) ||
                                          memory->rank > std::ssize(parsed.parts));
    return is_view ? arrays.over(*basic_view(*this, *memory, parsed, index))
                   : in.unknowns.plain(mix(in.key_of(object), in.key_of(index)));
  }
  Tensor* source = parsed.for_arrays ? unknowns.if_likely_tensor(object) : object.as<Tensor>();
  watch_index(*this, object, parsed, {});
  if (source == nullptr) return {};
  if (parsed.basic) return basic_view(*this, *source, parsed, index);
  // An index that is not known is taken for a tensor, so that no alias is invented.
  const std::array<Value, 1> inputs{source};
  Tensor* copy = derive(inputs);
  copy->presumed = source->presumed && parsed.tensors.empty();
  copy->key = mix(source->key, in.key_of(index));
  if (std::ranges::none_of(parsed.parts, surely_gathers)) copy->storage->may_be = &source->storage->memory();
  lineage.made(*copy);
  save_indices(*this, copy->node, parsed);
  return copy;
}

bool Torch::set_item(Value object, Value index, Value value) {
  const Index parsed(index);
  if (Tensor* memory = arrays.memory_of(object)) {
    arrays.write(parsed.basic ? *basic_view(*this, *memory, parsed, index) : *view_of(*memory));
    return true;
  }
  Tensor* target = object.as<Tensor>();
  if (parsed.for_arrays)
    target =
        value.is<Tensor>() || !parsed.tensors.empty() ? unknowns.as_tensor(object) : unknowns.if_likely_tensor(object);
  watch_index(*this, object, parsed, value);
  if (target == nullptr) return false;
  const auto* distinct = value.is<Tensor>() && value.as<Tensor>()->rank != 0 ? value.as<Tensor>() : nullptr;
  if (parsed.basic) {
    overwrite({.target = basic_view(*this, *target, parsed, index), .needs_dense = true, .distinct = distinct}, value);
    return true;
  }
  const GraphNode* before = target->owner().node;
  // A tensor may not be its own index, unless it is a mask that is only filled with one value.
  const bool indexes_itself = index == Value(target) && (target->dtype == DType::Integer || distinct != nullptr);
  overwrite({.target = target, .scatters = indexes_itself, .distinct = indexes_itself ? target : distinct}, value);
  if (target->owner().node != before) save_indices(*this, target->owner().node, parsed);
  return true;
}

Sequence* Torch::rows(Tensor& tensor) {
  Sequence* parts = apply("Tensor.unbind"_sym, {&tensor}).as<Sequence>();
  for (const Value part : parts->items) {
    part.as<Tensor>()->layout = tensor.layout;
    part.as<Tensor>()->rank = tensor.rank > 0 ? tensor.rank - 1 : -1;
  }
  return parts;
}

void Torch::unpacked(Value sequence, std::size_t count) {
  const auto* unknown = sequence.as<Unknown>();
  if (unknown != nullptr && unknown->name == "shape"_sym && !unknown->sources.empty() &&
      unknown->sources.front().is<Tensor>()) {
    unknown->sources.front().as<Tensor>()->rank = static_cast<int>(count);
  }
  // Now it is known how many parts there are.
  auto* parts = sequence.as<Sequence>();
  const auto* part =
      parts != nullptr && parts->open && !parts->items.empty() ? parts->items.back().as<Tensor>() : nullptr;
  while (part != nullptr && part->region.axis < 0 && parts->kind == Sequence::Kind::Tuple &&
         parts->items.size() < count)
    parts->items.emplace_back(Books::sibling(*part, parts->items.size()));
  Application* application = books.application;
  if (application != nullptr && sequence.is<Sequence>() && sequence.as<Sequence>() == application->saved) {
    application->unpacked = count;
    application->unpacked_at = in.here();
  }
}

}  // namespace torchvet
