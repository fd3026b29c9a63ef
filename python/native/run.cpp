#include "run.h"

#include <fmt/core.h>

#include <chrono>
#include <future>
#include <memory>
#include <mutex>
#include <thread>

namespace kerneq::python {
namespace {

constexpr auto kTick = std::chrono::milliseconds(20);
constexpr auto kGrace = std::chrono::seconds(2);

/// What both threads use, and so what lives until both are done with it.
struct Shared {
  std::atomic<bool> cancel = false;
  std::mutex mutex;
  std::string stage;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};

std::future<void> start(std::function<void(const Options&)> work, Options options,
                        const std::shared_ptr<Shared>& shared) {
  options.cancel = &shared->cancel;
  options.on_progress = [shared](const Progress& progress) {
    const std::scoped_lock lock(shared->mutex);
    shared->stage = progress.stage;
    shared->done = progress.done;
    shared->total = progress.total;
  };
  std::packaged_task<void()> task([work = std::move(work), options] { work(options); });
  std::future<void> result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

std::optional<std::string> collect(std::future<void>& result) {
  try {
    result.get();
    return std::nullopt;
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    return std::string("an error inside kerneq: ") + error.what();
  }
}

}  // namespace

std::optional<std::string> run_attended(std::function<void(const Options&)> work, const Options& options,
                                        const std::function<void(const Progress&)>& attend) {
  const auto began = std::chrono::steady_clock::now();
  const auto shared = std::make_shared<Shared>();
  std::future<void> result = start(std::move(work), options, shared);
  while (result.wait_for(kTick) != std::future_status::ready) {
    std::unique_lock lock(shared->mutex);
    const std::string stage = shared->stage;
    const Progress progress{stage, shared->done, shared->total};
    lock.unlock();
    try {
      attend(progress);
    } catch (...) {
      shared->cancel = true;
      result.wait_for(kGrace);
      throw;
    }
    const std::chrono::duration<double> used = std::chrono::steady_clock::now() - began;
    if (options.timeout && (used - kGrace).count() > *options.timeout) {
      return fmt::format("the time limit of {:g} s was reached", *options.timeout);
    }
  }
  return collect(result);
}

}  // namespace kerneq::python
