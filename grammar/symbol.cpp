#include "grammar/symbol.h"

#include <deque>
#include <mutex>
#include <string>

#include "grammar/flat_map.h"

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

/// It holds a copy of the text, so that a hit touches one cache line.
struct Recent {
  Symbol symbol = Symbol::Empty;
  std::uint8_t size = 0;
  std::array<char, 59> text{};
};

}  // namespace

Symbol intern(std::string_view text) {
  static Interner& interner = *new Interner;  // Never destroyed, which would only delay the exit.
  // Most names recur, so a small cache for each thread avoids the lock.
  thread_local std::array<Recent, 1U << 13U> recent{};
  if (text.size() > sizeof(Recent::text)) return interner.add(text);
  Recent& slot = recent[std::hash<std::string_view>{}(text) % recent.size()];
  if (std::string_view(slot.text.data(), slot.size) != text) {
    slot = {interner.add(text), static_cast<std::uint8_t>(text.size())};
    std::ranges::copy(text, slot.text.begin());
  }
  return slot.symbol;
}

Symbol joined(Symbol parent, Symbol name) {
  thread_local FlatMap<std::uint64_t, Symbol> known;
  const auto [entry, fresh] =
      known.try_emplace(static_cast<std::uint64_t>(parent) << 32U | static_cast<std::uint64_t>(name));
  if (fresh) entry.value() = intern(std::string(spelling(parent)).append(".").append(spelling(name)));
  return entry->second;
}

}  // namespace torchvet
