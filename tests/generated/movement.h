// Kernels that only move and add floats, so that all that they do is decided by their index arithmetic.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "generated/indices.h"
#include "generated/trial.h"

namespace kerneq::testing {

/// if (enabled) for (counter < trips) { sum += source[load]; target[store] = sum; }, or with the store after the loop.
struct Movement {
  enum class Write : std::uint8_t { store, atomic_add, update };

  Dim3 grid{1, 1, 1};
  std::uint32_t threads = 1;
  Indices indices;
  std::string source;
  std::string target;
  Write write = Write::store;
  bool stores_in_loop = false;
  int vector_size = 1;  ///< of the load, whose parts are added up
  Index enabled{};
  Index trips{};  ///< at least one
  Index load{};   ///< in bytes, like `store`
  Index store{};
  Index updated{};  ///< the byte of the target that an update reads, and adds to the sum
  Index bias{};     ///< an integer that the sum starts from
};

/// Random index arithmetic that is regular enough for templates, with irregularities where their guards could miss one.
[[nodiscard]] Movement random_movement(Random& random, std::string source, std::string target,
                                       const std::vector<std::int32_t>& table, std::int64_t source_elements);

void launch(Trial& trial, Side side, const Movement& movement);

/// A cell's value. A term is an element of `x`, or the complement of an element that `out` started with.
struct Sum {
  std::vector<std::int32_t> terms;  ///< sorted
  std::int32_t bias = 0;
  bool uninitialized = false;

  Sum& operator+=(const Sum& other);
  bool operator==(const Sum&) const = default;
};

/// Runs movements in plain C++, one thread after another.
class Oracle {
 public:
  /// Accesses from here on are out of bounds in any tensor.
  static constexpr std::int64_t kMostElements = 1 << 17;

  Oracle(std::map<std::string, std::int64_t> sizes, bool out_is_input)
      : sizes_(std::move(sizes)), out_is_input_(out_is_input) {}

  void run(const Movement& movement);
  [[nodiscard]] Sum value(const std::string& tensor, std::int64_t element) const;

  std::map<std::string, std::map<std::int64_t, Sum>> written;
  std::map<std::string, std::int64_t> reached;  ///< the size that each tensor needs
  /// A race whose outcome may be overwritten, or never read, is only a possible fault.
  std::set<FaultKind> possible_faults;
  bool surely_faults = false;

 private:
  struct Touch {
    std::int64_t thread = 0;
    std::optional<Sum> stored;  ///< none for a read
  };

  void run_thread(const Movement& movement, Position position, std::int64_t thread);
  void write(const Movement& movement, std::int64_t thread, Sum sum);
  std::optional<std::int64_t> element_at(const std::string& tensor, Index offset, int count);
  void find_races(const Movement& movement);
  void fault(FaultKind kind, bool is_sure);
  [[nodiscard]] std::uint64_t value(Index x) const { return values_[static_cast<std::size_t>(x)]; }

  std::map<std::string, std::int64_t> sizes_;
  bool out_is_input_;
  std::vector<std::uint64_t> values_;
  std::map<std::int64_t, std::vector<Touch>> touches_;  ///< of the current launch's target
};

}  // namespace kerneq::testing
