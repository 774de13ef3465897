#include "grammar/symbol.h"

#include <deque>
#include <mutex>
#include <string>

#include "grammar/flat_map.h"
#include "grammar/text.h"

namespace torchvet {
namespace {

class Interner {
 public:
  Interner() { add(""); }

  Symbol add(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = symbols_.find(text); found != symbols_.end()) return found->second;
    const auto number = static_cast<std::uint32_t>(texts_.size());
    const std::string_view kept = texts_.emplace_back(text);
    SpellingPage*& page = spelling_pages.at(number / kSpellingsInPage);
    if (page == nullptr) page = &pages_.emplace_back();
    (*page)[number % kSpellingsInPage] = kept;
    return symbols_[kept] = Symbol{number};
  }

 private:
  std::mutex mutex_;
  std::deque<std::string> texts_;
  std::deque<SpellingPage> pages_;
  FlatMap<std::string_view, Symbol> symbols_;
};

}  // namespace

Symbol intern(std::string_view text) {
  static Interner& interner = *new Interner;  // Never destroyed, which would only delay the exit.
  // Most names recur, so a small cache for each thread avoids the lock.
  thread_local std::array<Symbol, 1U << 16U> recent{};
  Symbol& slot = recent[std::hash<std::string_view>{}(text) % recent.size()];
  if (spelling(slot) != text) slot = interner.add(text);
  return slot;
}

bool has_word(Symbol name, std::string_view words) {
  const std::string lowered = lower_case(spelling(name));
  return std::ranges::any_of(split(lowered, '_'), [&](std::string_view word) { return is_one_of(word, words); });
}

}  // namespace torchvet
