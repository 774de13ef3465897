// Each search of the text here only spares a parse, so it must never rule out what the parse would show.
#include "analyzers/program/files.h"

namespace torchvet {
namespace {

bool may_import_star(const SourceFile& file) {
  if (file.language == Language::Cpp) return mentions(file.text, {"include"});
  const std::string_view text = file.text;
  for (auto star = text.find('*', 1); star != std::string_view::npos; star = text.find('*', star + 1)) {
    if (text.substr(0, text.find_last_not_of(" \t\f\\\r\n", star - 1) + 1).ends_with("import")) return true;
  }
  return false;
}

bool may_bind(const SourceFile& file, Symbol name) {
  // A qualified name need not be spelled out.
  if (file.language == Language::Cpp) return mentions(file.text, {spelling(name), "include"});
  return file.is_parsed() || file.role == SourceFile::Role::Project || mentions(file.text, {spelling(name)});
}

}  // namespace

const SourceFile& LazyFile::read() {
  std::call_once(read_, [this] { file_ = files_.load(path, role); });
  return *file_;
}

const Summary* LazyFile::summary() {
  std::call_once(summarised_, [this] { summary_ = files_.summary(path); });
  return summary_.get();
}

const Summary::Exports* LazyFile::exports() {
  const Summary* known = summary();
  return known != nullptr && known->exports ? &*known->exports : nullptr;
}

std::size_t LazyFile::digest() { return summary() != nullptr ? summary()->digest : read().digest(); }

bool LazyFile::binds(Symbol name) {
  if (const Summary::Exports* known = exports()) return known->names.has(spelling(name));
  return may_bind(read(), name) && read().outline().globals().find(name) != nullptr;
}

const std::vector<Symbol>& LazyFile::star_imports() {
  std::call_once(listed_, [this] {
    if (const Summary::Exports* known = exports()) {
      for (const std::string& dotted : known->stars) stars_.push_back(intern(dotted));
    } else if (may_import_star(read())) {
      for (const Node* star : read().outline().globals().star_imports) stars_.push_back(star->name());
    }
  });
  return stars_;
}

}  // namespace torchvet
