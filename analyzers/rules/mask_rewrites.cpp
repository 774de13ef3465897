// Forms that compute what a masked read or write does, with shapes that do not depend on the mask.
#include "analyzers/rules/mask_rewrites.h"

#include <optional>

namespace torchvet {
namespace {

/// Each of these gives the same element whether it runs before the selection or after it.
constexpr std::string_view kElementwise =
    "abs neg exp log log1p sqrt rsqrt square pow sin cos tanh sigmoid relu clamp clamp_min clamp_max clip sign floor "
    "ceil round float double half add sub mul div";

/// `object[index]`, or in C++ `object.index({index})`.
struct Selection {
  const Node* object;
  const Node* index;
};

bool calls_method(const Node& node, std::string_view names, std::size_t arguments) {
  return node.is(Syntax::Call) && node.size > arguments && node[0].is(Syntax::Attribute) &&
         is_one_of(spelling(node[0].name()), names);
}

const Node& value_of(const Node& argument) { return argument.is(Syntax::Keyword) ? argument[0] : argument; }

class Rewriter {
 public:
  Rewriter(const Obstacle& obstacle, const Site& site)
      : obstacle_(obstacle),
        file_(*site.file),
        torch_(file_.language == Language::Cpp ? "torch::" : "torch."),
        around_(enclosing(file_.outline().tree.root(), *site.node)) {
    const auto statement = std::ranges::find_if(around_, [](const Node* node) { return is_statement(*node); });
    if (statement != around_.end()) statement_ = *statement;
    if (around_.empty()) around_.push_back(site.node);
  }

  MaskRewrite run() {
    const std::optional<Selection> read = selection_in(*around_.front());
    if (read) mask_ = text_of_index(*read->index);
    for (const Node* node : around_) {
      if (const auto rewrite = read ? filtered_accumulation(*node) : std::nullopt) return *rewrite;
      if (const auto rewrite = write(*node, read.has_value())) return *rewrite;
      if (node == statement_) break;
    }
    return read && !mask_.empty() ? reduction(*read) : MaskRewrite{around_.front()};
  }

 private:
  [[nodiscard]] std::string text(const Node& node) const { return std::string(node.range.in(file_.text)); }

  /// As something that a method or an operator can be applied to.
  [[nodiscard]] static std::string tight(const std::string& code) {
    int depth = 0;
    const bool loose = std::ranges::any_of(code, [&](char c) {
      depth += (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
      return depth == 0 && !is_word_byte(c) && std::string_view(".:)]}").find(c) == std::string_view::npos;
    });
    return loose ? "(" + code + ")" : code;
  }

  [[nodiscard]] std::optional<Selection> selection_in(const Node& node) const {
    if (node.is(Syntax::Subscript)) return Selection{&node[0], &node[1]};
    if (file_.language == Language::Cpp && calls_method(node, "index", 1)) return Selection{&node[0][0], &node[1]};
    return std::nullopt;
  }

  /// The one element of a list of indices, also where C++ has declared the list earlier. Null if there are several.
  [[nodiscard]] const Node* only_index(const Node& index) const {
    if (index.is(Syntax::Tuple) || index.is(Syntax::List)) return index.size == 1 ? &index[0] : nullptr;
    if (file_.language == Language::Python || !index.is(Syntax::Name)) return &index;
    const Node* list = nullptr;
    walk(*around_.back(), [&](const Node& node) {
      if (node.is(Syntax::Annotated) && node[0].final_name() == index.name() && node[2].is(Syntax::List))
        list = &node[2];
      return node.kind >= Syntax::Block && node.range.begin < index.range.begin;
    });
    return list != nullptr ? only_index(*list) : &index;
  }

  [[nodiscard]] std::string text_of_index(const Node& index) const {
    const Node* only = only_index(index);
    return only != nullptr ? text(*only) : "";
  }

  [[nodiscard]] bool selects(const Node& node) const {
    const auto selection = selection_in(node);
    return selection && text_of_index(*selection->index) == mask_;
  }

  [[nodiscard]] bool has_selection(const Node& value) const {
    return selects(value) ||
           std::ranges::any_of(value.children(), [this](const Node& part) { return has_selection(part); });
  }

  /// The expression over whole tensors, if all that it does with the selected parts is elementwise.
  [[nodiscard]] std::optional<std::string> unmasked(const Node& value) const {
    if (selects(value)) return text(*selection_in(value)->object);
    if (!has_selection(value)) return text(value);
    const bool elementwise = value.is(Syntax::Unary) ||
                             (value.is(Syntax::Binary) && value.op != Operator::MatrixMultiply) ||
                             (value.is(Syntax::Attribute) && is_one_of(spelling(value.name()), kElementwise)) ||
                             (value.is(Syntax::Call) && is_one_of(last_cpp_name(value[0].final_name()), kElementwise));
    if (!elementwise) return std::nullopt;
    std::string code;
    std::uint32_t from = value.range.begin;
    for (const Node& part : value.children()) {
      const auto inner = unmasked(part);
      if (!inner || part.range.begin < from) return std::nullopt;
      code.append(Range{from, part.range.begin}.in(file_.text)).append(*inner);
      from = part.range.end;
    }
    return code.append(Range{from, value.range.end}.in(file_.text));
  }

  /// The mask with the trailing dimensions that make it broadcast along the ones that it indexes.
  std::string aligned_mask() {
    const int have = obstacle_.mask != nullptr ? obstacle_.mask->rank : -1;
    const int need = obstacle_.indexed != nullptr ? obstacle_.indexed->rank : -1;
    if (have < 0 || need < 0) {
      caveat_ = "give the mask an `.unsqueeze(-1)` for each dimension that it lacks";
      return mask_;
    }
    std::string code = have < need ? tight(mask_) : mask_;
    for (int rank = have; rank < need; ++rank) code += ".unsqueeze(-1)";
    return code;
  }

  /// Whether the values are one for each selected element, rather than the same for all.
  [[nodiscard]] bool is_packed() const {
    const Tensor* values = obstacle_.written;
    if (values == nullptr || values->rank == 0) return false;
    const auto* shape = values->shape;
    if (shape != nullptr && !shape->items.empty() && shape->items.front().integer() == 1) return false;
    const bool ranks_known = values->rank > 0 && obstacle_.mask != nullptr && obstacle_.mask->rank >= 0 &&
                             obstacle_.indexed != nullptr && obstacle_.indexed->rank >= 0;
    return !ranks_known || values->rank > obstacle_.indexed->rank - obstacle_.mask->rank;
  }

  struct MaskedWrite {
    const Node* target;
    const Node* index;
    const Node* value;
    Operator op;  ///< None to replace.
    bool in_place;
  };

  [[nodiscard]] static std::optional<MaskedWrite> write_in(const Node& node) {
    if ((node.is(Syntax::Assign) || node.is(Syntax::Augmented)) && node.size == 2 && node[0].is(Syntax::Subscript))
      return MaskedWrite{&node[0][0], &node[0][1], &node[1], node.op, true};
    if (!calls_method(node, "index_put index_put_", 2)) return std::nullopt;
    const bool accumulates = node.size > 3 && !value_of(node[3]).is(Syntax::False);
    return MaskedWrite{&node[0][0], &value_of(node[1]), &value_of(node[2]),
                       accumulates ? Operator::Add : Operator::None, node[0].name() == "index_put_"_sym};
  }

  std::optional<MaskRewrite> write(const Node& node, bool after_read) {
    const auto found = write_in(node);
    if (!found || (after_read && text_of_index(*found->index) != mask_)) return std::nullopt;
    mask_ = text_of_index(*found->index);
    const std::optional<std::string> whole = mask_.empty() ? std::nullopt : unmasked(*found->value);
    if (!whole) return MaskRewrite{&node};
    // In `x[m] += v`, the write that follows this read knows the shape of v.
    const bool plain =
        found->value->is(Syntax::Integer) || found->value->is(Syntax::Float) || has_selection(*found->value);
    if (after_read && !plain) return MaskRewrite{};
    const std::string target = tight(text(*found->target));
    const std::string suffix = found->in_place ? "_(" : "(";
    const std::string mask = aligned_mask();
    std::string code;
    if (!plain && is_packed()) {
      const std::string spread = torch_ + "zeros_like(" + target + ").masked_scatter_(" + mask + ", " + *whole + ")";
      if (found->op == Operator::None) code = target + ".masked_scatter" + suffix + mask + ", " + *whole + ")";
      if (found->op == Operator::Add) code = target + ".add" + suffix + spread + ")";
      if (found->op == Operator::Subtract) code = target + ".sub" + suffix + spread + ")";
      add_caveat("it takes one value for each selected element, and none that needs a gradient");
    } else if (found->op == Operator::Add) {
      code = target + ".add" + suffix + where(mask, *whole, "0") + ")";
    } else {
      const std::string value =
          found->op == Operator::None ? *whole : target + " " + std::string(spelling(found->op)) + " " + tight(*whole);
      code = found->in_place ? target + ".copy_(" + where(mask, value, target) + ")" : where(mask, value, target);
    }
    if (!plain && obstacle_.written == nullptr)
      add_caveat("if there is one value for each selected element, spread them with `masked_scatter_` first");
    return MaskRewrite{&node, code, caveat_};
  }

  void add_caveat(std::string_view text) { caveat_.append(caveat_.empty() ? "" : "; ").append(text); }

  /// `x.index_put_((i[keep],), v[keep], accumulate=True)`, and the same with `index_add_`.
  std::optional<MaskRewrite> filtered_accumulation(const Node& node) {
    const auto put = write_in(node);
    const bool adds = calls_method(node, "index_add index_add_", 3) && node.size == 4;
    if (!adds && !(put && node.is(Syntax::Call) && put->op == Operator::Add)) return std::nullopt;
    const Node* index = adds ? &node[2] : only_index(*put->index);
    const Node& values = adds ? node[3] : *put->value;
    if (index == nullptr || !selects(*index) || !selects(values) || (adds && text(node[1]) != "0")) return std::nullopt;
    if (around_.front() != &values) return MaskRewrite{};
    const std::string code =
        tight(text(node[0][0])) + (spelling(node[0].name()).ends_with('_') ? ".index_add_(0, " : ".index_add(0, ") +
        where(mask_, *unmasked(*index), "0") + ", " + where(aligned_mask(), *unmasked(values), "0") + ")";
    return MaskRewrite{&node, code, caveat_};
  }

  MaskRewrite reduction(const Selection& read) {
    const Node* call = around_.size() > 2 ? around_[2] : nullptr;
    if (call == nullptr || !calls_method(*call, "sum mean", 0) || call->size != 1) return {around_.front()};
    const std::string mask = aligned_mask();
    std::string code = where(mask, text(*read.object), "0") + ".sum()";
    if ((*call)[0].name() == "mean"_sym) code += " / " + tight(mask) + ".expand_as(" + text(*read.object) + ").sum()";
    return {call, code, caveat_};
  }

  [[nodiscard]] std::string where(const std::string& mask, const std::string& chosen, const std::string& other) const {
    return torch_ + "where(" + mask + ", " + chosen + ", " + other + ")";
  }

  const Obstacle& obstacle_;
  const SourceFile& file_;
  std::string torch_;
  std::vector<const Node*> around_;
  const Node* statement_ = nullptr;
  std::string mask_;
  std::string caveat_;
};

}  // namespace

MaskRewrite rewrite_mask(const Obstacle& obstacle, const Site& site) { return Rewriter(obstacle, site).run(); }

}  // namespace torchvet
