#pragma once

#include <mutex>
#include <set>
#include <tuple>
#include <vector>

#include "analyzers/program/source_file.h"

namespace torchvet {

/// A check learns of other files only by such questions. So it would find the same again, as long as each has an
/// answer with the same path, role and text.
struct Question {
  enum class Kind : std::uint8_t { Import, Star };

  Kind kind = Kind::Import;
  const SourceFile* asker = nullptr;
  Symbol name = Symbol::Empty;
  const SourceFile* answer = nullptr;
};

/// Each question of one check, once, in the order of asking. Any thread may add.
class Questions {
 public:
  void add(const Question& question) {
    const std::scoped_lock lock(mutex_);
    if (asked_.emplace(question.kind, question.asker, question.name).second) all_.push_back(question);
  }
  [[nodiscard]] const std::vector<Question>& all() const { return all_; }

 private:
  std::mutex mutex_;
  std::set<std::tuple<Question::Kind, const SourceFile*, Symbol>> asked_;
  std::vector<Question> all_;
};

}  // namespace torchvet
