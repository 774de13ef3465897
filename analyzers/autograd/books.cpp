#include "analyzers/autograd/books.h"

namespace torchvet {
namespace {

/// The last of a storage's writes before that time, or null.
const Write* last_write_before(const Storage& storage, Time time) {
  const auto next = std::ranges::lower_bound(storage.writes, time, {}, &Write::time);
  return next == storage.writes.begin() ? nullptr : *std::prev(next);
}

enum class Refill : std::uint8_t { Unknown, Same, Other };

/// Offloading fills one slot from several parked tensors in turn. Compares what it held when it was saved with what it
/// holds now.
Refill compare_refills(const Saved& saved) {
  const Write* before = last_write_before(*saved.storage, saved.time);
  const Write& last = *saved.storage->writes.back();
  const auto fills_from_parked = [&](const Write& write) {
    return write.copied != nullptr && write.target->region.key == 0 && write.copied->storage->born < before->time &&
           (write.copied->storage->writes.empty() || write.copied->storage->writes.back()->time < before->time);
  };
  if (before == nullptr || !fills_from_parked(*before) || !fills_from_parked(last)) return Refill::Unknown;
  if (before->copied->storage != last.copied->storage) return Refill::Other;
  return before->copied->region.key == last.copied->region.key ? Refill::Same : Refill::Unknown;
}

/// NumPy bumps no version, so writing one row of a buffer does no harm to another row that was saved.
bool may_pass_by(const Saved& saved, const Write& write) {
  const Key written = write.target->region.key;
  const Key kept = saved.tensor->region.key;
  return write.through_array && written != 0 && kept != 0 && written != kept;
}

}  // namespace

Tensor* Books::fresh(Key key) {
  const Time now = tick();
  return make(
      Tensor{.storage = make(Storage{.born = now, .output_of = capture}), .counter = now, .key = key, .born = now});
}

Tensor* Books::detach(const Tensor& source, Key key) {
  return make(Tensor{.storage = source.storage,
                     .counter = source.counter,
                     .key = key,
                     .born = tick(),
                     .dtype = source.dtype,
                     .device = source.device,
                     .layout = source.layout,
                     .rank = source.rank,
                     .shape = source.shape,
                     .region = source.region,
                     .expanded = source.expanded,
                     .origin = source.expanded != 0 ? source.origin : nullptr,
                     .through_data = source.through_data,
                     .presumed = source.presumed,

                     .viewed = &source,
                     .snapshot = source.snapshot});
}

Tensor* Books::view(Tensor& source, View kind, Key key) {
  Tensor* result = detach(source, key);
  result->base = &source.owner();
  result->view = kind != View::Plain ? kind : source.view;
  if (source.view != View::Plain) result->origin = source.origin;
  if (!grad_mode) result->view = View::WithoutGrad;
  return result;
}

Tensor* Books::data(const Tensor& source) {
  Tensor* result = detach(source, source.key);
  result->counter = tick();
  result->through_data = true;
  return result;
}

Tensor* Books::sibling(Tensor part, std::size_t position) {
  part.key = mix(part.key, position);
  part.region.key = mix(part.region.key, position) | 1U;
  return make(std::move(part));
}

GraphNode* Books::new_node() { return make(GraphNode{.time = tick()}); }

/// A plain view needs no node: its gradient goes to whatever history its base has by then.
GraphNode* Books::edge_to(Tensor& tensor) {
  Tensor& owner = tensor.owner();
  if (!owner.gradient.needed() || (tensor.base != nullptr && tensor.view == View::WithoutGrad)) return nullptr;
  if (owner.node != nullptr) return owner.node;
  if (owner.accumulator == nullptr) owner.accumulator = make(GraphNode{.leaf = &owner});
  return owner.accumulator;
}

Gradient Books::link(GraphNode& node, Tensor& input, const std::function<const Site*()>& site) {
  input.storage->read = time_;
  if (!grad_mode) return {};
  if (!input.requires_grad()) return input.owner().gradient;
  if (input.view != View::Plain) {
    const auto& writes = input.storage->writes;
    const auto later = std::ranges::find_if(
        std::ranges::upper_bound(writes, input.born, {}, &Write::time), writes.end(),
        [&](const Write* write) { return write->versioned && write->target->counter == input.counter; });
    if (later != writes.end()) events_.emit(OutdatedView{input, **later, *site()});
  }
  if (GraphNode* edge = edge_to(input)) node.edges.push_back(edge);
  return input.owner().gradient;
}

void Books::save(GraphNode& node, Saved saved, const Site* site) {
  node.holds = true;
  if (saving == Saving::Copied) return;
  saved.storage = saved.tensor->storage;
  saved.previous = saved.storage->last_save;
  saved.site = site;
  saved.time = tick();
  if (saved.storage->saved == 0) saved.tensor->storage->saved = saved.time;
  saved.checked = saving == Saving::Checked;
  if (node.saved.empty()) saving_nodes_.push_back(&node);
  saved.tensor->storage->last_save = &node.saved.emplace_back(saved);
  if (saved.storage->inference != nullptr) events_.emit(InferenceSaved{*make(saved)});
}

const Write& Books::write(Write write, GraphNode* node, const Site* site) {
  write.site = site;
  write.node = node;
  write.time = tick();
  write.grad_mode = grad_mode;
  write.tracked &= grad_mode;
  write.forward = forward;
  write.application = application;
  write.capture = capture;
  const Write& kept = *make(write);
  Tensor& target = *write.target;
  events_.emit(kept);
  if (application != nullptr)
    (application->phase == Application::Phase::Forward ? application->forward_writes : application->backward_writes)
        .push_back(&kept);
  if (write.kind == Write::Kind::Reassigned) target.reassigned = &kept;
  else target.storage->writes.push_back(&kept);

  Tensor& owner = target.owner();
  // A later test of its value is a new question. A parameter's answer is left alone, so that a constraint on it is
  // seen to apply again.
  if (!owner.requires_grad() && !target.through_data) target.key = owner.key = mix(owner.key, site->key);
  // PyTorch would have raised for a leaf, which is left as it is so that one fault gives one finding.
  if (node != nullptr && !(owner.requires_grad() && owner.node == nullptr)) {
    owner.node = node;
    owner.gradient.include(write.source);
  }
  return kept;
}

void Books::recompute_since(Time began) {
  for (auto node = saving_nodes_.rbegin(); node != saving_nodes_.rend() && (*node)->time > began; ++node) {
    for (Saved& saved : (*node)->saved) {
      if (saved.storage->born > began && saved.until == 0) saved.until = time_;
    }
  }
}

void Books::nest_backward(const Vector<Tensor*>& outputs, const Vector<Tensor*>& inputs, Time began, const Site* site) {
  // It is older than the nodes within the checkpoint, so backward comes to it after them.
  GraphNode* exit = make(GraphNode{.time = began, .checkpoint = site});
  FlatSet<const GraphNode*> given;
  for (Tensor* input : inputs) given.insert(edge_to(*input));
  const auto is_trained = [](const GraphNode* node) {
    return std::ranges::any_of(sources_of({node}), [](const GraphNode* source) { return source->leaf != nullptr; });
  };
  const Time walk = tick();
  Vector<GraphNode*> within;
  const auto visit = [&](GraphNode* node) {
    if (node != nullptr && node->time > began && std::exchange(node->visited, walk) != walk) within.push_back(node);
  };
  for (Tensor* output : outputs) visit(edge_to(*output));
  while (!within.empty()) {
    GraphNode& node = *within.back();
    within.pop_back();
    for (GraphNode*& edge : node.edges) {
      visit(edge);
      if (edge->time >= began || edge->leaf != nullptr || given.contains(edge) || !is_trained(edge)) continue;
      Tensor* root = exit->nested_roots.emplace_back(fresh(0));
      root->node = std::exchange(edge, exit);
      root->gradient.certain = true;
    }
  }
}

/// The nodes that a backward runs, oldest first.
Vector<GraphNode*> Books::reachable(const Vector<Tensor*>& roots, const Backward& backward) {
  const Time walk = tick();
  Vector<GraphNode*> nodes;
  const auto visit = [&](GraphNode* node) {
    if (node != nullptr && std::exchange(node->visited, walk) != walk) nodes.push_back(node);
  };
  for (Tensor* root : roots) visit(edge_to(*root));
  for (std::size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    std::ranges::for_each(nodes[next]->edges, visit);
  }
  std::ranges::stable_sort(nodes, {}, &GraphNode::time);
  if (backward.inputs.empty()) return nodes;

  for (GraphNode* node : nodes) node->marked = false;
  for (Tensor* input : backward.inputs) {
    if (GraphNode* wanted = edge_to(*input)) wanted->marked = true;
  }
  std::erase_if(nodes, [&](GraphNode* node) {
    const bool leads_there = std::ranges::any_of(node->edges, &GraphNode::marked);
    const bool runs = leads_there || (node->marked && node->leaf != nullptr);
    node->marked |= leads_there;
    return !runs;
  });
  return nodes;
}

void Books::check(const Saved& saved, const Backward& backward) {
  const Write* first = nullptr;
  const auto& writes = saved.storage->writes;
  for (auto later = std::ranges::upper_bound(writes, saved.time, {}, &Write::time); later != writes.end(); ++later) {
    const Write& write = **later;
    if (saved.until != 0 && write.time > saved.until) break;
    // A write that raises matters more than an earlier one that does not.
    if (is_detected(saved, write)) return events_.emit(StaleSave{saved, write, backward});
    if (first == nullptr && !may_pass_by(saved, write)) first = &write;
  }
  const Refill refill = first != nullptr ? compare_refills(saved) : Refill::Unknown;
  if (refill == Refill::Same) first = nullptr;
  if (first == nullptr && saved.itself && saved.tensor->storage != saved.storage) first = saved.tensor->reassigned;
  if (first != nullptr) events_.emit(StaleSave{saved, *first, backward, refill == Refill::Other});
}

Vector<const GraphNode*> Books::sources_of(Vector<const GraphNode*> start,
                                           const std::function<bool(const GraphNode&)>& is_cut) {
  Vector<const GraphNode*> sources;
  FlatSet<const GraphNode*> seen;
  while (!start.empty()) {
    const GraphNode* node = start.back();
    start.pop_back();
    if (node == nullptr || (is_cut && is_cut(*node)) || !seen.insert(node).second) continue;
    if (node->edges.empty()) sources.push_back(node);
    start.insert(start.end(), node->edges.begin(), node->edges.end());
  }
  return sources;
}

void Books::check_freed(const Vector<Tensor*>& roots, const Vector<GraphNode*>& nodes, const Backward& backward) {
  const GraphNode* freed = nullptr;

  for (GraphNode* node : nodes) {
    const bool gone = node->holds && node->freed_by != nullptr;
    node->marked = gone || std::ranges::any_of(node->edges, [&](const GraphNode* edge) {
                     return edge->marked && edge->visited == node->visited;
                   });
    if (gone) freed = node;
  }
  if (freed != nullptr) events_.emit(FreedGraph{*freed, roots, nodes, backward});
}

std::size_t Books::backward(const Vector<Tensor*>& roots, const Backward& backward,
                            const std::function<void(const Sequence&)>& run_hooks,
                            const std::function<void(Application&)>& run_custom) {
  ran_backward |= !backward.assumed && application == nullptr;
  for (Tensor* root : roots) root->storage->read = tick();
  const Vector<GraphNode*> nodes = reachable(roots, backward);
  check_freed(roots, nodes, backward);
  const Backward* kept = make(backward);
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    GraphNode& node = **next;
    if (node.leaf != nullptr && node.leaf->grad == nullptr && backward.accumulates)
      node.leaf->grad = fresh(mix(node.leaf->key, "grad"_sym));
    if (node.leaf != nullptr) node.leaf->upkeep.has_had_gradient |= backward.accumulates;
    node.is_reached = true;
    if (node.hooks != nullptr) run_hooks(*node.hooks);
    if (node.freed_by != nullptr) continue;
    if (node.checkpoint != nullptr) {
      this->backward(node.nested_roots, {.site = node.checkpoint, .assumed = backward.assumed}, run_hooks, run_custom);
      check_freed(roots, Vector<GraphNode*>(nodes.begin(), std::prev(next.base())), backward);
    }
    for (const Saved& saved : node.saved) check(saved, backward);
    for (const GraphNode* edge : node.edges) {
      if (node.shares_gradient && edge->application != nullptr) edge->application->has_shared_gradient = true;
    }
    if (node.application != nullptr) run_custom(*node.application);
    if (!backward.retains) node.freed_by = kept;
  }
  events_.emit(BackwardRan{roots, nodes, *kept});
  return nodes.size();
}

}  // namespace torchvet
