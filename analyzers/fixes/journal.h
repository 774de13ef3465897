#pragma once

#include <unordered_map>

#include "analyzers/autograd/books.h"
#include "analyzers/fixes/class_family.h"
#include "analyzers/fixes/surroundings.h"
#include "analyzers/interpreter/interpreter.h"

namespace torchvet {

/// All that happened in one run, in order: the value of each expression, each assignment to a variable, and each write.
/// An edit changes every execution of a line, so a fix looks them all up here.
class Journal final : public Recorder {
 public:
  struct Entry {
    enum class Kind : std::uint8_t { Evaluated, Bound, Lost };

    Kind kind = Kind::Evaluated;
    bool grad_mode = true;
    Time time = 0;
    const Frame* frame = nullptr;
    const Node* node = nullptr;
    Value value;

    [[nodiscard]] const Tensor* tensor() const { return value.settled().as<Tensor>(); }
    [[nodiscard]] Site site() const { return {frame->file, node, frame->caller}; }
  };
  /// Entries lie in one array, so their addresses give their order.
  using Entries = std::span<const Entry* const>;

  explicit Journal(const Books& books) : books_(books) {}

  void evaluated(const Frame& frame, const Node& expression, Value value) override;
  void bound(const Frame& frame, const Node& target, Value value) override;
  void lost(const Frame& frame, Value value) override;
  void wrote(const Write& write) { writes_[write.site->node].push_back(&write); }
  void spoiled(const Saved& saved, const Write& write) { spoiled_[write.site->node].emplace_back(saved, &write); }
  /// Ends the recording. Only then may it be asked anything.
  void close(const Vector<Application*>& applications, const Vector<Capture*>& captures);

  [[nodiscard]] Entries at(const Node& node) const { return find(by_node_, &node); }
  /// Those whose value is on memory that the storage may share, or is a tuple or a list with such a tensor.
  [[nodiscard]] Entries of(const Storage& storage) const { return find(by_memory_, &storage.memory()); }
  [[nodiscard]] Entries bindings_in(const Frame& frame) const { return find(by_frame_, &frame); }
  /// The first entry that came after what happened at that time.
  [[nodiscard]] const Entry* since(Time time) const;
  /// The nearest entry of a node, within the call that `caller` made. Null if there is none.
  [[nodiscard]] const Entry* last_before(const Entry* limit, const Node& node, const Site* caller) const;
  [[nodiscard]] const Entry* first_from(const Entry* start, const Node& node, const Site* caller) const;
  /// What a call called, as of the entry of one of its arguments or of its result. Bound methods are unwrapped.
  [[nodiscard]] Value callee_of(const Node& call, const Entry& near) const;

  /// Every write by that piece of code.
  [[nodiscard]] std::span<const Write* const> writes_at(const Node& node) const { return find(writes_, &node); }
  /// Every write by a layer that was made at that place.
  [[nodiscard]] std::vector<const Write*> writes_by_layer(const Node& construction) const;
  using Spoiled = std::pair<Saved, const Write*>;
  [[nodiscard]] std::span<const Spoiled> spoiled_at(const Node& node) const { return find(spoiled_, &node); }
  [[nodiscard]] std::span<const Application* const> applications() const { return applications_; }
  [[nodiscard]] bool is_in_cuda_graph(const Storage& storage) const;

  /// How a function, or the top level of a file, lets other code at its variables.
  struct Scope {
    FlatSet<Symbol> shared;  ///< With the functions within it, or by `global` and `nonlocal`.
    bool shares_all = false;
    int returns = 0;
  };
  [[nodiscard]] const Scope& scope_of(const Node& body) const;
  /// Whether the code gives None to a variable or a Parameter of its function, or to an attribute of that name in its
  /// file, or asks if that is None.
  [[nodiscard]] bool may_be_none(const Surroundings& code) const;
  /// Of the innermost class around that code.
  [[nodiscard]] const ClassFamily& family_of(const Surroundings& code) const;
  /// Counts the entries that a question has to look at. Returns false once there have been too many.
  [[nodiscard]] bool can_afford(std::size_t entries) const;

 private:
  template <class Name, class T>
  using Index = std::unordered_map<const Name*, std::vector<T>>;

  template <class Name, class T>
  static std::span<const T> find(const Index<Name, T>& index, const Name* name) {
    const auto found = index.find(name);
    return found != index.end() ? std::span<const T>(found->second) : std::span<const T>();
  }
  void add(Entry::Kind kind, const Frame& frame, const Node& node, Value value);

  const Books& books_;
  std::vector<Entry> entries_;
  Index<Node, const Entry*> by_node_;
  Index<Storage, const Entry*> by_memory_;
  Index<Frame, const Entry*> by_frame_;
  Index<Node, const Write*> writes_;
  Index<Node, Spoiled> spoiled_;
  std::vector<const Application*> applications_;
  std::vector<const Capture*> captures_;
  mutable std::unordered_map<const Node*, Scope> scopes_;
  mutable std::unordered_map<const Node*, ClassFamily> families_;
  mutable std::unordered_map<const Node*, FlatSet<std::string_view>> nones_;
  mutable std::size_t examined_ = 0;
};

/// The value, if it is a tensor, or else the tensors in its tuples and lists.
std::vector<const Tensor*> tensors_within(Value value);
/// Whether `tensor` is `source`, or was taken from it by views.
bool is_taken_from(const Tensor& tensor, const Tensor& source);

}  // namespace torchvet
