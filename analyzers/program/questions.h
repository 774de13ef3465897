#pragma once

#include <mutex>
#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// A check learns of other files only by such questions. So it would find the same again, as long as each has an
/// answer with the same path, role and text.
struct Question {
  enum class Kind : std::uint8_t { Import, Star };

  Kind kind = Kind::Import;
  Symbol name = Symbol::Empty;

  [[nodiscard]] std::uint64_t key() const {
    return static_cast<std::uint64_t>(name) * 2 + static_cast<std::uint64_t>(kind);
  }
};

/// Each question of one check, once, in the order of asking. Any thread may ask.
class Questions {
 public:
  struct Asked {
    const SourceFile* asker = nullptr;
    Question question;
    const SourceFile* answer = nullptr;
  };

  /// Calls `find` for the answer, unless it has been asked before.
  template <class Find>
  const SourceFile* ask(const SourceFile& asker, Question question, const Find& find) {
    const std::pair key(&asker, question.key());
    std::unique_lock lock(mutex_);
    if (const auto known = answers_.find(key); known != answers_.end()) return known->second;
    lock.unlock();
    const SourceFile* answer = find();
    lock.lock();
    if (answers_.try_emplace(key, answer).second) all_.push_back({&asker, question, answer});
    return answer;
  }
  [[nodiscard]] const std::vector<Asked>& all() const { return all_; }

 private:
  std::mutex mutex_;
  FlatMap<std::pair<const SourceFile*, std::uint64_t>, const SourceFile*> answers_;
  std::vector<Asked> all_;
};

}  // namespace torchvet
