#include "eval/fallback.h"

#include <span>
#include <string>
#include <utility>

#include "eval/backend.h"

namespace kerneq::eval {
namespace {

class FallibleEvaluator final : public Evaluator {
 public:
  FallibleEvaluator(device::Gpu& gpu, const Lanes& lanes, const Buffers& buffers, OpenEvaluator successor,
                    const Budget& budget)
      : successor_(std::move(successor)), primes_(lanes.primes), budget_(budget) {
    try {
      current_ = device::open(gpu, lanes, buffers, {.poll = [&budget] { budget.poll(); }});
    } catch (const device::Failure& failure) {
      hand_over(failure);
    }
  }

  Row run(const Tape& tape, const Instances& instances) override {
    budget_.reserve(std::span(tape.instructions).size_bytes() + std::span(tape.factors).size_bytes() +
                    std::span(instances.arguments).size_bytes());
    const Row first = attempt([&] { return current_->run(tape, instances); });
    if (is_on_gpu_ && successor_) history_.emplace_back(tape, instances);
    return first;
  }

  std::vector<std::uint32_t> read(Row first, std::size_t count) override {
    budget_.reserve(count * primes_ * sizeof(std::uint32_t));
    return noted(attempt([&] { return current_->read(first, count); }));
  }
  std::vector<Mismatch> mismatches(const std::vector<RowPair>& pairs, std::uint32_t spare) override {
    return noted(attempt([&] { return current_->mismatches(pairs, spare); }));
  }
  std::vector<std::uint32_t> group(const std::vector<Row>& rows) override {
    return noted(attempt([&] { return current_->group(rows); }));
  }

 private:
  template <class Call>
  std::invoke_result_t<Call> attempt(const Call& call) {
    try {
      return call();
    } catch (const device::Failure& failure) {
      hand_over(failure);
    }
    return call();
  }

  template <class Answer>
  [[nodiscard]] Answer noted(Answer answer) const {
    if (is_on_gpu_) note_gpu_answer();
    return answer;
  }

  void hand_over(const device::Failure& failure) {
    if (!successor_) throw Undecided(std::string("the GPU failed: ") + failure.what() + "; try --backend auto");
    give_up_gpu(failure.what());
    note_fallback();
    is_on_gpu_ = false;
    current_ = successor_();
    for (const auto& [tape, instances] : std::exchange(history_, {})) current_->run(tape, instances);
  }

  OpenEvaluator successor_;
  std::size_t primes_;
  const Budget& budget_;
  bool is_on_gpu_ = true;
  std::unique_ptr<Evaluator> current_;
  std::vector<std::pair<Tape, Instances>> history_;
};

}  // namespace

std::unique_ptr<Evaluator> open_gpu(device::Gpu& gpu, const Lanes& lanes, const Buffers& buffers,
                                    OpenEvaluator successor, const Budget& budget) {
  return std::make_unique<FallibleEvaluator>(gpu, lanes, buffers, std::move(successor), budget);
}

}  // namespace kerneq::eval
