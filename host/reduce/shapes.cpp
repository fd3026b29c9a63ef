#include "reduce/shapes.h"

#include "term/loops.h"
#include "term/walk.h"

namespace kerneq::reduce {
namespace {

using term::Op;
using term::TermId;
using Shape = Shapes::Shape;

/// A term with more streams than this is named by its id alone, and taken to use every stream of its template.
constexpr std::size_t kMostBases = 24;
constexpr std::uint32_t kWorthRemembering = 8;
constexpr std::uint32_t kAllStreams = ~0U;
constexpr std::uint32_t kUnknown = kAllStreams - 1;

std::int64_t word(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }

class ShapeFinder {
 public:
  ShapeFinder(const exec::Template& source, Names& names, const Budget& budget)
      : source_(source),
        store_(source.store),
        names_(&names),
        budget_(budget),
        nodes_(store_.size(), {0, 0, kUnknown}) {}

  /// The shape of several terms together, with its bases appended to `bases`.
  Shape of(std::initializer_list<TermId> roots, std::vector<TermId>& bases) {
    for (const TermId root : roots) {
      term::walk(
          store_, root, [&](TermId node) { return nodes_[node.index()].base_count != kUnknown; },
          [&](TermId node) { nodes_[node.index()] = of_node(node); },
          [&](TermId first, std::int32_t step, std::uint32_t count) {
            return count >= kWorthRemembering && vectors_.contains({first, step, count});
          });
    }
    begin(outer_);
    for (const TermId root : roots) add(outer_, root);
    if (!outer_.overflows) return finish(outer_, bases);
    outer_.words.assign({-1, word(std::bit_cast<std::uintptr_t>(&store_))});
    for (const TermId root : roots) outer_.words.push_back(word(root.bits()));
    return {names_.of(outer_.words), 0, kAllStreams};
  }

 private:
  struct Draft {
    std::vector<std::int64_t> words;
    std::vector<TermId> bases;
    bool overflows = false;
  };

  static void begin(Draft& draft) {
    draft.words.clear();
    draft.bases.clear();
    draft.overflows = false;
  }

  /// A real that a loop carries is a base too, until the loop ends, so that its name does not matter.
  static void add_base(Draft& draft, TermId base) {
    const auto family = [](TermId term) { return term.is_variable() ? term.advanced(-term.offset()) : term; };
    auto known = std::ranges::find(draft.bases, family(base), family);
    if (known == draft.bases.end()) {
      draft.overflows |= draft.bases.size() == kMostBases;
      if (draft.overflows) return;
      known = draft.bases.insert(known, base);
    }
    draft.words.push_back((base.offset() - known->offset()) * std::int64_t{kMostBases} + (known - draft.bases.begin()));
  }

  void add(Draft& draft, const Shape& shape) const {
    draft.words.push_back(shape.name);
    draft.overflows |= shape.base_count == kAllStreams;
    for (std::uint32_t i = 0; !draft.overflows && i < shape.base_count; ++i)
      add_base(draft, bases_[shape.first_base + i]);
  }

  void add(Draft& draft, TermId term) const {
    if (!term.is_variable()) return add(draft, nodes_[term.index()]);
    draft.words.push_back(0);
    draft.words.push_back(word(store_.tensor_index(term.stream())));
    const std::span<const term::Step> steps = store_.steps(term.stream());
    draft.words.back() += std::ssize(steps) << 32U;
    for (const term::Step& step : steps)
      draft.words.insert(draft.words.end(), {store_.depth(step.loop), step.elements});
    add_base(draft, steps.empty() ? term : TermId::variable(term.sort(), store_.root(term.stream()), term.offset()));
  }

  Shape finish(Draft& draft, std::vector<TermId>& bases) {
    // Its users overflow too, so only a root needs a name.
    if (draft.overflows) return {0, 0, kAllStreams};
    const auto first = static_cast<std::uint32_t>(bases.size());
    bases.insert(bases.end(), draft.bases.begin(), draft.bases.end());
    return {names_.of(draft.words), first, static_cast<std::uint32_t>(draft.bases.size())};
  }

  /// One side of a run. Many sums share one, such as the weights of an attention row.
  void add_vector(Draft& draft, TermId first, std::int32_t step, std::uint32_t count) {
    if (first.is_variable() || step == 0) {
      draft.words.insert(draft.words.end(), {0, step});
      return add(draft, first);
    }
    const auto add_each = [&](Draft& to) {
      for (std::uint32_t i = 0; i < count; ++i) add(to, first.advanced(std::int64_t{step} * i));
    };
    draft.words.push_back(1);
    if (count < kWorthRemembering) return add_each(draft);
    const auto [known, is_new] = vectors_.try_emplace({first, step, count});
    if (is_new) {
      begin(inner_);
      add_each(inner_);
      known->second = finish(inner_, bases_);
    }
    add(draft, known->second);
  }

  Shape of_node(TermId node) {
    budget_.poll();
    const Op op = store_.op(node);
    begin(outer_);
    outer_.words.push_back(word(store_.signature(node)));
    if (op == Op::constant) outer_.words.push_back(word(store_.payload(node)));
    if (op == Op::mark) outer_.words.push_back(static_cast<std::int64_t>(exec::Faults::category(store_.payload(node))));
    for (const TermId operand : store_.operands(node)) add(outer_, operand);
    for (const term::Run& run : op == Op::sum ? store_.runs(node) : std::span<const term::Run>()) {
      outer_.words.push_back(run.count);
      add_vector(outer_, run.left, run.left_step, run.count);
      add_vector(outer_, run.right, run.right_step, run.count);
    }
    if (op == Op::carried || op == Op::loop) add_loop(node);
    return finish(outer_, bases_);
  }

  /// A loop is known by its depth, and by its number of turns.
  void add_loop(TermId node) {
    const term::LoopId loop = term::loop_of(store_, node);
    outer_.words.insert(outer_.words.end(), {store_.depth(loop), word(node.bits() & TermId::kFlags)});
    if (store_.op(node) == Op::carried) return add_base(outer_, node);
    const auto& [count, column] = source_.loops[static_cast<std::size_t>(loop)];
    outer_.words.insert(outer_.words.end(), {count, static_cast<std::int64_t>(column)});
    std::erase_if(outer_.bases,
                  [&](TermId base) { return !base.is_variable() && term::loop_of(store_, base) == loop; });
  }

  const exec::Template& source_;
  const term::Store& store_;
  Names names_;
  const Budget& budget_;
  std::vector<Shape> nodes_;
  std::vector<TermId> bases_;
  absl::flat_hash_map<std::tuple<TermId, std::int32_t, std::uint32_t>, Shape> vectors_;
  Draft outer_;
  Draft inner_;
};

}  // namespace

Shapes::Shapes(const exec::Template& source, Names& names, const Budget& budget) : source_(source) {
  ShapeFinder finder(source, names, budget);
  cells_.reserve(source.cells.size());
  for (const exec::Cell& cell : source.cells) cells_.push_back(finder.of({cell.value, cell.written}, bases_));
  for (const exec::Obligation& obligation : source.obligations)
    obligations_.push_back(finder.of({obligation.term}, bases_));
  find_piece_streams();
}

void Shapes::find_piece_streams() {
  std::vector<const exec::Piece*> last_user(source_.store.stream_count());
  for (const exec::Piece& piece : source_.pieces) {
    auto& streams = piece_streams_.emplace_back();
    const auto use = [&](term::StreamId stream) {
      if (std::exchange(last_user[static_cast<std::size_t>(stream)], &piece) == &piece) return;
      streams.emplace_back(source_.store.tensor_index(stream), source_.column(stream));
    };
    for (const Shape& shape : std::span(cells_).subspan(piece.first_cell, piece.length)) {
      if (shape.base_count == kAllStreams) {
        for (const auto& stream : source_.streams) use(stream.first);
        break;
      }
      for (const TermId base : std::span(bases_).subspan(shape.first_base, shape.base_count)) use(base.stream());
    }
  }
}

void Shapes::add_all_streams(exec::Alignment& alignment, std::optional<exec::Instance> instance) const {
  alignment.add_turns(source_, instance);
  for (const auto& [stream, column] : source_.streams)
    alignment.add(source_.store.tensor_index(stream), shift(instance, column));
}

void Shapes::add(exec::Alignment& alignment, const Shape& shape, std::optional<exec::Instance> instance) const {
  alignment.note(shape.name);
  if (shape.base_count == kAllStreams) return add_all_streams(alignment, instance);
  alignment.add_turns(source_, instance);
  for (const TermId base : std::span(bases_).subspan(shape.first_base, shape.base_count)) {
    alignment.add(source_.store.tensor_index(base.stream()),
                  base.offset() + shift(instance, source_.column(base.stream())));
  }
}

ProgramShapes::ProgramShapes(const exec::Program& program, const Budget& budget) : program_(program) {
  const auto is_seen = [&](const exec::Piece& piece) { return is_compared(program.tensors()[piece.tensor]); };
  std::vector<const exec::Template*> needed;
  for (const auto& source : program.templates()) {
    if (source->obligations.empty() && std::ranges::none_of(source->pieces, is_seen)) continue;
    needed.push_back(source.get());
    shapes_[source.get()];
  }
  Names names;
  budget.parallel_for(needed.size(), [&](std::size_t i) {
    shapes_.at(needed[i]) = std::make_unique<Shapes>(*needed[i], names, budget);
  });
}

}  // namespace kerneq::reduce
