// Mutates PTX files, and parses and links each mutant. Run it in a build with sanitizers:
//
//   ptx_fuzz SECONDS SEED FILE...
//
// A mutant must be rejected with a cause, or give kernels that keep kernel.h's promises. The one being tried is always
// in ptx_fuzz_input.ptx, so a crash leaves it there.

#include <fmt/format.h>

#include <cstdio>
#include <fstream>
#include <random>
#include <sstream>

#include "../promises.h"
#include "ptx/module.h"

namespace kerneq::ptx {
namespace {

constexpr const char* input_file = "ptx_fuzz_input.ptx";

class Mutator {
 public:
  Mutator(std::vector<std::string> seeds, std::uint64_t seed) : seeds_(std::move(seeds)), random_(seed) {}

  std::string next() {
    std::string text = seeds_[below(seeds_.size())];
    for (std::size_t count = 1 + below(1 + below(6)); count > 0 && !text.empty(); --count) mutate(text);
    return text;
  }

 private:
  struct Span {
    std::size_t at = 0;
    std::size_t length = 0;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }

  /// The stretch between two separators around a random place.
  Span pick(const std::string& text, const char* separators) {
    const std::size_t begin = text.find_last_of(separators, below(text.size())) + 1;
    return {begin, std::min(text.find_first_of(separators, begin), text.size()) - begin};
  }

  std::string piece(const std::string& text, const char* separators) {
    const Span span = pick(text, separators);
    return text.substr(span.at, span.length);
  }

  /// A word that starts as this one does, so that the mutant often still parses.
  std::string similar(const std::string& text, const std::string& word, const char* separators) {
    std::string other;
    for (int tries = 0; tries < 40; ++tries) {
      other = piece(text, separators);
      if (other.substr(0, 1) == word.substr(0, 1)) break;
    }
    return other;
  }

  void mutate(std::string& text) {
    static constexpr const char* lines = "\n";
    static constexpr const char* words = " \t\n,;[](){}<>:+@";
    static constexpr const char* extremes[] = {"0",
                                               "-1",
                                               "1",
                                               "31",
                                               "32",
                                               "63",
                                               "64",
                                               "4294967296",
                                               "9223372036854775807",
                                               "-9223372036854775808",
                                               "18446744073709551615",
                                               "1e999",
                                               "0f7FC00000",
                                               "1/0",
                                               "_",
                                               "{",
                                               "}",
                                               "(",
                                               "[",
                                               "\"",
                                               "/*",
                                               "!",
                                               "|",
                                               ""};
    const Span line = pick(text, lines);
    const Span word = pick(text, words);
    switch (below(12)) {
      case 0: text[below(text.size())] = static_cast<char>(below(256)); break;
      case 1: text.erase(below(text.size()), std::size_t{1} << below(16)); break;
      case 2: text.insert(line.at, piece(seeds_[below(seeds_.size())], lines) + "\n"); break;
      case 3: text.insert(word.at, std::string(1 + below(2000), "{([-~!"[below(6)])); break;
      case 4: text.replace(word.at, word.length, piece(text, words)); break;
      case 5: text.replace(word.at, word.length, extremes[below(std::size(extremes))]); break;
      case 6:
      case 7: text.erase(line.at, line.length); break;
      case 8: text.insert(line.at, piece(text, lines) + "\n"); break;
      default: text.replace(word.at, word.length, similar(text, text.substr(word.at, word.length), words));
    }
  }

  std::vector<std::string> seeds_;
  std::mt19937_64 random_;
};

/// Whether the text was accepted.
bool try_input(const std::string& text, const Budget& budget) {
  try {
    const Module module = parse(text, input_file, budget);
    for (const Function& function : module.functions) {
      if (!function.is_entry || function.code.empty()) continue;
      const std::string broken = broken_promise(link(module, function.symbol, {}, budget));
      if (!broken.empty()) throw std::logic_error(function.symbol + ": " + broken);
    }
    return true;
  } catch (const InputError&) {
    return false;
  } catch (const Undecided&) {
    return false;
  }
}

std::string read_seed(const std::string& path) {
  std::ostringstream text;
  if (!(text << std::ifstream(path, std::ios::binary).rdbuf())) throw InputError({path}, "is empty or cannot be read");
  return text.str();
}

void fuzz(double seconds, Mutator mutator) {
  const Budget budget;
  std::uint64_t inputs = 0;
  std::uint64_t accepted = 0;
  for (; budget.seconds_used() < seconds; ++inputs) {
    const std::string text = mutator.next();
    std::ofstream(input_file, std::ios::binary) << text;
    if (try_input(text, budget)) ++accepted;
    budget.poll();
  }
  std::remove(input_file);
  fmt::print("{} inputs, {} of them linked, no failure\n", inputs, accepted);
}

}  // namespace
}  // namespace kerneq::ptx

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: ptx_fuzz SECONDS SEED FILE...");
  std::vector<std::string> seeds;
  for (int at = 3; at < argc; ++at) seeds.push_back(kerneq::ptx::read_seed(argv[at]));
  kerneq::ptx::fuzz(std::stod(argv[1]), {std::move(seeds), std::stoull(argv[2])});
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
