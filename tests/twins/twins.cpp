#include "twins/twins.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <sstream>
#include <string>

namespace kerneq::testing {
namespace {

/// Two expressions in prefix form. `x` and `y` are floats, `m` and `n` integers, `f:1.5` and `i:0x10` constants.
struct Twin {
  char type;
  std::string_view first;
  std::string_view second;
};

constexpr Twin kTwins[] = {
    {'f', "x", "add x f:0"},
    {'f', "x", "add x f:-0"},
    {'f', "neg x", "sub f:0 x"},
    {'f', "neg x", "mul x f:-1"},
    {'f', "neg x", "decode xor bits x i:0x80000000"},
    {'f', "abs x", "decode and bits x i:0x7fffffff"},
    {'f', "abs x", "pick lt x f:0 neg x x"},
    {'f', "abs x", "max x neg x"},
    {'f', "f:0", "mul x f:0"},
    {'f', "f:0", "sub x x"},
    {'f', "f:1", "div x x"},
    {'f', "sub x y", "neg sub y x"},
    {'f', "max x y", "pick lt x y y x"},
    {'f', "min x y", "neg max neg x neg y"},
    {'f', "max x f:-inf", "x"},
    {'f', "mul x f:2", "add x x"},
    {'f', "div x f:4", "mul x f:0.25"},
    {'f', "div x y", "mul x div f:1 y"},
    {'f', "div f:1 neg x", "neg div f:1 x"},
    {'f', "fma x y x", "add mul x y x"},
    {'f', "add add x y f:1", "add x add y f:1"},
    {'f', "mul sqrt x sqrt x", "x"},
    {'f', "sqrt x", "pick lt f:0 x sqrt x f:0"},
    {'f', "copysign x y", "pick lt y f:0 neg abs x abs x"},
    {'f', "copysign x neg y", "neg copysign x y"},
    {'f', "copysign x y", "decode or and bits x i:0x7fffffff and bits y i:0x80000000"},
    {'f', "rint x", "sub add x f:12582912 f:12582912"},
    {'f', "rint x", "floor add x f:0.5"},
    {'f', "ceil x", "neg floor neg x"},
    {'f', "trunc x", "float int x"},
    {'f', "chop x", "decode and bits x i:0xffff0000"},
    {'f', "brain x", "decode and iadd iadd bits x i:0x7fff and shr bits x i:16 i:1 i:0xffff0000"},
    {'f', "x", "half x"},
    {'f', "x", "brain x"},
    {'f', "half x", "half half x"},
    {'f', "pick lt x y x f:-inf", "add x pick lt x y f:0 f:-inf"},
    {'f', "pick ilt m n x f:0", "mul x pick ilt m n f:1 f:0"},
    {'f', "float and m i:255", "sub decode or and m i:255 i:0x4b000000 f:8388608"},
    {'f', "float iadd m n", "add float m float n"},
    {'i', "m", "int float m"},
    {'i', "m", "nearest half float m"},
    {'i', "ipick lt x y i:4097 i:5", "int pick lt x y half float i:4097 f:5"},
    {'i', "nearest x", "int rint x"},
    {'i', "below x", "int x"},
    {'i', "nearest x", "isub bits add x f:12582912 i:0x4b400000"},
    {'i', "shr bits x i:31", "ipick lt x f:0 i:1 i:0"},
    {'i', "bits neg x", "xor bits x i:0x80000000"},
    {'i', "imul m i:8", "shl m i:3"},
    {'i', "sar m i:2", "below mul float m f:0.25"},
    {'i', "imin imax int x i:0 i:7", "int min max x f:0 f:7"},
    {'i', "imax int x i:0", "unsigned x"},
    {'p', "lt x y", "not le y x"},
    {'p', "ltu x y", "not le y x"},
    {'p', "lt x y", "lt sub x y f:0"},
    {'p', "lt x y", "lt mul x f:4 mul y f:4"},
    {'p', "lt x y", "ilt bits x bits y"},
    {'p', "lt x f:0", "ilt bits x i:0"},
    {'p', "eq x y", "ieq bits x bits y"},
    {'p', "ieq m n", "eq float m float n"},
    {'p', "finite x", "eq sub x x f:0"},
};

class TwinMaker {
 public:
  explicit TwinMaker(Random& random) : random_(random) {
    for (int i = 0; i < kFloatInputs + kIntegerInputs; ++i)
      add_to_both({.type = i < kFloatInputs ? 'f' : 'i', .input = i});
  }

  std::array<oracle::Program, 2> make() {
    for (int steps = random_.below(3); steps > 0; --steps) add_operation();
    for (int twins = random_.one_in(4) ? 2 : 1; twins > 0; --twins) add_twin();
    for (int steps = random_.below(3); steps > 0; --steps) add_operation(made_.back().type);
    if (made_.back().type == 'p') add_text('i', "ipick p i:1 i:0");
    const bool looks_up = random_.one_in(10);
    if (looks_up && made_.back().type == 'f') add_text('i', "int x");
    if (looks_up && random_.one_in(2)) add_text('i', "imin imax m i:0 i:7");
    return finished(looks_up);
  }

  std::array<oracle::Program, 2> make_divisors() {
    for (int steps = random_.below(3); steps > 0; --steps) add_operation(0, 'f');
    do add_twin();
    while (made_.back().type != 'f');
    if (random_.one_in(2)) add_operation('f', 'f');
    const auto text = random_.among<std::string_view>({"div f:1 x", "div y x", "div f:-inf x", "max div y x f:3"});
    add_texts('f', {text, text}, {made_.back(), made_[0]});
    return finished(false);
  }

  std::array<oracle::Program, 2> make_from(char type, std::array<std::string_view, 2> texts) {
    add_texts(type, texts, {made_[0], made_[1], made_[kFloatInputs], made_[kFloatInputs + 1]});
    return finished(false);
  }

 private:
  std::array<oracle::Program, 2> finished(bool looks_up) {
    for (const std::size_t side : {0U, 1U}) {
      oracle::Program& program = programs_.at(side);
      const oracle::Step last = program.steps[made_.back().steps.at(side)];
      program.steps.push_back(last);
      program.looks_up = looks_up;
    }
    return programs_;
  }

  /// A value of both programs.
  struct Made {
    char type;
    std::array<int, 2> steps;
  };

  int add(std::size_t side, oracle::Step step) {
    programs_.at(side).steps.push_back(std::move(step));
    return static_cast<int>(programs_.at(side).steps.size()) - 1;
  }
  void add_to_both(const oracle::Step& step) { made_.push_back({step.type, {add(0, step), add(1, step)}}); }

  [[nodiscard]] const Made& latest(char type) const {
    return *std::find_if(made_.rbegin(), made_.rend(), [&](const Made& made) { return made.type == type; });
  }
  Made any(char type) {
    if (type == 'p') {
      add_operation(0, 'p');
    } else if (random_.one_in(4)) {
      const auto bits = type == 'f' ? std::bit_cast<oracle::Bits>(edge_float(random_)) : edge_integer(random_);
      add_to_both({.type = type, .constant = bits});
    } else if (random_.one_in(2)) {
      return made_[type == 'f' ? random_.below(kFloatInputs) : kFloatInputs + random_.below(kIntegerInputs)];
    }
    return latest(type);
  }

  /// With `first`, the last value is one of its operands, and has that type.
  void add_operation(char first = 0, char result = 0) {
    const std::span<const oracle::Operation> all = oracle::operations();
    const oracle::Operation* operation = nullptr;
    const auto suits = [&] {
      return operation->name != "not" && (first == 0 || operation->types[1] == first) &&
             (result == 0 || operation->types[0] == result);
    };
    do operation = &all[random_.below(std::ssize(all))];
    while (!suits());
    std::vector<Made> operands;
    for (const char type : operation->types.substr(1))
      operands.push_back(first != 0 && operands.empty() ? made_.back() : any(type));
    Made made{operation->types[0]};
    for (const std::size_t side : {0U, 1U}) {
      oracle::Step step{made.type, operation};
      for (const Made& operand : operands) step.operands.push_back(operand.steps.at(side));
      made.steps.at(side) = add(side, step);
    }
    made_.push_back(made);
  }

  using Names = std::array<Made, 5>;  // x, y, m, n and p

  int parse(std::size_t side, std::istringstream& text, const Names& names) {
    std::string word;
    text >> word;
    if (word.size() == 1) return names.at(std::string_view("xymnp").find(word[0])).steps.at(side);
    if (word[1] == ':') {
      const std::string number = word.substr(2);
      const oracle::Bits bits =
          word[0] == 'f' ? std::bit_cast<oracle::Bits>(std::stof(number)) : std::stoul(number, nullptr, 0);
      return add(side, {.type = word[0], .constant = bits});
    }
    const oracle::Operation& operation = *std::ranges::find(oracle::operations(), word, &oracle::Operation::name);
    oracle::Step step{operation.types[0], &operation};
    while (step.operands.size() + 1 < operation.types.size()) step.operands.push_back(parse(side, text, names));
    return add(side, step);
  }
  void add_texts(char type, std::array<std::string_view, 2> texts, const Names& names) {
    Made made{type};
    for (const std::size_t side : {0U, 1U}) {
      std::istringstream text{std::string(texts.at(side))};
      made.steps.at(side) = parse(side, text, names);
    }
    made_.push_back(made);
  }
  /// On the last value.
  void add_text(char type, std::string_view text) {
    Names names;
    names.fill(made_.back());
    add_texts(type, {text, text}, names);
  }
  void add_twin() {
    const Twin& twin = kTwins[random_.below(std::size(kTwins))];
    const Names names{latest('f'), any('f'), latest('i'), any('i'), made_.back()};
    add_texts(twin.type, random_.one_in(2) ? std::array{twin.first, twin.second} : std::array{twin.second, twin.first},
              names);
  }

  Random& random_;
  std::array<oracle::Program, 2> programs_;
  std::vector<Made> made_;
};

}  // namespace

std::array<oracle::Program, 2> random_twins(Random& random) { return TwinMaker(random).make(); }
std::array<oracle::Program, 2> random_divisors(Random& random) { return TwinMaker(random).make_divisors(); }

std::array<oracle::Program, 2> written_twins(char type, std::array<std::string_view, 2> texts) {
  Random unused(0);
  return TwinMaker(unused).make_from(type, texts);
}

float edge_float(Random& random) {
  const float size = random.among({0.0F, 0.0F, 1.0F, 0.5F, 2.0F, 2.5F, 3.0F, 8.0F, 0.75F, 128.0F, 2049.0F, 65520.0F,
                                   0x1p22F, 0x1p24F, 0x1p31F, 0x1p127F, 0x1p-126F, 0x1p-149F});
  return random.one_in(40) ? random.among({INFINITY, -INFINITY, NAN}) : random.one_in(3) ? -size : size;
}

std::int32_t edge_integer(Random& random) {
  return random.among<std::int32_t>(
      {0, 1, -1, 2, 3, 7, 8, 16, 31, 255, 2049, 0xffff, 0x1000001, 0x7fffffff, INT32_MIN});
}

}  // namespace kerneq::testing
