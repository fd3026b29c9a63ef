#include "decide/witness/sparse.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "decide/witness/visibility.h"

namespace kerneq::witness {
namespace {

using Source = eval::Approximator::Point;

constexpr int kUnseen = std::numeric_limits<int>::min();

class Thinning {
 public:
  /// The last pair is the one to be shown.
  Thinning(const term::Store& store, std::vector<reduce::CellPair> pairs, const Slack& slack, std::uint64_t seed,
           const Budget& budget)
      : tensors_(store.tensors()),
        pairs_(std::move(pairs)),
        cone_(store, sides_of(pairs_)),
        candidates_(cone_, seed),
        values_(cone_, slack, budget) {}

  std::optional<Inputs> run() {
    constexpr std::size_t kFew = 8;
    if (!choose_candidate()) return std::nullopt;
    const int dense = best_;
    Number rest = 0;
    Listed listed = thinned(rest, dense);
    // A divisor cannot be left out at 0.
    if (listed.size() > kFew) {
      const int at_zero = best_;
      Listed other = thinned(1, dense);
      if (other.size() < listed.size()) {
        listed = std::move(other);
        rest = 1;
      } else {
        best_ = at_zero;
      }
    }
    set_rest(rest);
    if (listed.size() <= kFew) make_plain(listed);
    Inputs inputs = plain_inputs(tensors_, rest);
    for (const auto& [element, value] : listed)
      inputs.tensors[tensors_[element.first].name].elements[element.second] = value;
    return inputs;
  }

 private:
  /// By tensor and element.
  using Listed = std::map<std::pair<std::size_t, std::int64_t>, double>;

  int visibility_at(Source point) {
    constexpr double kUlpOfF32 = 0x1p-23;
    --runs_left_;
    values_.run(point);
    const auto is_apart = [&](reduce::CellPair pair) {
      return are_apart(pair.reference.sort(), values_.value(pair.reference, point),
                       values_.value(pair.candidate, point));
    };
    if (!std::ranges::all_of(pairs_, is_apart)) return kUnseen;
    if (pairs_.back().reference.sort() != term::Sort::real) return kPlainlyVisible;
    const double reference = values_.value(pairs_.back().reference, point).middle;
    const double difference = std::fabs(values_.value(pairs_.back().candidate, point).middle - reference);
    return difference > kUlpOfF32 * std::fabs(reference) ? visibility(difference, reference) : kUnseen;
  }

  /// Whether the point is a witness that shows at least as much as the best so far.
  bool holds_at(Source point) {
    const int seen = visibility_at(point);
    best_ = std::max(best_, seen);
    return seen == best_;
  }

  bool choose_candidate() {
    constexpr std::size_t kPatience = 3;
    std::size_t chosen = 0;
    std::size_t end = Candidates::kSparse + Candidates::kDense;
    for (std::size_t number = Candidates::kSparse; number < end && best_ != kPlainlyVisible; ++number) {
      candidates_.choose(number);
      const int seen = visibility_at(std::ref(candidates_));
      if (seen <= best_) continue;
      end = std::min(end, number + kPatience);
      best_ = seen;
      chosen = number;
    }
    candidates_.choose(chosen);
    return best_ != kUnseen;
  }

  void set_rest(Number rest) {
    rests_.clear();
    for (const Tensor& tensor : tensors_) rests_.push_back(static_cast<double>(exact::Domain(tensor).plain(rest)));
  }

  double operator()(std::size_t tensor, std::int64_t element) {
    const std::vector<std::int64_t>& ends = ends_[tensor];
    const bool is_kept = (std::ranges::upper_bound(ends, element) - ends.begin()) % 2 == 1;
    return is_kept ? candidates_(tensor, element) : rests_[tensor];
  }

  /// Gives `read` each element that the terms read and that is not at its rest.
  template <class Read>
  void for_each_listed(Read read) {
    values_.run([&](std::size_t tensor, std::int64_t element) {
      const double value = (*this)(tensor, element);
      if (value != rests_[tensor]) read(tensor, element, value);
      return value;
    });
  }

  Listed thinned(Number rest, int dense) {
    constexpr std::uint64_t kWork = 60'000'000;
    constexpr std::int64_t kEnd = std::numeric_limits<std::int64_t>::max();
    runs_left_ = static_cast<std::int64_t>(std::clamp<std::uint64_t>(kWork / cone_.weight(), 48, 2'000));
    best_ = dense;
    set_rest(rest);
    ends_.assign(tensors_.size(), {0, kEnd});
    std::vector<bool> is_read(tensors_.size());
    for_each_listed([&](std::size_t tensor, std::int64_t /*element*/, double /*value*/) { is_read[tensor] = true; });
    std::vector<std::size_t> needed;
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      if (is_read[tensor] && !leave_out(tensor, 0, kEnd)) needed.push_back(tensor);
    }
    // Integers choose which elements are read, so they go first.
    std::ranges::stable_sort(needed, {}, [&](std::size_t tensor) { return is_float(tensors_[tensor].type); });
    for (const std::size_t tensor : needed) {
      std::vector<std::int64_t> read;
      for_each_listed([&](std::size_t of, std::int64_t element, double /*value*/) {
        if (of == tensor) read.push_back(element);
      });
      std::ranges::stable_sort(read);
      read.erase(std::unique(read.begin(), read.end()), read.end());
      // Most faults are at an edge, and one try there saves many halvings.
      constexpr std::size_t kEdge = 2;
      const bool is_long = read.size() > 32 * kEdge;
      if (is_long && leave_out(tensor, read[kEdge], kEnd)) {
        bisect(tensor, 0, read[kEdge], std::span(read).first(kEdge));
      } else if (is_long && leave_out(tensor, 0, read[read.size() - kEdge])) {
        bisect(tensor, read[read.size() - kEdge], kEnd, std::span(read).last(kEdge));
      } else {
        bisect(tensor, 0, kEnd, read);
      }
    }
    Listed listed;
    for_each_listed([&](std::size_t tensor, std::int64_t element, double value) { listed[{tensor, element}] = value; });
    return listed;
  }

  /// Gives the elements from `begin` to `end`, which are all kept, their rest, unless the witness needs them.
  bool leave_out(std::size_t tensor, std::int64_t begin, std::int64_t end) {
    if (runs_left_ <= 0) return false;
    const std::vector<std::int64_t> before = ends_[tensor];
    ends_[tensor].clear();
    std::ranges::set_symmetric_difference(before, std::array{begin, end}, std::back_inserter(ends_[tensor]));
    if (holds_at([this](std::size_t of, std::int64_t element) { return (*this)(of, element); })) return true;
    ends_[tensor] = before;
    return false;
  }

  /// For a stretch that cannot be left out as a whole, of which `read` is read.
  void bisect(std::size_t tensor, std::int64_t begin, std::int64_t end, std::span<const std::int64_t> read) {
    if (read.size() < 2 || runs_left_ <= 0) return;
    const std::size_t half = read.size() / 2;
    // From the back, so that the elements that stay are early ones.
    if (leave_out(tensor, read[half], end)) return bisect(tensor, begin, read[half], read.first(half));
    if (!leave_out(tensor, begin, read[half])) bisect(tensor, begin, read[half], read.first(half));
    bisect(tensor, read[half], end, read.subspan(half));
  }

  /// Tries 1 and -1 for each element, and larger values while the difference is faint.
  void make_plain(Listed& listed) {
    const auto point = [&](std::size_t tensor, std::int64_t element) {
      const auto found = listed.find({tensor, element});
      return found != listed.end() ? found->second : rests_[tensor];
    };
    for (auto& [element, value] : listed) {
      const exact::Domain domain(tensors_[element.first]);
      for (const double plain : {1, -1, 16, -16}) {
        const int before = best_;
        const double was = std::exchange(value, plain);
        const bool holds = domain.contains(plain) && (plain == was || holds_at(point));
        if (!holds || (std::fabs(plain) != 1 && best_ == before)) value = was;
        if (best_ == kPlainlyVisible && (holds || plain < 0)) break;
      }
    }
  }

  std::span<const Tensor> tensors_;
  std::vector<reduce::CellPair> pairs_;
  term::RolledCone cone_;
  Candidates candidates_;
  eval::Approximator values_;
  int best_ = kUnseen;
  std::int64_t runs_left_ = 0;
  std::vector<double> rests_;
  /// By tensor: where the stretches that keep the candidate's values begin and end, in turn.
  std::vector<std::vector<std::int64_t>> ends_;
};

}  // namespace

std::optional<Separation> separate_sparsely(const term::Store& store, reduce::CellPair pair, const Demand& demand,
                                            const Slack& slack, std::uint64_t seed, const Budget& budget) {
  std::vector<reduce::CellPair> pairs = demand.also;
  pairs.push_back(pair);
  const auto wider = [&](term::TermId literal) { return std::max(slack(literal), demand.radius_of(literal)); };
  const std::optional<Inputs> inputs = Thinning(store, std::move(pairs), wider, seed, budget).run();
  return inputs ? Separation::confirm(store, pair, {}, *inputs, budget) : std::nullopt;
}

}  // namespace kerneq::witness
