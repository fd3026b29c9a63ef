#include "capture/capture.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/allocations.h"
#include "capture/signature.h"
#include "capture/transfers.h"
#include "ptx/names.h"
#include "spec/launches.h"

namespace kerneq::capture {
namespace {

/// Goes through a trace. Steps are made at its end, when the allocations have their types and lifetimes.
class Replay {
 public:
  Replay(std::span<const Call> calls, std::vector<Tensor>& tensors, const Budget& budget)
      : calls_(calls), tensors_(tensors), budget_(budget), allocations_(tensors) {}

  void take(const Request& request) {
    if (order_.take(request)) return;
    const std::vector<std::uint64_t>& numbers = request.numbers;
    switch (request.verb) {
      case Verb::allocate: return allocations_.allocate(request, std::nullopt);
      case Verb::allocate_on_stream: return allocations_.allocate(request, order_.enqueue(numbers[1]));
      case Verb::host_data:
        return void(allocations_.add("host data", request.text.size(), request.where, request.text));
      case Verb::variable: return add_variable(request);
      case Verb::free:
      case Verb::free_on_stream: return allocations_.free(request, order_);
      case Verb::launch: return add_launch(request);
      case Verb::set:
      case Verb::copy:
      case Verb::confirm: return add_transfer(request);
      case Verb::asked_about_device:
        return captured_.assumptions.push_back(
            fmt::format("the device that the host code asks about is an NVIDIA {}", request.text));
      case Verb::returned: return void(++call_);
      case Verb::refused: throw InputError(request.where, request.text);
      default:
        throw Undecided(fmt::format("{}: the host function {} {}", request.where.str(), calls_[call_].launch->function,
                                    request.text));
    }
  }

  Captured finish() {
    allocations_.finish();
    captured_.steps.resize(calls_.size());
    const auto lives = std::make_shared<const std::vector<Life>>(allocations_.lives());
    std::map<std::uint64_t, std::vector<std::uint32_t>> by_stream;
    for (std::uint32_t i = 0; i < queue_.size(); ++i) {
      budget_.poll();
      Queued& queued = queue_[i];
      const Request& request = *queued.request;
      Step step = request.verb == Verb::launch ? launch_step(queued) : transfer(request, tensors_, budget_);
      step.is_absent = [lives, work = queued.work](std::size_t tensor) {
        return tensor < lives->size() && (*lives)[tensor].may_be_absent(work);
      };
      step.queueing.stream = queued.work.stream;
      for (const auto& [stream, earlier] : by_stream) {
        const auto is_done = [&](std::uint32_t each) { return queue_[each].work.is_done_by(queued.work.clock); };
        if (const auto first = std::ranges::partition_point(earlier, is_done); first != earlier.end())
          step.queueing.unordered[stream] = i - *first;
      }
      by_stream[queued.work.stream].push_back(i);
      captured_.steps[queued.call].push_back(std::move(step));
    }
    return std::move(captured_);
  }

 private:
  struct Queued {
    const Request* request;
    Work work;
    std::size_t call;
    Launch launch;
  };

  [[nodiscard]] const ptx::Function& entry_of(const Request& launch) const {
    return calls_[launch.numbers[1]].library->module.functions.at(launch.numbers[2]);
  }

  [[nodiscard]] std::vector<std::string_view> parameters_of(const Request& launch) const {
    const ptx::Module& module = calls_[launch.numbers[1]].library->module;
    std::vector<std::string_view> parameters;
    std::string_view rest = launch.text;
    for (const ptx::Operand& parameter : entry_of(launch).parameters) {
      parameters.push_back(
          rest.substr(0, module.variables[static_cast<std::size_t>(parameter.variable)].variable.bytes));
      rest.remove_prefix(parameters.back().size());
    }
    return parameters;
  }

  void add_variable(const Request& request) {
    const Call& owner = calls_[request.numbers[1]];
    const std::string name = ptx::variable_name(request.text);
    std::string initial;
    for (const ptx::ModuleVariable& declared : owner.library->module.variables) {
      const ptx::Variable& variable = declared.variable;
      if (variable.symbol != request.text) continue;
      if (!variable.pointers.empty()) {
        throw Undecided(fmt::format("the addresses in the initialiser of {} are not modelled", name));
      }
      initial.assign(variable.initial.begin(), variable.initial.end());
    }
    captured_.variables[owner.module][request.text] =
        allocations_.add(name, request.numbers[0], request.where, initial);
  }

  [[nodiscard]] Launch checked_launch(const Request& request) const {
    const std::vector<std::uint64_t>& numbers = request.numbers;
    Launch launch = *calls_[numbers[1]].launch;
    launch.function.clear();
    launch.args.clear();
    launch.key_lines.clear();
    launch.where = request.where;
    launch.kernel = entry_of(request).symbol;
    std::copy_n(&numbers[3], 3, launch.grid.begin());
    std::copy_n(&numbers[6], 3, launch.block.begin());
    launch.shared = static_cast<std::uint32_t>(numbers[9]);
    Dim3 cluster{};
    std::copy_n(&numbers[10], 3, cluster.begin());
    if (cluster != Dim3{}) launch.cluster = cluster;
    spec::validate_launch(launch, {});
    return launch;
  }

  void add_launch(const Request& request) {
    queue_.push_back({&request, order_.enqueue(request.numbers[0]), call_, checked_launch(request)});
    const std::vector<std::string> types = parameter_types(entry_of(request).symbol);
    const std::vector<std::string_view> parameters = parameters_of(request);
    for (std::size_t i = 0; i < types.size() && types.size() == parameters.size(); ++i) {
      std::uint64_t address = 0;
      parameters[i].copy(reinterpret_cast<char*>(&address), sizeof address);
      if (const auto type = pointee(types[i])) allocations_.suggest_type(address, *type);
    }
  }

  void add_transfer(const Request& request) {
    queue_.push_back({&request, order_.enqueue(request.numbers[0]), call_});
    if (request.verb == Verb::set) return;
    const std::uint64_t target = request.numbers[3];
    const std::uint64_t source = request.numbers[5];
    if (const auto type = allocations_.type_at(source)) allocations_.suggest_type(target, *type);
    if (const auto type = allocations_.type_at(target)) allocations_.suggest_type(source, *type);
  }

  Step launch_step(Queued& queued) const {
    Step step{.launch = std::move(queued.launch), .module = calls_[queued.request->numbers[1]].module};
    for (const std::string_view bytes : parameters_of(*queued.request)) {
      step.launch.args.emplace_back(as_argument(bytes, tensors_));
    }
    return step;
  }

  std::span<const Call> calls_;
  std::vector<Tensor>& tensors_;
  const Budget& budget_;
  std::size_t call_ = 0;
  Order order_;
  Allocations allocations_;
  std::vector<Queued> queue_;
  Captured captured_;
};

}  // namespace

Captured capture(std::span<const Call> calls, std::vector<Tensor>& tensors, const Options& options,
                 const Budget& budget) {
  if (calls.empty()) return {};
  const std::vector<Request> requests = trace(calls, tensors, options, budget);
  Replay replay(calls, tensors, budget);
  for (const Request& request : requests) replay.take(request);
  return replay.finish();
}

}  // namespace kerneq::capture
