#include "analyzers/semantic/usage.h"

#include "analyzers/limits.h"

namespace torchvet {
namespace {

using Target = References::Target;

class CallerSearch {
 public:
  CallerSearch(References& references, Target function, const std::function<bool(const Member&)>& is_test)
      : references_(references), is_test_(is_test), counts_tests_(is_test(*function.member)), ways_{{function}} {}

  Answer<LazyFile> run() && {
    bool is_trained = false;
    for (std::size_t next = 0; next < ways_.size() && !(is_trained && without_grad_.file != nullptr); ++next) {
      is_trained |= ways_[next].at.definition().trains || next == Limits::kSearchedCallers;
      if (next == Limits::kSearchedCallers) break;
      if (!ways_[next].at.definition().trains) follow(ways_[next]);
    }
    if ((is_trained || is_open_) && without_grad_.file != nullptr) return {.usage = Usage::Mixed};
    if (is_trained) return {};
    if (is_open_) return tested_;
    return inference_.file != nullptr ? inference_ : without_grad_;
  }

 private:
  /// What a chain of calls can show.
  enum class Weight : std::uint8_t {
    Full,
    Uncertain,   ///< That grad mode may be on, but not that it is off. It is in a test, or may mean another function.
    ByNameOnly,  ///< Only that the function is trained.
  };

  /// A chain of calls, as far as it has been followed.
  struct Way {
    Target at;
    Target named;  ///< The innermost function on it that is named for inference, if there is one.
    Weight weight = Weight::Full;
  };

  static void note(Answer<LazyFile>& first, const Member& member, std::uint32_t offset, Usage usage) {
    if (first.file == nullptr) first = {member.file, offset, usage};
  }

  std::vector<References::Reference> callers_of(Target target) {
    const Defined& definition = target.definition();
    if (definition.kind == Defined::Kind::Script) return {};
    if (definition.kind == Defined::Kind::Constructor) target = target.at(definition.parent);
    std::vector<References::Reference> callers = references_.to(target);
    std::erase_if(callers, [&](const References::Reference& caller) { return caller.user().key() == target.key(); });
    // A module that is handed on may give any of its functions.
    if (definition.parent == 0) std::ranges::copy(references_.to(target.at(0)), std::back_inserter(callers));
    return callers;
  }

  void add(const Way& way) {
    const std::uint32_t state =
        way.at.index * 8 + static_cast<std::uint32_t>(way.weight) * 2 + (way.named.member != nullptr ? 1 : 0);
    if (seen_.insert({way.at.member, state}).second) ways_.push_back(way);
  }

  void follow(Way way) {
    const Defined& definition = way.at.definition();
    if (definition.without_grad) {
      if (way.weight == Weight::Full) note(without_grad_, *way.at.member, definition.offset, Usage::WithoutGrad);
      return;
    }
    if (definition.is_for_inference && way.named.member == nullptr && way.weight == Weight::Full) way.named = way.at;
    // A call of a method of that name is hardly of this one, if nothing uses its class.
    const bool is_unused =
        definition.kind == Defined::Kind::Method &&
        std::ranges::all_of(references_.to(way.at.at(definition.parent)),
                            [&](const auto& reference) { return reference.member == way.at.member; });
    bool has_caller = false;
    for (const auto& caller : callers_of(way.at)) {
      const auto [member, use] = caller;
      const bool is_test = !counts_tests_ && is_test_(*member);
      Weight weight = std::max(way.weight, is_test ? Weight::Uncertain : Weight::Full);
      if (is_unused && member != way.at.member) weight = Weight::ByNameOnly;
      has_caller |= weight == way.weight;
      if (use->without_grad && weight == Weight::Full) note(without_grad_, *member, use->offset, Usage::WithoutGrad);
      if (use->without_grad && is_test) note(tested_, *member, use->offset, Usage::Tested);
      if (!use->without_grad) add({caller.user(), way.named, weight});
    }
    for (const auto& caller : references_.perhaps_to(way.at)) {
      if (!caller.use->without_grad) add({caller.user(), way.named, std::max(way.weight, Weight::Uncertain)});
    }
    if (has_caller || way.weight == Weight::ByNameOnly) return;
    if (way.named.member == nullptr) is_open_ = true;
    else if (way.weight == Weight::Full)
      note(inference_, *way.named.member, way.named.definition().offset, Usage::Inference);
  }

  References& references_;
  const std::function<bool(const Member&)>& is_test_;
  bool counts_tests_;
  std::vector<Way> ways_;
  FlatSet<std::pair<const Member*, std::uint32_t>> seen_;
  bool is_open_ = false;  ///< Some way ends in code that anyone might call, with grad mode on.
  Answer<LazyFile> without_grad_;
  Answer<LazyFile> inference_;
  Answer<LazyFile> tested_;
};

}  // namespace

Answer<LazyFile> usage_of(References& references, Target function, const std::function<bool(const Member&)>& is_test) {
  return CallerSearch(references, function, is_test).run();
}

}  // namespace torchvet
