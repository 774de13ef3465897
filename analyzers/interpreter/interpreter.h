#pragma once

#include <functional>
#include <optional>

#include "analyzers/interpreter/events.h"
#include "analyzers/interpreter/library.h"
#include "analyzers/interpreter/path.h"
#include "analyzers/interpreter/python_events.h"
#include "analyzers/interpreter/recorder.h"
#include "analyzers/interpreter/setting.h"
#include "analyzers/program/program.h"

namespace torchvet {

/// Takes the next element, and says whether to go on.
using Consumer = std::function<bool(Value)>;

/// The variables of a module, a class body, a call or a comprehension.
struct Frame {
  const SourceFile* file = nullptr;
  const Outline* outline = nullptr;
  Frame* enclosing = nullptr;
  const Scope* scope = nullptr;  ///< Of a module or a class, whose names are evaluated on demand.
  Class* owner = nullptr;        ///< The class whose body this is.
  Function* function = nullptr;
  Frame* calling = nullptr;
  const Site* caller = nullptr;
  const Node* at = nullptr;
  Attributes locals;
  Vector<std::pair<Symbol, Frame*>> shared;  ///< By `global` and `nonlocal`.
  Value self;
  Value result;
  const Consumer* consumer = nullptr;
};

/// Runs Python over abstract values, along one path. It lives for one run, within that run's Arena.
class Interpreter {
 public:
  Interpreter(Program& program, Path& path, std::int64_t steps);
  void attach(Library& library) { library_ = &library; }
  [[nodiscard]] Library& library() const { return *library_; }
  [[nodiscard]] Path& path() const { return path_; }

  // The state of the run: interpreter.cpp.
  /// Whether a `raise` is unwinding the stack, or the run is over. Nothing has an effect meanwhile.
  [[nodiscard]] bool halted() const { return !raised_.missing() || steps_ > hard_limit_ || steps_ > idle_limit_; }
  /// The last `raise` that ran.
  [[nodiscard]] const Site* raised_at() const { return raised_at_; }
  [[nodiscard]] bool raised() const { return !raised_.missing(); }
  [[nodiscard]] bool spent() const { return steps_ > soft_limit_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  void charge(std::size_t steps) { steps_ += static_cast<std::int64_t>(steps); }
  /// The library calls this whenever it does something, which shows that the calls under way are worth following.
  void note_progress() {
    if (!halted()) idle_limit_ = kNoLimit;
  }
  /// Whether a constructor is running, and so a range is likely to count blocks.
  [[nodiscard]] bool constructing() const { return constructors_ > 0; }
  [[nodiscard]] Frame& frame() const { return *frame_; }
  [[nodiscard]] const Site* here() const;
  [[nodiscard]] Key site_key() const;
  /// A key that differs each time the run passes this point.
  Key fresh_key();
  [[nodiscard]] Key key_of(Value value, int depth = 0) const;
  /// Runs `body` on a small budget, and forgets what it raises. Gives nothing if the budget did not suffice.
  Value aside(const std::function<Value()>& body);
  /// Raises where a `try` is waiting. Elsewhere the fault is more likely ours than the program's.
  Value fail(Symbol exception);

  /// Tells of a value that is being returned or appended, and gives what to pass on.
  [[nodiscard]] Value kept(Value value) const {
    events.emit(Keeping{value});
    return value;
  }

  // Unknown values and guesses: unknowns.cpp.
  Value adopt(Unknown unknown);
  Value unknown(Unknown::Origin origin, Key key, Symbol name = Symbol::Empty, Value usual = {});
  Value plain(Key key, Value usual = {}) { return unknown(Unknown::Origin::Plain, key, Symbol::Empty, usual); }
  /// The index of the last round of a shortened loop, which stands for all the later ones.
  Value last_round(Value usual);
  /// The run has acted on the usual value of this unknown, so no guess may contradict it.
  void rely_on_usual(Value value);
  Value anything() { return unknown(Unknown::Origin::Attribute, fresh_key()); }
  Value condition(Value subject, Key question, Value usual, bool likely, Value implies = {});
  Value negation(Value value);
  bool truth(Value value, std::optional<bool> wanted = std::nullopt);
  /// Like `truth`, but an unknown takes its usual value, else `otherwise`, and no guess is recorded.
  static bool usual_truth(Value value, bool otherwise);
  Value unknown_attribute(Unknown& object, Symbol name);
  Value unknown_item(Unknown& object, Value index);
  Value unknown_result(Value callee, Arguments& arguments, const char* reason = "it is not modelled");

  // Names and imports: names.cpp.
  Frame& module(const SourceFile& file);
  [[nodiscard]] const Map<const SourceFile*, Frame*>& modules() const { return modules_; }
  Value member(Frame& frame, Symbol name);
  Value external(Symbol path);
  Value lookup(Symbol name);
  /// Evaluates a definition within the current frame, without binding its name there.
  Value define(const Node& definition);
  void run_module(const SourceFile& file);
  /// Runs `body` as if it were code of `frame`, at `node`.
  template <class Body>
  Value within(Frame& frame, const Node& node, const Body& body) {
    const Setting current(frame_, &frame);
    const Setting at(frame.at, &node);
    return body();
  }

  // expressions.cpp, operators.cpp
  Value evaluate(const Node& node);
  Value evaluate_in(Frame& frame, const Node& node);
  Value operate(Operator op, Value left, Value right, bool in_place = false);
  Value compare(Operator op, Value left, Value right);
  [[nodiscard]] std::optional<bool> equal(Value left, Value right, int depth = 0) const;

  // calls.cpp
  Value call(Value callee, Arguments& arguments);
  Value call(Value callee, std::initializer_list<Value> positional);
  /// Gives nothing if the object has no such method.
  Value call_method(Value object, Symbol name, std::initializer_list<Value> positional);

  // objects.cpp
  Value attribute(Value object, Symbol name);
  /// Gives nothing if the object surely lacks it, or if it is not known to have it.
  Value find_attribute(Value object, Symbol name);
  void set_attribute(Value object, Symbol name, Value value);
  Value class_member(const Class& type, Symbol name, const Class* after = nullptr);
  Class* make_class(Symbol name, std::span<Class* const> bases);
  Instance* allocate(Class& type);

  // containers.cpp
  Value item(Value object, Value index);
  void set_item(Value object, Value index, Value value);
  void delete_item(Value object, Value index);
  Dict::Entry* find_entry(Dict& dict, Value key);
  /// Returns whether the elements were all there are.
  bool iterate(Value iterable, const Consumer& consume);
  Sequence* elements(Value iterable);
  void append(Sequence& sequence, Value value);
  /// For a change that cannot be followed: any element may have moved or gone.
  void forget_tensors(Sequence& sequence);
  void extend(Sequence& sequence, Value iterable);
  void update(Dict& dict, Value source);

  /// Where one function last returned, which a wrapper around it would otherwise hide.
  struct Watch {
    const Node* function = nullptr;
    const Site* returned_at = nullptr;
  } watch;
  Events events;
  Recorder* recorder = nullptr;
  struct Breakpoint {
    const Node* statement = nullptr;  ///< Of the home file, if it is sought.
    std::function<void()> visit;
    bool is_after = false;
    bool is_sought = false;
  } breakpoint;

 private:
  enum class Flow : std::uint8_t { Next, Break, Continue, Return };

  // unknowns.cpp
  bool decide(Unknown& unknown, std::optional<bool> wanted);
  [[nodiscard]] Key root_of_guess(const Unknown& unknown) const;
  Value declared_default(Class& type, Symbol name);

  // names.cpp
  Value evaluate_bindings(Frame& frame, Symbol name, Bindings bindings);
  Value module_attribute(Frame& package, Symbol name);
  Value import_alias(const Node& statement, const Node& alias);
  Value external_attribute(Symbol parent, Symbol name);
  void store(Symbol name, Value value);
  void store_in(Frame& holder, Symbol name, Value value);
  /// Tells of an attribute or an entry that is being set, and returns what to set it to.
  Value stored(Value holder, Value name, Value old, Value value);
  void share(const Node& statement);
  [[nodiscard]] bool can_wait(const Node& statement) const;

  // cpp_names.cpp
  Value lookup_in_cpp(Symbol name);
  Value lookup_qualified(Frame& globals, Symbol name);
  void assign_in_cpp(Symbol name, Value value);
  Value defined_outside(const Class& type, Symbol name);
  static Function& overload_for(Function& last, const Arguments& arguments);

  // statements.cpp
  Flow execute(const Node& statement);
  Flow dispatch(const Node& statement);
  void assign(const Node& target, Value value, const Node& statement);
  void unpack(const Node& targets, Value value, const Node& statement);
  void augment(const Node& statement);
  void remove(const Node& target);
  Flow run_for(const Node& statement);
  Flow run_while(const Node& statement);
  Flow run_with(const Node& statement, std::size_t index);
  Flow run_try(const Node& statement);
  void run_raise(const Node& statement);

  // cells.cpp
  Flow run_cells();

  // branches.cpp
  Flow run_if(const Node& statement);
  Flow run_match(const Node& statement);
  bool matches(const Node& pattern, Value subject, std::optional<bool> wanted);
  bool test(const Node& node, std::optional<bool> wanted);
  [[nodiscard]] std::optional<bool> preferred_value(const ast::Conditional& choice) const;
  [[nodiscard]] bool has_untried_write(const Node& node) const;
  [[nodiscard]] std::optional<bool> preferred_arm(const Node& statement) const;

  // expressions.cpp
  Value compute(const Node& node);
  Value display(const Node& node, Sequence::Kind kind);
  Value dictionary(const Node& node);
  Value formatted(const Node& node);
  Value comparison(const Node& node);
  Value short_circuit(const Node& node);
  Value comprehension(const Node& node);
  void run_clauses(const Node& node, std::size_t index, Value result);
  Value run_yield(const Node& node);

  // calls.cpp
  Value evaluate_call(const Node& node);
  Value call_function(Function& function, Arguments& arguments);
  void bind_parameters(Frame& frame, Arguments& arguments);
  Value default_of(Function& function, const Node& parameter);
  [[nodiscard]] bool too_deep(const Function& function) const;
  Value run_body(Frame& frame);
  Value run_unless_idle(Frame& frame);
  Value decorate(const Node& definition, Value value);

  // objects.cpp
  Value define_class(const Node& node);
  Value instantiate(Class& type, Arguments& arguments);
  void fill_record(Instance& instance, Arguments& arguments);
  Value bind_member(Value member, Value self, Class& type);
  Value instance_attribute(Instance& instance, Symbol name);
  Value super_attribute(const Method& proxy, Symbol name);

  Program& program_;
  Path& path_;
  Library* library_ = nullptr;
  Frame* frame_ = nullptr;
  Map<const SourceFile*, Frame*> modules_;
  Map<Symbol, Value> externals_;
  Map<Key, bool> decisions_;
  Vector<Key> relied_on_;
  Map<Key, Key> visits_;
  Value raised_;
  const Site* raised_at_ = nullptr;
  Map<Symbol, Value> unbound_;
  std::int64_t steps_ = 0;
  std::int64_t soft_limit_;
  std::int64_t hard_limit_;
  static constexpr std::int64_t kNoLimit = INT64_MAX / 2;
  std::int64_t idle_limit_ = kNoLimit;
  int constructors_ = 0;
  int nesting_ = 0;
  int call_depth_ = 0;
  int open_tries_ = 0;
  int vague_loops_ = 0;     ///< Enclosing loops whose real length is not known.
  bool insisting_ = false;  ///< The other outcome of this test only raises, so choosing is no guess.
};

struct Definition {
  const Node* node = nullptr;
  Frame* enclosing = nullptr;
};

/// The `def` of a method, whatever decorators have made of it.
Definition definition_of(const Class& type, Symbol name);

/// The fields of a dataclass or NamedTuple, as its annotated statements, with the class body of each.
Vector<std::pair<const Node*, Frame*>> record_fields(const Class& type);

}  // namespace torchvet
