// PTX ISA, "ldmatrix", "stmatrix" and "movmatrix": thread t has columns 2 (t % 4) and the next of row t / 4.
#include <numeric>

#include "matrices/product.h"

namespace kerneq::testing {
namespace {

/// Moves between `tile`, a shared array of 32 rows of 8 halves, and four registers in each thread.
class Movement {
 public:
  Movement() {
    trial_.tensor("x", Type::f16, Role::in, 256);
    trial_.tensor("y", Type::f16, Role::out, 256);
    code.declare(".shared .align 16 .b8 tile[512]");
  }

  /// The row of the tile that a lane names.
  static int row_of(int lane) { return (5 * lane + 3) % 32; }
  /// The element of the tile that a lane's half belongs to, counting the halves of its registers in order.
  static int in_tile(int lane, int half, bool transposed) {
    const int row = lane / 4;
    const int column = lane % 4 * 2 + half % 2;
    return 8 * row_of(8 * (half / 2) + (transposed ? column : row)) + (transposed ? row : column);
  }

  Operand named_row() {
    const Operand row = code.word("and.b32", {code.word("mad.lo.u32", {code.special("tid.x"), 5, 3}), 31});
    return code.shared("tile", code.word("shl.b32", {row, 2}));
  }
  Operand own_row() { return code.shared("tile", code.word("shl.b32", {code.special("tid.x"), 2})); }
  Operand own(const char* tensor) { return code.element(tensor, code.special("tid.x"), 16); }
  Operands load(const char* space, const Operand& address) {
    Operands words{code.fresh(32), code.fresh(32), code.fresh(32), code.fresh(32)};
    code.add(fmt::format("ld.{}.v4.b32", space), {vector_of(words), address});
    return words;
  }

  /// y[i] must be x[sources[i]].
  void expect(const std::vector<int>& sources, const std::string& name, std::string_view verdict = "equivalent") {
    trial_.table("sources", Type::i32, sources);
    Assembly copy;
    const Operand thread = copy.special("tid.x");
    const Operand source = copy.word("ld.global.s32", {copy.element("sources", thread)});
    const Operand value = copy.make(16, "ld.global.b16", {copy.element("x", source, 2)});
    copy.add("st.global.b16", {copy.element("y", thread, 2), value});
    trial_.launch(Side::reference, copy, 1, 256);
    trial_.launch(Side::candidate, code, 1, 32);

    expect_verdict(trial_, check(trial_.spec, trial_options()), verdict, name);
  }

  Assembly code;

 private:
  Trial trial_;
};

std::vector<int> unmoved() {
  std::vector<int> sources(256);
  std::iota(sources.begin(), sources.end(), 0);
  return sources;
}

/// Copies x to the tile and to the registers, runs the instruction, and copies what that writes to y.
void expect_transfer(bool loads, int count, bool transposed, bool synchronizes = true) {
  Movement movement;
  Assembly& code = movement.code;
  Operands words = movement.load("global", movement.own("x"));
  code.add("st.shared.v4.b32", {movement.own_row(), vector_of(words)});
  if (synchronizes) code.add("bar.sync", {0});
  const std::string opcode = fmt::format("{}matrix.sync.aligned.m8n8.x{}{}.shared.b16", loads ? "ld" : "st", count,
                                         transposed ? ".trans" : "");
  const Operand moved = vector_of({words.begin(), words.begin() + count});
  code.add(opcode, loads ? Operands{moved, movement.named_row()} : Operands{movement.named_row(), moved});
  code.add("bar.sync", {0});
  if (!loads) words = movement.load("shared", movement.own_row());
  code.add("st.global.v4.b32", {movement.own("y"), vector_of(words)});

  std::vector<int> sources = unmoved();
  for (int lane = 0; lane < 32; ++lane) {
    for (int half = 0; half < 2 * count; ++half) {
      const int in_tile = Movement::in_tile(lane, half, transposed);
      sources[loads ? 8 * lane + half : in_tile] = loads ? in_tile : 8 * lane + half;
    }
  }
  movement.expect(sources, opcode, synchronizes ? "equivalent" : "unsafe");
}

TEST(MatrixMovement, EachRowIsWhereOneLaneSays) {
  for (const bool loads : {true, false}) {
    for (const int count : {1, 2, 4}) {
      for (const bool transposed : {false, true}) expect_transfer(loads, count, transposed);
    }
  }
}

TEST(MatrixMovement, OrdersNothing) {
  for (const bool loads : {true, false}) expect_transfer(loads, 4, false, false);
}

TEST(MatrixMovement, MovmatrixTransposes) {
  Movement movement;
  const Operands words = movement.load("global", movement.own("x"));
  movement.code.add("movmatrix.sync.aligned.m8n8.trans.b16", {words[0], words[0]});
  movement.code.add("st.global.v4.b32", {movement.own("y"), vector_of(words)});
  const auto holder = [](int row, int column) { return 8 * (4 * row + column / 2) + column % 2; };
  std::vector<int> sources = unmoved();
  for (int i = 0; i < 64; ++i) sources[holder(i / 8, i % 8)] = holder(i % 8, i / 8);
  movement.expect(sources, "movmatrix");
}

}  // namespace
}  // namespace kerneq::testing
