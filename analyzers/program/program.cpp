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

Program::Program(const Files& files, const std::vector<std::string>& checked_paths) : files_(files) {
  for (const std::string& path : checked_paths) slots_[path].checked = true;
}

const SourceFile& Program::file(const std::string& path) {
  std::unique_lock lock(mutex_);
  Slot& slot = slots_[path];
  lock.unlock();
  std::call_once(slot.loaded, [&] {
    slot.file = files_.load(path, slot.checked ? SourceFile::Role::Checked : SourceFile::Role::Dependency);
  });
  return *slot.file;
}

template <class Compute>
const SourceFile* Program::remembered(Query query, const SourceFile& file, Symbol name, const Compute& compute) {
  const std::uint64_t key = static_cast<std::uint64_t>(name) * 2 + static_cast<std::uint64_t>(query);
  std::unique_lock lock(mutex_);
  auto& answers = answers_[&file];
  if (const auto found = answers.find(key); found != answers.end()) return found->second;
  lock.unlock();
  const SourceFile* answer = compute();
  lock.lock();
  return answers[key] = answer;
}

const SourceFile* Program::module_at(const std::string& stem, bool allow_namespace) {
  const std::string package = stem + "/__init__.py";
  if (files_.is_file(package)) return &file(package);
  if (files_.is_file(stem + ".py")) return &file(stem + ".py");
  return allow_namespace && files_.is_folder(stem) ? &file(package) : nullptr;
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
  const std::vector<std::string> roots = files_.import_roots(folder);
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
  std::vector<std::string> roots = files_.import_roots(folder);
  roots.insert(roots.begin(), folder);
  for (const std::string& root : roots) {
    for (const char* within : {"", "include"}) {
      const std::string path = (std::filesystem::path(root) / within / name).lexically_normal();
      if (files_.is_file(path)) return &file(path);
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
  if (importer.role == SourceFile::Role::Model) return nullptr;
  return remembered(Query::Import, importer, dotted, [&] {
    return importer.language == Language::Cpp ? find_header(importer, spelling(dotted))
                                              : find_import(importer, spelling(dotted));
  });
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
    const SourceFile* source = import(importer, (*star)->name());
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
  return remembered(Query::Star, importer, name, [&] {
    std::unordered_set<const SourceFile*> seen{&importer};
    return find_star(importer, name, seen);
  });
}

}  // namespace torchvet
