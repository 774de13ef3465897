#include "analyzers/program/program.h"

#include <algorithm>
#include <filesystem>

#include "analyzers/embedded.h"
#include "analyzers/limits.h"

namespace torchvet {
namespace {

/// Packages that are modelled, or that hold nothing for autograd. A module of the same name nearby is not them.
constexpr std::string_view kNeverRead =
    "torch einops accelerate lightning pytorch_lightning triton numpy scipy pandas sklearn matplotlib PIL cv2 tqdm "
    "yaml "
    "jax tensorflow huggingface_hub packaging typing_extensions __future__ abc argparse ast asyncio code collections "
    "contextlib copy csv dataclasses datetime enum functools gc glob importlib inspect io itertools json logging math "
    "multiprocessing numbers operator os pathlib pickle queue random re shutil signal string subprocess sys tempfile "
    "threading time tokenize types typing unittest warnings weakref";

}  // namespace

std::string parent_folder(const std::string& path) { return path.substr(0, path.rfind('/')); }

const SourceFile& model_file(std::string_view name) {
  static const auto models = [] {
    std::map<std::string_view, SourceFile> all;
    for (const EmbeddedFile& file : embedded_models()) {
      all.try_emplace(file.name, std::string(file.name), Decoded{std::string(file.text), std::nullopt},
                      SourceFile::Role::Model);
    }
    return all;
  }();
  return models.at(name);
}

Program::Program(const Files& files, const std::vector<std::string>& checked_paths)
    : state_(std::make_shared<State>(files)) {
  for (const std::string& path : checked_paths) state_->slots[path].checked = true;
}

const SourceFile& Program::file(const std::string& path) {
  std::unique_lock lock(state_->mutex);
  Slot& slot = state_->slots[path];
  lock.unlock();
  std::call_once(slot.loaded, [&] {
    slot.file = state_->files.load(path, slot.checked ? SourceFile::Role::Checked : SourceFile::Role::Dependency);
  });
  return *slot.file;
}

const SourceFile* Program::remembered(Question::Kind kind, const SourceFile& file, Symbol name) {
  const std::uint64_t key = static_cast<std::uint64_t>(name) * 2 + static_cast<std::uint64_t>(kind);
  std::unique_lock lock(state_->mutex);
  auto& answers = state_->answers[&file];
  if (const auto found = answers.find(key); found != answers.end()) return found->second;
  lock.unlock();
  const SourceFile* answer = nullptr;
  if (kind == Question::Kind::Star) {
    std::unordered_set<const SourceFile*> seen{&file};
    answer = find_star(file, name, seen);
  } else {
    answer = file.language == Language::Cpp ? find_header(file, spelling(name)) : find_import(file, spelling(name));
  }
  lock.lock();
  return answers[key] = answer;
}

const SourceFile* Program::noted(Question::Kind kind, const SourceFile& file, Symbol name) {
  if (file.role == SourceFile::Role::Model) return nullptr;
  const SourceFile* answer = remembered(kind, file, name);
  if (questions_ != nullptr) questions_->add({kind, &file, name, answer});
  return answer;
}

const SourceFile* Program::module_at(const std::string& stem, bool allow_namespace) {
  const std::string package = stem + "/__init__.py";
  if (state_->files.is_file(package)) return &file(package);
  if (state_->files.is_file(stem + ".py")) return &file(stem + ".py");
  return allow_namespace && state_->files.is_folder(stem) ? &file(package) : nullptr;
}

const SourceFile* Program::find_import(const SourceFile& importer, std::string_view dotted) {
  std::string folder = parent_folder(importer.path);
  const std::size_t dots = std::min(dotted.size(), dotted.find_first_not_of('.'));
  std::string relative;
  for (const std::string_view part : split(dotted, '.')) relative.append("/").append(part);
  if (dots > 0) {
    for (std::size_t up = 1; up < dots; ++up) folder = parent_folder(folder);
    return relative.empty() ? &file(folder + "/__init__.py") : module_at(folder + relative, true);
  }
  if (is_one_of(dotted.substr(0, dotted.find('.')), kNeverRead)) return nullptr;
  const std::vector<std::string> roots = state_->files.import_roots(folder);
  for (const bool allow_namespace : {false, true}) {
    for (const std::string& root : roots) {
      const SourceFile* found = module_at(root + relative, allow_namespace);
      if (found != nullptr && found != &importer) return found;
    }
  }
  return nullptr;
}

const SourceFile* Program::find_header(const SourceFile& includer, std::string_view name) {
  if (is_one_of(cut(name, '/').first, "torch ATen c10") || language_of(name) != Language::Cpp) return nullptr;
  const std::string folder = parent_folder(includer.path);
  std::vector<std::string> roots = state_->files.import_roots(folder);
  roots.insert(roots.begin(), folder);
  for (const std::string& root : roots) {
    for (const char* within : {"", "include"}) {
      const std::string path = (std::filesystem::path(root) / within / name).lexically_normal();
      if (state_->files.is_file(path)) return &file(path);
    }
  }
  return nullptr;
}

bool Program::may_capture(const SourceFile& file) {
  std::vector<const SourceFile*> reached{&file};
  for (std::size_t next = 0; next < reached.size() && next < Limits::kHeaders; ++next) {
    if (mentions(reached[next]->text, {"capture_begin"})) return true;
    for (const std::string_view name : included_headers(reached[next]->text)) {
      const SourceFile* header = import(*reached[next], intern(name));
      if (header != nullptr && std::ranges::count(reached, header) == 0) reached.push_back(header);
    }
  }
  return mentions(file.text, {"torchvet: capturable", "torchvet:capturable"});
}

const SourceFile* Program::import(const SourceFile& importer, Symbol dotted) {
  return noted(Question::Kind::Import, importer, dotted);
}

const SourceFile* Program::submodule(const SourceFile& package, Symbol name) {
  if (!package.path.ends_with("/__init__.py")) return nullptr;
  return import(package, intern("." + std::string(spelling(name))));
}

const SourceFile* Program::find_star(const SourceFile& importer, Symbol name,
                                     std::unordered_set<const SourceFile*>& seen) {
  const Outline& outline = importer.outline();
  const auto& stars = outline.globals().star_imports;
  for (auto star = stars.rbegin(); star != stars.rend(); ++star) {
    const SourceFile* source = remembered(Question::Kind::Import, importer, (*star)->name());
    // Searching the text first spares parsing every module of a large package.
    if (source == nullptr || !seen.insert(source).second ||
        !mentions(source->text, {spelling(name), importer.language == Language::Cpp ? "#include" : "import *"}))
      continue;
    if (source->outline().globals().find(name) != nullptr) return source;
    if (const SourceFile* deeper = find_star(*source, name, seen)) return deeper;
  }
  return nullptr;
}

const SourceFile* Program::star_source(const SourceFile& importer, Symbol name) {
  // Most names are asked of files that have no such import.
  if (importer.outline().globals().star_imports.empty()) return nullptr;
  return noted(Question::Kind::Star, importer, name);
}

}  // namespace torchvet
