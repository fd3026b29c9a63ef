// Seeded choices that are the same with every standard library, and the seeds that a generated test goes through.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <random>
#include <string>

namespace kerneq::testing {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  int below(std::int64_t end) { return static_cast<int>(bits() % static_cast<std::uint64_t>(end)); }
  /// Inclusive.
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }
  template <class Choice>
  Choice among(std::initializer_list<Choice> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

/// KERNEQ_PROGRAMS seeds, from KERNEQ_FIRST_SEED on.
struct Seeds {
  static int setting(const char* name, int otherwise) {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stoi(text) : otherwise;
  }

  int count = setting("KERNEQ_PROGRAMS", 200);
  int first = setting("KERNEQ_FIRST_SEED", 0);

  /// A share of fewer programs than this says little.
  [[nodiscard]] bool are_many() const { return count >= 100; }
};

}  // namespace kerneq::testing
