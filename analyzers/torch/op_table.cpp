// Reads op_table.txt. docs/extending.md gives the format.
#include "analyzers/torch/op_table.h"

#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>

#include "analyzers/embedded.h"

namespace torchvet {
namespace {

using Tokens = std::vector<std::string_view>;

std::vector<Symbol> symbols(std::span<const std::string_view> words) {
  std::vector<Symbol> result;
  for (const std::string_view word : words) result.push_back(intern(word));
  return result;
}

std::size_t layout_index(std::string_view letter) { return std::string_view("CTPS").find(letter); }

class EntryReader {
 public:
  Op read(std::string_view body) && {
    for (const std::string_view line : split(body, '\n')) {
      const Tokens words = split(line, ' ');
      const std::span rest = std::span(words).subspan(1);
      if (words[0] == "parameters") op_.positional = read_slots(rest, op_.slots);
      else if (words[0] == "constructor") read_slots(rest, op_.constructor);
      else if (words[0] == "bases") op_.bases = symbols(rest);
      else if (words[0] == "tensors") read_tensors(rest);
      else read_case(rest);
    }
    for (const LayerTensor& tensor : op_.tensors) slot("self." + std::string(spelling(tensor.name)));
    return std::move(op_);
  }

 private:
  static std::size_t read_slots(std::span<const std::string_view> words, std::vector<Slot>& slots) {
    std::size_t positional = words.size();
    for (const std::string_view word : words) {
      if (word == "*") {
        positional = slots.size();
        continue;
      }
      const auto [head, fallback] = cut(word, '=');
      slots.push_back(
          {symbols(split(cut(head, '!').first, '|')), fallback.empty() ? "none" : fallback, head.ends_with('!')});
    }
    return positional;
  }

  void read_tensors(std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      const auto [name, rest] = cut(word, ':');
      const auto [kind, needs] = cut(rest, '&');
      op_.tensors.push_back({intern(name), kind == "parameter", symbols(split(needs, '&'))});
    }
  }

  std::size_t slot(std::string_view name) {
    const bool attribute = name.starts_with("self.");
    const Symbol symbol = intern(attribute ? name.substr(5) : name);
    auto& slots = op_.slots;
    auto found = std::ranges::find_if(
        slots, [&](const Slot& s) { return s.names.front() == symbol && s.attribute == attribute; });
    if (found == slots.end()) found = slots.insert(found, Slot{{symbol}, "none", false, attribute});
    return static_cast<std::size_t>(found - slots.begin());
  }

  std::vector<std::size_t> slots(std::string_view list, char separator) {
    std::vector<std::size_t> result;
    for (const std::string_view name : split(list, separator)) result.push_back(slot(name));
    return result;
  }

  OpCase::Output output(std::string_view text) {
    static const Tokens kAliases = split("new same view protected detached data", ' ');
    const auto [source, type] = cut(text, ':');
    const auto [alias, name] = cut(source, '.');
    const DType integral = type.starts_with("bool") ? DType::Bool : DType::Integer;
    return {static_cast<OpCase::Output::Alias>(std::ranges::find(kAliases, alias) - kAliases.begin()),
            name.empty() ? 0 : slot(name), type.starts_with("float") ? DType::Float : integral, type.ends_with('+')};
  }

  OpCase::Save save(std::string_view text) {
    const auto [name, because] = cut(text, '<');
    const bool result = name.starts_with('#');
    return {result, result ? std::stoul(std::string(name.substr(1))) : slot(name), slots(because, '|')};
  }

  /// A field such as `unsaved.input.P`, whose name has parts.
  void read_detail(OpCase& facts, std::string_view name, std::string_view detail, std::string_view value) {
    if (name == "layout") facts.layouts.at(layout_index(detail)) = static_cast<Layout>(layout_index(value));
    else if (name == "copies") facts.copies.at(layout_index(detail)) = true;
    else if (name == "distinct") facts.distinct.push_back(slot(detail));
    else if (name != "itself" && name != "unsaved")
      throw std::logic_error("unknown field in the op table: " + std::string(name));
    else {
      const std::size_t index = slot(name == "itself" ? detail : detail.substr(0, detail.size() - 2));
      for (OpCase::Save& saved : facts.saves) {
        if (!saved.result && saved.index == index)
          (name == "itself" ? saved.itself : saved.copied.at(layout_index(detail.substr(detail.size() - 1)))) = true;
      }
    }
  }

  void read_case(std::span<const std::string_view> words) {
    static const std::map<std::string_view, bool OpCase::*> kFlags{
        {"untracked", &OpCase::untracked},     {"dense", &OpCase::dense},           {"holds", &OpCase::holds},
        {"keeps-dtype", &OpCase::keeps_dtype}, {"keeps-bool", &OpCase::keeps_bool}, {"autocast", &OpCase::autocast}};
    OpCase facts;
    for (const std::string_view word : words) {
      const auto [name, value] = cut(word, '=');
      if (const auto flag = kFlags.find(name); flag != kFlags.end()) facts.*flag->second = true;
      else if (name == "returns") facts.returns = value;
      else if (name == "writes") facts.writes = slots(value, ',');
      else if (name == "no-grad") facts.no_grad = slots(value, ',');
      else if (name == "fields") facts.fields = symbols(split(value, ','));
      else if (name == "rank") facts.rank = value == "same" ? OpCase::Rank::Same : OpCase::Rank::Zero;
      else if (!is_one_of(name, "if outputs saves"))
        read_detail(facts, cut(name, '.').first, cut(name, '.').second, value);
      else {
        for (const std::string_view part : split(value, ',')) {
          if (name == "if") facts.conditions.emplace_back(slot(cut(part, ':').first), cut(part, ':').second);
          else if (name == "outputs") facts.outputs.push_back(output(part));
          else facts.saves.push_back(save(part));
        }
      }
    }
    const auto is_alias = [](const OpCase::Output& output) { return output.alias != OpCase::Output::Alias::New; };
    op_.may_alias |= facts.writes.empty() && std::ranges::any_of(facts.outputs, is_alias);
    op_.cases.push_back(std::move(facts));
  }

  Op op_;
};

/// An entry is read when first used, since a check needs few of them.
struct Entry {
  std::string_view body;
  std::once_flag once;
  Op op;
};

struct Table {
  Table() {
    std::string_view text = embedded_op_table().front().text;
    while (!text.empty()) {
      const auto [header, rest] = cut(text, '\n');
      std::size_t end = 0;
      while (rest.substr(end).starts_with(' ')) end = rest.find('\n', end) + 1;
      text = rest.substr(end);
      const auto [kind, names] = cut(header, ' ');
      if (kind != "op" && kind != "layer") continue;
      entries.emplace_back().body = rest.substr(0, end);
      for (const std::string_view name : split(names, ' '))
        (kind == "op" ? ops : layers)[intern(name)] = &entries.back();
      if (kind != "layer") continue;
      for (const std::string_view base : split(cut(rest, '\n').first.substr(std::string_view("  bases").size()), ' ')) {
        Symbol& example = derived[intern(base)];
        if (example == Symbol::Empty || spelling(example).starts_with("Lazy")) example = intern(names);
      }
    }
  }

  std::deque<Entry> entries;
  FlatMap<Symbol, Entry*> ops;
  FlatMap<Symbol, Entry*> layers;
  FlatMap<Symbol, Symbol> derived;
};

const Table& table() {
  static const Table instance;
  return instance;
}

const Op* find(const FlatMap<Symbol, Entry*>& entries, Symbol name) {
  const auto found = entries.find(name);
  if (found == entries.end()) return nullptr;
  Entry& entry = *found->second;
  std::call_once(entry.once, [&] { entry.op = EntryReader().read(entry.body); });
  return &entry.op;
}

}  // namespace

const Op* find_op(Symbol qualified) { return find(table().ops, qualified); }
const Op* find_layer(Symbol name) { return find(table().layers, name); }

Symbol layer_deriving_from(Symbol base) {
  const auto found = table().derived.find(base);
  return found == table().derived.end() ? Symbol::Empty : found->second;
}

}  // namespace torchvet
