// Lays blocks out in reverse post-order, with each loop in one piece and one back edge at its end.
//
// Loops are found as by Tarjan and Havlak: a header is the target of a depth-first back edge, and its loop is those of
// its descendants that reach that edge. A jump into the middle of a loop stays right, though it may go backwards.
// With a single back edge, a thread that continues early waits for the others before it starts the next round.

#include <algorithm>
#include <utility>

#include "ptx/instruction.h"
#include "ptx/link/graph.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

class Layout {
 public:
  Layout(std::vector<Instruction>& code, const Budget& budget)
      : code_(code), budget_(budget), graph_(code), nodes_(graph_.blocks.size()) {}

  void run() {
    search();
    // In post-order, an inner loop's header comes before an outer one's.
    for (const std::uint32_t block : post_order_) find_loop(block);
    emit(arrange());
  }

 private:
  struct Node {
    std::uint32_t entered = no_block;  ///< the depth-first clock; `no_block` if it is unreachable
    std::uint32_t left = 0;
    std::uint32_t header = no_block;     ///< of the innermost loop around it, other than its own
    std::uint32_t outermost = no_block;  ///< a short cut up the chain of headers
    bool needs_latch = false;
    std::vector<std::uint32_t> members;  ///< of its loop: blocks and inner loops' headers, in post-order
    std::vector<std::uint32_t> entries;  ///< the blocks outside its loop that jump into the middle of it
  };

  /// Blocks are numbered from 0, and the latches that are added after them.
  [[nodiscard]] std::uint32_t latch_of(std::uint32_t header) const {
    return static_cast<std::uint32_t>(nodes_.size()) + header;
  }

  [[nodiscard]] bool descends(std::uint32_t block, std::uint32_t ancestor) const {
    return nodes_[ancestor].entered <= nodes_[block].entered && nodes_[block].entered < nodes_[ancestor].left;
  }

  /// Takes later successors first, so that the order of the source is kept where it can be.
  void search() {
    std::uint32_t clock = 0;
    std::vector<std::pair<std::uint32_t, std::size_t>> path;
    const auto enter = [&](std::uint32_t block) {
      nodes_[block].entered = clock++;
      path.emplace_back(block, graph_.blocks[block].successors.size());
    };
    enter(0);
    while (!path.empty()) {
      auto& [block, remaining] = path.back();
      if (remaining == 0) {
        nodes_[block].left = clock;
        post_order_.push_back(block);
        path.pop_back();
      } else if (const std::uint32_t next = graph_.blocks[block].successors[--remaining];
                 nodes_[next].entered == no_block) {
        enter(next);
      }
    }
  }

  /// The header of the outermost loop found so far around the block, or the block itself.
  std::uint32_t collapsed(std::uint32_t block) {
    std::uint32_t root = block;
    while (nodes_[root].outermost != no_block) root = nodes_[root].outermost;
    while (block != root) block = std::exchange(nodes_[block].outermost, root);
    return root;
  }

  void find_loop(std::uint32_t header) {
    std::vector<std::uint32_t> pending;
    for (const std::uint32_t source : graph_.blocks[header].predecessors) {
      if (descends(source, header)) pending.push_back(source);
    }
    if (pending.empty()) return;
    const std::uint32_t last = pending[0];
    nodes_[header].needs_latch = pending.size() > 1 || (last != header && (collapsed(last) != last || is_header(last)));
    while (!pending.empty()) {
      budget_.poll();
      const std::uint32_t source = pending.back();
      pending.pop_back();
      if (!descends(source, header)) {
        if (nodes_[source].entered != no_block) nodes_[header].entries.push_back(source);
      } else if (const std::uint32_t block = collapsed(source); block != header) {
        nodes_[block].header = nodes_[block].outermost = header;
        pending.insert(pending.end(), graph_.blocks[block].predecessors.begin(),
                       graph_.blocks[block].predecessors.end());
        const std::vector<std::uint32_t> entries = std::move(nodes_[block].entries);
        pending.insert(pending.end(), entries.begin(), entries.end());
      }
    }
  }

  [[nodiscard]] bool is_header(std::uint32_t block) const {
    return std::ranges::any_of(graph_.blocks[block].predecessors,
                               [&](std::uint32_t source) { return descends(source, block); });
  }

  std::vector<std::uint32_t> arrange() {
    std::vector<std::uint32_t> pending;
    for (const std::uint32_t block : post_order_) {
      const std::uint32_t header = nodes_[block].header;
      (header == no_block ? pending : nodes_[header].members).push_back(block);
    }
    std::vector<std::uint32_t> order;
    while (!pending.empty()) {
      const std::uint32_t piece = order.emplace_back(pending.back());
      pending.pop_back();
      if (piece >= nodes_.size()) continue;
      if (nodes_[piece].needs_latch) pending.push_back(latch_of(piece));
      pending.insert(pending.end(), nodes_[piece].members.begin(), nodes_[piece].members.end());
    }
    return order;
  }

  [[nodiscard]] std::uint32_t destination(std::uint32_t from, std::uint32_t to) const {
    return nodes_[to].needs_latch && descends(from, to) ? latch_of(to) : to;
  }

  /// Its labels name pieces, until `emit` knows their positions.
  void emit_block(std::uint32_t block, std::uint32_t next, std::vector<Instruction>& out) {
    const auto first = code_.begin();
    out.insert(out.end(), std::move_iterator(first + graph_.blocks[block].begin),
               std::move_iterator(first + graph_.blocks[block].end));
    Instruction& last = out.back();
    for_each_operand(last, Operand::Kind::label,
                     [&](Operand& label) { label.value = destination(block, graph_.block_of[label.value]); });
    if (falls_through(last)) {
      const std::uint32_t successor = destination(block, block + 1);
      if (successor != next) out.push_back(make_instruction("bra", {label_operand(successor)}, last.location));
    } else if (last.opcode == Opcode::bra && last.operands[0].value == next) {
      out.pop_back();
    }
  }

  void emit(const std::vector<std::uint32_t>& order) {
    std::vector<Instruction> out;
    out.reserve(code_.size() + order.size());
    std::vector<std::int64_t> position_of(2 * nodes_.size());
    for (std::size_t at = 0; at < order.size(); ++at) {
      const std::uint32_t piece = order[at];
      position_of[piece] = std::ssize(out);
      if (piece < nodes_.size()) {
        emit_block(piece, at + 1 < order.size() ? order[at + 1] : no_block, out);
      } else {
        const std::size_t header = piece - nodes_.size();
        out.push_back(make_instruction("bra", {label_operand(header)}, code_[graph_.blocks[header].begin].location));
      }
    }
    for (Instruction& instruction : out) {
      for_each_operand(instruction, Operand::Kind::label,
                       [&](Operand& label) { label.value = position_of[label.value]; });
    }
    code_ = std::move(out);
  }

  std::vector<Instruction>& code_;
  const Budget& budget_;
  Graph graph_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> post_order_;
};

}  // namespace

void order_blocks(Kernel& kernel, const Budget& budget) { Layout(kernel.code, budget).run(); }

}  // namespace kerneq::ptx
