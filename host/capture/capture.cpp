#include "capture/capture.h"

#include <fmt/core.h>

#include <algorithm>

#include "capture/allocations.h"
#include "capture/guesses.h"
#include "capture/product_kernel.h"
#include "capture/signature.h"
#include "capture/transfers.h"
#include "ptx/names.h"
#include "spec/launches.h"

namespace kerneq::capture {
namespace {

/// Goes through a trace. Steps are made at its end, when the allocations have their types and lifetimes.
class Replay {
 public:
  Replay(std::span<const Call> calls, std::vector<Tensor>& tensors, bool is_whole_program, const Budget& budget)
      : calls_(calls), tensors_(tensors), is_whole_program_(is_whole_program), budget_(budget), allocations_(tensors) {}

  void take(const Request& request) {
    if (order_.take(request)) return;
    const std::vector<std::uint64_t>& numbers = request.numbers;
    switch (request.verb) {
      case Verb::allocate: return allocations_.allocate(request, std::nullopt);
      case Verb::allocate_on_stream: return allocations_.allocate(request, order_.enqueue(numbers[1]));
      case Verb::host_data:
        return void(allocations_.add("host data", request.text.size(), request.where, request.text));
      case Verb::upload: return add_upload(request);
      case Verb::download:
        return void(captured_.downloads[allocations_.add("results", numbers[0], request.where)] = {numbers[1] != 0,
                                                                                                   request.frames});
      case Verb::ended: return end(request);
      case Verb::variable: return add_variable(request);
      case Verb::free:
      case Verb::free_on_stream: return allocations_.free(request, order_);
      case Verb::launch: return add_launch(request);
      case Verb::set:
      case Verb::copy:
      case Verb::confirm: return add_transfer(request);
      case Verb::product: return add_product(request);
      case Verb::assumed: return captured_.assumptions.push_back(request.text);
      case Verb::asked_about_device:
        return captured_.assumptions.push_back(
            fmt::format("the device that the host code asks about is an NVIDIA {}", request.text));
      case Verb::returned: return void(++call_);
      case Verb::refused: throw InputError(request.where, request.text);
      default:
        if (is_whole_program_) return cut_short(request);
        throw Undecided(fmt::format("{}: the host function {} {}", request.where.str(), calls_[call_].launch->function,
                                    request.text));
    }
  }

  Captured finish() {
    for (const auto& [tensor, upload] : captured_.uploads) allocations_.may_guess_type(tensor, *upload.bytes);
    allocations_.finish();
    captured_.steps.resize(calls_.size());
    const auto lives = std::make_shared<const std::vector<Life>>(allocations_.lives());
    std::map<std::uint64_t, std::vector<std::uint32_t>> by_stream;
    for (std::uint32_t i = 0; i < queue_.size(); ++i) {
      budget_.poll();
      Queued& queued = queue_[i];
      const Request& request = *queued.request;
      Step step = request.verb == Verb::launch ? launch_step(queued) : own_step(request);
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

  /// A timing loop asks for the same again and again.
  const Step& own_step(const Request& request) {
    const auto [known, is_new] = own_steps_.try_emplace(serialized(request));
    if (is_new) known->second = transfer(request, tensors_, budget_);
    return known->second;
  }

  void add_upload(const Request& request) {
    const std::vector<std::uint64_t>& numbers = request.numbers;
    auto& bytes = uploaded_[{numbers[0], numbers[1]}];
    if (!bytes) bytes = std::make_shared<const std::string>(request.text);
    captured_.uploads[allocations_.add("host data", numbers[0], request.where)] = {numbers[1], numbers[2] != 0, bytes};
  }

  void cut_short(const Request& request) {
    captured_.cut_short = fmt::format("{}: the program {}", request.where.str(), request.text);
    captured_.may_go_further = !captured_.downloads.empty();
  }

  void end(const Request& request) {
    const std::uint64_t status = request.numbers[0];
    const bool has_ended_well = status == 0 && request.numbers[1] == 0;
    captured_.may_go_further = !captured_.downloads.empty() && (!has_ended_well || request.numbers[2] != 0);
    if (has_ended_well) return;
    const std::string ending = fmt::format("{}: the program ended with status {}", request.where.str(), status);
    captured_.cut_short = captured_.may_go_further
                              ? ending + " on results that kerneq made up for it, and may have more to launch"
                              : ending + request.text;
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
    launch.cooperative = numbers[13] != 0;
    launch.programmatic = numbers[14] != 0;
    std::copy_n(&numbers[3], 3, launch.grid.begin());
    std::copy_n(&numbers[6], 3, launch.block.begin());
    launch.shared = static_cast<std::uint32_t>(numbers[9]);
    Dim3 cluster{};
    std::copy_n(&numbers[10], 3, cluster.begin());
    if (cluster != Dim3{}) launch.cluster = cluster;
    spec::validate_launch(launch, {});
    return launch;
  }

  /// Whether the work before the latest in its stream is a kernel that nothing else has waited for.
  [[nodiscard]] bool may_start_early() const {
    const Work& own = queue_.back().work;
    const auto previous = std::find_if(queue_.rbegin() + 1, queue_.rend(),
                                       [&](const Queued& each) { return each.work.stream == own.stream; });
    if (previous == queue_.rend()) return true;
    const auto lies_between = [&](const Queued& each) {
      return previous->work.is_done_by(each.work.clock) && each.work.is_done_by(own.clock);
    };
    const Verb verb = previous->request->verb;
    return verb != Verb::set && verb != Verb::copy && verb != Verb::confirm &&
           !previous->work.is_done_by(order_.host()) && std::none_of(queue_.rbegin() + 1, previous, lies_between);
  }

  void add_launch(const Request& request) {
    queue_.push_back({&request, order_.enqueue(request.numbers[0]), call_, checked_launch(request)});
    if (bool& programmatic = queue_.back().launch.programmatic; programmatic) programmatic = may_start_early();
    if (!typed_.emplace(&entry_of(request), request.text).second) return;
    const std::vector<std::string> types = parameter_types(entry_of(request).symbol);
    const std::vector<std::string_view> parameters = parameters_of(request);
    for (const std::string_view bytes : parameters) {
      for (const auto& [address, type] : mapped_types(bytes)) allocations_.suggest_type(address, type);
    }
    for (std::size_t i = 0; i < types.size() && types.size() == parameters.size(); ++i) {
      if (const auto type = pointee(types[i])) allocations_.suggest_type(word_in(parameters[i], 0, 8), *type);
    }
  }

  void add_transfer(const Request& request) {
    queue_.push_back({&request, order_.enqueue(request.numbers[0]), call_});
    if (request.verb == Verb::set) return;
    allocations_.note_copy(request.numbers[3], request.numbers[5]);
  }

  void add_product(const Request& request) {
    queue_.push_back({&request, order_.enqueue(request.numbers[0]), call_});
    for (const auto& [address, type] : operand_types(request)) allocations_.suggest_type(address, type);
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
  bool is_whole_program_;
  const Budget& budget_;
  std::size_t call_ = 0;
  Order order_;
  Allocations allocations_;
  std::vector<Queued> queue_;
  std::map<std::string, Step> own_steps_;                              ///< by request
  std::set<std::pair<const ptx::Function*, std::string_view>> typed_;  ///< the launches whose types have been noted
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<const std::string>>
      uploaded_;  ///< by size and digest
  Captured captured_;
};

}  // namespace

Captured capture(std::span<const Call> calls, std::vector<Tensor>& tensors, const Options& options,
                 const Budget& budget, const Main* main) {
  if (calls.empty()) return {};
  const std::vector<Request> requests = trace(calls, tensors, options, budget, main);
  Replay replay(calls, tensors, main != nullptr, budget);
  for (const Request& request : requests) replay.take(request);
  return replay.finish();
}

}  // namespace kerneq::capture
