#include "check/launchable.h"

#include <fmt/core.h>

#include <algorithm>

#include "exec/plan.h"
#include "lower/ptxas.h"
#include "ptx/names.h"

namespace kerneq {
namespace {

/// Before PTX 8.1 there is no more.
constexpr std::uint64_t kPlainParameterBytes = 4096;

/// Where a variable ends if it is put after `end` bytes.
std::uint64_t placed_after(std::uint64_t end, const ptx::Variable& variable, std::uint64_t bytes) {
  return (end + variable.alignment - 1) / variable.alignment * variable.alignment + bytes;
}

struct Totals {
  std::uint64_t static_shared = 0;
  std::uint64_t most_padding = 0;  ///< that another order of the static arrays could add
  std::uint64_t shared = 0;
  std::uint64_t local = 0;
  std::uint64_t largest_local = 0;
  std::uint64_t parameters = 0;
  std::uint64_t constants = 0;
};

Totals totals_of(const Launch& launch, const ptx::Kernel& kernel, const ptx::Module& module) {
  Totals totals;
  for (const ptx::Variable& variable : kernel.variables) {
    if (variable.space == ptx::Space::shared && !variable.is_extern) {
      totals.static_shared = placed_after(totals.static_shared, variable, variable.bytes);
      totals.most_padding += variable.alignment - 1;
    }
    if (variable.space != ptx::Space::local) continue;
    totals.local += variable.bytes;
    totals.largest_local = std::max(totals.largest_local, variable.bytes);
  }
  totals.shared = totals.static_shared + launch.shared;
  for (const ptx::Variable& variable : kernel.variables) {
    if (variable.space == ptx::Space::shared && variable.is_extern)
      totals.shared = std::max(totals.shared, placed_after(totals.static_shared, variable, launch.shared));
  }
  for (const ptx::VariableId id : kernel.parameters) {
    const ptx::Variable& parameter = kernel.variables[static_cast<std::size_t>(id)];
    totals.parameters = placed_after(totals.parameters, parameter, parameter.bytes);
  }
  for (const ptx::ModuleVariable& declared : module.variables) {
    if (const ptx::Variable& variable = declared.variable; variable.space == ptx::Space::constant)
      totals.constants = placed_after(totals.constants, variable, variable.bytes);
  }
  return totals;
}

/// A kernel that is told its block is given few enough registers, unless it cannot do with so few or is told otherwise.
bool may_lack_registers(const ptx::Kernel& kernel, const lower::Ptx& ptx, int threads) {
  const bool is_limited = ptx.text.find(".maxnreg") != std::string::npos;
  const bool needs_many =
      std::ranges::any_of(kernel.code, [](const auto& each) { return each.opcode == ptx::Opcode::wgmma; });
  const Dim3 largest = kernel.required_block.value_or(kernel.max_block.value_or(Dim3{}));
  const auto is_large = [](std::uint64_t count) {
    return count > static_cast<std::uint64_t>(threads_with_registers(kMostThreadRegisters));
  };
  if (needs_many && (is_limited || is_large(exec::volume(largest)))) return true;
  return is_large(threads) && (is_limited || exec::volume(largest) == 0);
}

}  // namespace

Resources::Resources(const Launch& launch, const ptx::Kernel& kernel, const ptx::Module& module,
                     std::shared_ptr<const lower::Ptx> ptx)
    : ptx_(std::move(ptx)),
      symbol_(ptx::find_entry(module, launch.kernel, launch.where_is("kernel")).symbol),
      name_(kernel.name),
      arch_(launch.arch),
      where_(launch.where_is("kernel")),
      threads_(static_cast<int>(exec::volume(launch.block))) {
  const lower::Target target = lower::target_of(*ptx_, arch_);
  device_ = profile_of(target.capability, launch.device);
  capability_ = device_ != nullptr ? device_->capability : target.capability;
  const bool is_model = ptx_->text.starts_with(lower::kModelMark);
  if (!launch.device.empty() && !is_model && !device_->runs(target.capability, target.suffix)) {
    throw InputError(launch.where_is("device"), fmt::format("{} is compiled for sm_{}{}, which an NVIDIA {} cannot run",
                                                            name_, target.capability, target.suffix, device_->name));
  }
  // A PTX file can run on any later architecture, unless it or the check file says which.
  const bool is_fixed =
      ptx_->invocation || !target.suffix.empty() || launch.key_lines.contains("arch") || !launch.device.empty();
  const int most_shared = is_fixed ? most_shared_bytes(capability_) : kMostSharedBytes;

  const Totals totals = totals_of(launch, kernel, module);
  const std::uint64_t most_static = target.suffix.empty() ? kPlainSharedBytes : most_shared;
  check_size("static shared memory", totals.static_shared, most_static);
  check_size("static and dynamic shared memory", totals.shared, most_shared);
  check_size("parameters", totals.parameters, kMostParameterBytes);
  check_size("constant memory in its module", totals.constants, kMostConstantBytes);
  // The driver sets local memory aside for as many threads as the device can hold.
  std::uint64_t most_local = kMostLocalBytes;
  if (const DeviceProfile* profile = device())
    most_local = std::min(most_local, profile->memory_bytes() / profile->processors / profile->threads_per_processor);
  check_size("local memory for each thread", totals.largest_local, most_local);
  if (totals.local > most_local) {
    throw Undecided(fmt::format("{}: {} has {} bytes of local arrays, and a thread may have only {} at once",
                                where_.str(), name_, totals.local, most_local));
  }
  shared_bytes_ = static_cast<int>(totals.shared);
  cooperative_ctas_ = launch.cooperative ? exec::volume(launch.grid) : 0;
  must_assemble_ = may_lack_registers(kernel, *ptx_, threads_) || totals.parameters > kPlainParameterBytes ||
                   totals.static_shared + totals.most_padding > most_static;
}

void Resources::check_size(std::string_view what, std::uint64_t bytes, std::uint64_t limit) const {
  if (bytes <= limit) return;
  throw InputError(where_, fmt::format("the launch is impossible: {} has {} bytes of {}, and sm_{} allows {}", name_,
                                       bytes, what, capability_, limit));
}

void Resources::check_residency(const Options& options, const Budget& budget) const {
  if (cooperative_ctas_ <= 1) return;
  const std::uint64_t resident = resident_ctas(cooperative_ctas_, options, budget);
  if (resident >= cooperative_ctas_) return;
  const std::string need =
      fmt::format("a cooperative launch of {} needs its {} CTAs on the device at once", name_, cooperative_ctas_);
  const DeviceProfile* profile = device();
  if (profile == nullptr || !lower::ask_ptxas(*ptx_, symbol_, arch_, lower::Depth::assemble, options, budget))
    throw Undecided(fmt::format("{}: {}, and how many it holds is not known", where_.str(), need));
  throw InputError(
      where_, fmt::format("the launch is impossible: {}, and an NVIDIA {} holds {}", need, profile->name, resident));
}

bool Resources::passes_ptxas(const Options& options, const Budget& budget) const {
  check_residency(options, budget);
  if (ptx_->text.starts_with(lower::kModelMark)) return true;
  const lower::Depth depth = must_assemble_ ? lower::Depth::assemble : lower::Depth::parse;
  const std::optional<lower::Assembly> assembly = lower::ask_ptxas(*ptx_, symbol_, arch_, depth, options, budget);
  if (!assembly) return false;
  if (!assembly->refusal.empty())
    throw InputError(where_, fmt::format("ptxas refuses {}: {}", name_, assembly->refusal));
  if (const int most = threads_with_registers(assembly->registers); threads_ > most) {
    throw InputError(where_, fmt::format("the launch is impossible: ptxas gives {} {} registers, so a block may have "
                                         "{} threads and not {}; use fewer, or give the kernel __launch_bounds__({})",
                                         name_, assembly->registers, most, threads_, threads_));
  }
  return true;
}

std::uint64_t Resources::resident_ctas(std::uint64_t wanted, const Options& options, const Budget& budget) const {
  const DeviceProfile* profile = device();
  if (profile == nullptr) return 1;
  // An SM holds one CTA of any launch that is possible.
  const auto with = [&](int registers) -> std::uint64_t {
    return profile->processors * std::max(profile->occupancy(threads_, registers, shared_bytes_), 1);
  };
  if (with(kMostThreadRegisters) >= wanted) return with(kMostThreadRegisters);
  const auto assembly = lower::ask_ptxas(*ptx_, symbol_, arch_, lower::Depth::assemble, options, budget);
  return with(assembly && assembly->registers > 0 ? assembly->registers : kMostThreadRegisters);
}

}  // namespace kerneq
