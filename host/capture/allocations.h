// The device memory that host code makes for itself, as scratch tensors, and when each exists.
//
// CUDA's allocations have no type. Each takes one from its first typed use, which only makes checking it cheaper.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/order.h"
#include "capture/trace.h"

namespace kerneq::capture {

struct Life {
  std::optional<Work> born;
  std::optional<StreamClock> freed;

  [[nodiscard]] bool may_be_absent(const Work& work) const {
    return (born && !born->is_done_by(work.clock)) || (freed && !work.is_done_by(*freed));
  }
};

class Allocations {
 public:
  explicit Allocations(std::vector<Tensor>& tensors) : tensors_(tensors) {}

  /// `initial` is its first bytes, and then zeros; with none it starts uninitialised.
  std::size_t add(const std::string& name, std::uint64_t bytes, const Location& where,
                  std::optional<std::string> initial = std::nullopt);
  /// One that can be freed. With `born`, it exists only after that.
  void allocate(const Request& request, std::optional<Work> born);
  /// Throws `InputError` unless the request's address is that of an allocation that has not been freed.
  void free(const Request& request, Order& order);

  void suggest_type(std::uint64_t address, Type type);
  /// Either end takes the other's type, if it gets none of its own.
  void note_copy(std::uint64_t target, std::uint64_t source) { copies_.emplace(target, source); }
  /// Failing that, a tensor's type is what these bytes of it look like. They must outlive `finish`.
  void may_guess_type(std::size_t tensor, std::string_view sample) { blocks_.at(tensor).sample = sample; }
  /// Gives the tensors their types, shapes and values.
  void finish();

  /// By tensor.
  [[nodiscard]] std::vector<Life> lives() const;

 private:
  struct Block {
    std::uint64_t bytes = 0;
    std::optional<std::string> initial;
    std::optional<Type> type;
    bool can_be_freed = false;
    Life life;
    std::string_view sample;
  };

  [[nodiscard]] std::optional<Type> type_at(std::uint64_t address) const;
  void spread_types();

  std::vector<Tensor>& tensors_;
  std::map<std::size_t, Block> blocks_;  ///< by tensor
  std::set<std::pair<std::uint64_t, std::uint64_t>> copies_;
};

}  // namespace kerneq::capture
