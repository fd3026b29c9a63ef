#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "decide/print/addends.h"
#include "decide/print/polynomial.h"
#include "decide/print/print.h"

namespace kerneq::print {
namespace {

using exact::Rational;
using term::Op;

/// Of the coefficient's magnitude: a short fraction, or else the shortest decimal that names it.
std::string number_text(const Rational& coefficient) {
  const Rational size = coefficient.sign() < 0 ? -coefficient : coefficient;
  if (size.height() <= (size.is_integer() ? 40 : 10)) return size.str();
  const Number value = size.approximate();
  if (static_cast<float>(value) == value) return fmt::format("{}", static_cast<float>(value));
  if (static_cast<double>(value) == value) return fmt::format("{}", static_cast<double>(value));
  return fmt::format("{:.9g}", value);
}

class PolynomialWriter {
 public:
  PolynomialWriter(const term::Store& store, std::size_t atom_width) : store_(store), atom_width_(atom_width) {}

  /// Whether shortening made two atoms look alike, or left nothing of one.
  [[nodiscard]] bool is_ambiguous() const { return ambiguous_; }

  /// At most `most` terms: constants last, and a positive term first.
  std::string sum(const Polynomial& polynomial, std::size_t most) {
    std::vector<const Polynomial::value_type*> terms;
    for (const auto& entry : polynomial) terms.push_back(&entry);
    std::stable_partition(terms.begin(), terms.end(), [](const auto* entry) { return !entry->first.empty(); });
    const auto positive = std::ranges::find_if(terms, [](const auto* entry) { return entry->second.sign() > 0; });
    if (positive != terms.end()) std::rotate(terms.begin(), positive, positive + 1);
    std::string text;
    for (std::size_t i = 0; i < std::min(most, terms.size()); ++i) {
      const bool negative = terms[i]->second.sign() < 0;
      text += i == 0 ? (negative ? "-" : "") : (negative ? " - " : " + ");
      text += product(terms[i]->second, terms[i]->first, "");
    }
    return terms.size() > most ? fmt::format("{} + ... ({} more)", text, terms.size() - most) : text;
  }

  std::string factored(Factors factors) {
    Monomial atoms;
    std::string sums;
    for (auto& [polynomial, exponent] : factors.powers) {
      if (polynomial.size() == 1) {
        atoms.insert(atoms.end(), exponent, polynomial.begin()->first.front());
        continue;
      }
      const auto is_negative = [](const auto& entry) { return entry.second.sign() < 0; };
      if (factors.constant.sign() < 0 && exponent % 2 == 1 && std::ranges::any_of(polynomial, is_negative)) {
        factors.constant = -factors.constant;
        for (auto& [monomial, coefficient] : polynomial) coefficient = -coefficient;
      }
      sums += fmt::format("*({}){}", sum(polynomial, polynomial.size()), raised(exponent));
    }
    std::ranges::sort(atoms);
    return (factors.constant.sign() < 0 ? "-" : "") + product(factors.constant, atoms, sums);
  }

 private:
  static std::string raised(long exponent) { return exponent == 1 ? "" : fmt::format("^{}", exponent); }

  /// Without its sign. `sums` are further factors, each after a star.
  std::string product(const Rational& coefficient, const Monomial& monomial, const std::string& sums) {
    std::string above;
    std::string below;
    for (auto next = monomial.begin(); next != monomial.end();) {
      const auto end = std::upper_bound(next, monomial.end(), *next);
      (next->inverted ? below : above) += (next->inverted ? "/" : "*") + name(next->term) + raised(end - next);
      next = end;
    }
    above += sums;
    const std::string number = number_text(coefficient);
    return (number == "1" && !above.empty() ? above.substr(1) : number + above) + below;
  }

  std::string name(term::TermId atom) {
    const std::string text = expression(store_, atom, atom_width_);
    ambiguous_ |= names_.try_emplace(text, atom).first->second != atom || text == "...";
    const Op op = store_.op(atom);
    const bool is_loose = is_additive(op) || op == Op::select || op == Op::multiply || op == Op::divide;
    return is_loose ? "(" + text + ")" : text;
  }

  const term::Store& store_;
  std::size_t atom_width_;
  std::map<std::string, term::TermId> names_;
  bool ambiguous_ = false;
};

}  // namespace

std::string difference(const term::Store& store, reduce::CellPair pair, const Budget& budget, std::size_t width) {
  constexpr std::size_t kMostWritten = 16;
  const auto is_plain = [](term::TermId side) {
    return side.sort() == term::Sort::real && !side.has(term::TermId::kNonFinite);
  };
  if (!is_plain(pair.reference) || !is_plain(pair.candidate)) return "";
  const std::optional<Polynomial> polynomial = expand_difference(store, pair.candidate, pair.reference, budget);
  if (!polynomial) return "";
  if (polynomial->empty()) return "0";

  std::optional<Factors> factors = factor(*polynomial);
  if (factors && factors->powers.size() == 1 && factors->powers.front().second == 1) factors.reset();
  std::vector<std::string> drafts;
  const auto draft = [&](std::size_t atom_width, auto write) {
    PolynomialWriter writer(store, atom_width);
    std::string text = write(writer);
    if (text.size() <= width && !writer.is_ambiguous()) drafts.push_back(std::move(text));
  };
  for (std::size_t share = 1; share <= 3 && drafts.empty(); ++share) {
    if (factors) draft(width / share, [&](PolynomialWriter& writer) { return writer.factored(*factors); });
    draft(width / share, [&](PolynomialWriter& writer) { return writer.sum(*polynomial, kMostWritten); });
  }
  if (drafts.empty()) draft(width / 3, [&](PolynomialWriter& writer) { return writer.sum(*polynomial, 2); });
  return drafts.empty() ? "" : std::ranges::min(drafts, {}, &std::string::size);
}

}  // namespace kerneq::print
