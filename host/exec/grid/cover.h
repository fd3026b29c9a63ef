// Accounts for every CTA of a launch: each is either run, or shown to be an instance of one that was.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "exec/cta/run.h"

namespace kerneq::exec {

/// CTAs that must be run on their own, each with the writes of other CTAs that it may read.
using Singled = std::map<std::uint64_t, std::vector<ForeignWrite>>;

class Cover {
 public:
  Cover(const Setting& setting, bool use_templates);

  /// Covers the grid, up to the first CTA that halts. This and `single_out` return false if a tensor that was taken for
  /// read-only is written; then call `start_over`.
  [[nodiscard]] bool cover();
  /// Runs these CTAs without drift, and covers the others again.
  [[nodiscard]] bool single_out(const Singled& ctas);
  /// For the runs after `start_over`.
  void index_otherwise(std::uint32_t tensor, Indexing indexing);
  void start_over();
  /// Has later runs unroll the loops that store. Returns whether any run has not done so.
  [[nodiscard]] bool unroll_stores();

  /// Those that have instances, in the order of their first.
  [[nodiscard]] std::vector<const CtaRun*> runs() const;
  [[nodiscard]] std::vector<const Template*> templates() const;
  [[nodiscard]] std::vector<std::unique_ptr<Template>> take_templates();
  /// The worst ending of any CTA.
  [[nodiscard]] Ending ending() const;
  [[nodiscard]] bool has_singled() const { return !singled_.empty(); }
  [[nodiscard]] std::uint64_t ctas_run() const { return ctas_run_; }
  [[nodiscard]] std::uint64_t thread_instructions_run() const { return thread_instructions_run_; }

 private:
  /// A template that is tried on new CTAs, for as long as that has cost less than running its instances would have.
  struct Candidate {
    CtaRun* run;
    std::int64_t credit;
  };
  struct Chunk {
    std::vector<std::uint64_t> ctas;
    std::vector<Dim3> ids;
  };

  Ending cover_chunk(Chunk& chunk);
  Ending run_wave(Chunk& chunk);
  [[nodiscard]] bool would_slices_pay(const Chunk& chunk) const;
  void try_slices(Chunk& chunk);
  std::optional<std::vector<CtaRun>> run_all(std::span<const Request> requests);
  void match(Candidate& candidate, Chunk& chunk);
  CtaRun& keep(CtaRun run);

  const Setting& setting_;
  bool use_templates_;
  MemoryUsage usage_;
  std::deque<CtaRun> runs_;
  std::vector<CtaRun*> templates_;
  std::map<std::uint64_t, CtaRun*> singled_;
  std::vector<Candidate> candidates_;
  std::size_t wave_ = 1;
  Guards::Outcome outcome_;
  std::vector<std::int64_t> shifts_;
  bool has_tried_slices_ = false;
  std::uint64_t ctas_matched_ = 0;
  std::uint64_t ctas_run_ = 0;
  std::uint64_t thread_instructions_run_ = 0;
};

}  // namespace kerneq::exec
