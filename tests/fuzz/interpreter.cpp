// Checks any bytes, with rules and fixes. Those that begin with `#include` are C++.
#include "tests/fuzz/fuzz.h"
#include "tests/tools/memory_files.h"

namespace torchvet::testing {

void try_input(const std::string& bytes) {
  const MemoryCheck check(Sources{{bytes.starts_with("#include") ? "model.cpp" : "model.py", bytes}});

  for (const Finding& finding : check.findings) {
    const std::size_t size = finding.place.file->text.size();
    require(finding.place.range.begin <= finding.place.range.end && finding.place.range.end <= size);
    std::uint32_t reached = 0;
    for (const Edit& edit : finding.fix ? finding.fix->edits : std::vector<Edit>{}) {
      require(reached <= edit.range.begin && edit.range.begin <= edit.range.end && edit.range.end <= size);
      reached = edit.range.end;
    }
  }
  trim_parser_cache();
}

}  // namespace torchvet::testing
