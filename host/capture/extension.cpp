#include "capture/extension.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/files.h"
#include "capture/resources.h"
#include "capture/stand_in.h"
#include "capture/workspace.h"
#include "lower/cache.h"
#include "lower/digest.h"
#include "lower/maths.h"
#include "ptx/names.h"

namespace kerneq::capture {
namespace {

/// For `kerneq_construct` in stand_in/extension.cc.
constexpr std::string_view kLateConstructors = R"(SECTIONS {
  .late_constructors : ALIGN(8) {
    kerneq_first_constructor = .;
    KEEP(kernels.o(.init_array))
    KEEP(main.o(.init_array))
    kerneq_constructors_end = .;
  }
} INSERT AFTER .data;
)";

/// The stand-in comes first, so that its globals are constructed before any other.
constexpr std::array kObjects{"stand-in.o", "kernels.o", "main.o"};
constexpr std::size_t kKernelsObject = 1;
constexpr const char* kPtxName = "cuda_sources (as PTX)";
using Objects = std::array<lower::Compiled, kObjects.size()>;

std::array<lower::Invocation, kObjects.size()> plan_objects(const ExtensionSources& sources) {
  const lower::Invocation usual = lower::plan({.source = "load_inline", .where = sources.where});
  const auto object = [&](const std::string& text, lower::Product product, std::vector<std::string> flags,
                          const std::vector<std::string>& more) {
    flags.insert(flags.end(), {"-c", "-w", "-Xcompiler=-fPIC,-fno-gnu-unique"});
    flags.insert(flags.end(), more.begin(), more.end());
    return lower::Invocation{.nvcc = usual.nvcc,
                             .folder = usual.nvcc.parent_path(),
                             .flags = std::move(flags),
                             .product = product,
                             .generated = text + "\n",
                             .framework = sources.framework};
  };
  // The PTX may be saved with a check file, so it is what a GPU would be given. Nothing is assembled.
  const std::string arch = "compute_" + sources.arch.substr(3);
  return {object(stand_in_source(Host::extension), lower::Product::program, {"-x", "c++", "-std=c++17"}, {}),
          object(sources.cuda, lower::Product::library,
                 {"-lineinfo", "-arch=" + arch, "-code=" + arch, fmt::format("-D{}", lower::kWithoutPrelude)},
                 sources.cuda_flags),
          object(sources.cpp, lower::Product::program, {"-x", "c++"}, sources.cpp_flags)};
}

/// Whether a demangled symbol is of CUDA, of one of its libraries, or of PyTorch's code for them.
bool is_of_cuda(const std::string& symbol) {
  constexpr std::array kPrefixes{"cuda",     "__cuda",   "cublas",   "cudnn", "cufft", "curand",
                                 "cusolver", "cusparse", "cutensor", "nccl",  "nvrtc"};
  const bool is_of_driver = symbol.size() > 2 && symbol.starts_with("cu") && absl::ascii_isupper(symbol[2]);
  return is_of_driver || absl::StrContains(symbol, "::cuda::") ||
         std::ranges::any_of(kPrefixes, [&](const char* prefix) { return symbol.starts_with(prefix); });
}

/// Defines each function of CUDA that the objects name and lack, so that a call of it never reaches the real one.
std::string source_of_missing(const Workspace& workspace, const Location& where) {
  const auto symbols = [&](const char* which) {
    std::vector<std::string> arguments{"-g", "-P", which};
    arguments.insert(arguments.end(), kObjects.begin(), kObjects.end());
    const std::string listing = workspace.ask("nm", std::move(arguments));
    std::set<std::string> names;
    for (const auto line : absl::StrSplit(listing, '\n')) names.emplace(line.substr(0, line.find(' ')));
    return names;
  };
  const std::set<std::string> defined = symbols("--defined-only");
  std::string source = "extern \"C\" int kerneq_lacks(const char* function);\n";
  for (std::size_t count = 0; const std::string& symbol : symbols("--undefined-only")) {
    if (defined.contains(symbol)) continue;
    const std::string name = ptx::function_name(symbol);
    if (!is_of_cuda(name)) continue;
    // A table of virtual functions, or the like, is read and not called.
    if (symbol.starts_with("_ZT"))
      throw Undecided(
          fmt::format("{}: the sources of load_inline use the {}, which is not modelled", where.str(), name));
    source += fmt::format("int missing{0}() asm(\"{1}\"); int missing{0}() {{ return kerneq_lacks(\"{2}\"); }}\n",
                          count++, absl::CEscape(symbol), absl::CEscape(name));
  }
  return source;
}

std::string link_objects(const Objects& objects, const ExtensionSources& sources, const Budget& budget) {
  const Workspace workspace(budget);
  (void)workspace.add("late.ld", kLateConstructors);
  std::vector<std::string> arguments{"-shared", "-Wl,-Bsymbolic", "-Wl,-T,late.ld", "-fPIC", "-o", "module.so"};
  for (std::size_t i = 0; i < objects.size(); ++i) {
    (void)workspace.add(kObjects.at(i), objects.at(i).binary);
    arguments.emplace_back(kObjects.at(i));
  }
  (void)workspace.add("missing.cpp", source_of_missing(workspace, sources.where));
  arguments.emplace_back("missing.cpp");
  arguments.insert(arguments.end(), sources.libraries.begin(), sources.libraries.end());
  arguments.emplace_back("-ldl");
  (void)workspace.ask("g++", std::move(arguments));
  return read_file(workspace.folder() / "module.so", lower::kMaxSourceBytes);
}

}  // namespace

Extension build_extension(const ExtensionSources& sources, const Options& options, const Budget& budget) {
  const auto invocations = plan_objects(sources);
  Objects objects;
  budget.parallel_for(objects.size(), [&](std::size_t i) {
    objects.at(i) = lower::compile_once(invocations.at(i), {}, {.where = sources.where}, options, budget);
  });

  std::string key(kLateConstructors);
  for (const lower::Compiled& object : objects) key += lower::digest(object.binary);
  for (const std::filesystem::path& library : sources.libraries) key += lower::identity(library);
  const std::string& text = objects[kKernelsObject].ptx;
  return {.ptx = text,
          .library = lower::remembered(options.cache, key, [&] { return link_objects(objects, sources, budget); }),
          .kernels = describe_kernels(ptx::parse(text, kPtxName, budget), {})};
}

std::string kernels_with_registers(const ExtensionSources& sources, const std::string& text, std::size_t position,
                                   const Options& options, const Budget& budget) {
  const lower::Ptx compiled{.text = text, .name = kPtxName, .invocation = plan_objects(sources)[kKernelsObject]};
  const ptx::Module module = ptx::parse(text, kPtxName, budget);
  const ptx::Function& entry = module.functions.at(position);
  return describe_kernels(module, {{&entry, assemble(compiled, entry, sources.arch, sources.where, options, budget)}});
}

}  // namespace kerneq::capture
