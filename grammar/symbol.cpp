#include "grammar/symbol.h"

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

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
    auto& page = pages_.at(number / kPageSize);
    if (!page) page = std::make_unique<Page>();
    (*page)[number % kPageSize] = kept;
    return symbols_[kept] = Symbol{number};
  }

  // Pages never move, so reading needs no lock.
  [[nodiscard]] std::string_view text(Symbol symbol) const {
    const auto number = static_cast<std::uint32_t>(symbol);
    return (*pages_[number / kPageSize])[number % kPageSize];
  }

 private:
  static constexpr std::size_t kPageSize = 1U << 13U;
  using Page = std::array<std::string_view, kPageSize>;

  std::mutex mutex_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  std::array<std::unique_ptr<Page>, kPageSize> pages_;
};

Interner& interner() {
  static Interner instance;
  return instance;
}

}  // namespace

Symbol intern(std::string_view text) {
  // Most names recur, so a small cache for each thread avoids the lock.
  thread_local std::array<Symbol, 1U << 16U> recent{};
  Symbol& slot = recent[std::hash<std::string_view>{}(text) % recent.size()];
  if (spelling(slot) != text) slot = interner().add(text);
  return slot;
}

std::string_view spelling(Symbol symbol) { return interner().text(symbol); }

bool has_word(Symbol name, std::string_view words) {
  const std::string lowered = lower_case(spelling(name));
  return std::ranges::any_of(split(lowered, '_'), [&](std::string_view word) { return is_one_of(word, words); });
}

}  // namespace torchvet
