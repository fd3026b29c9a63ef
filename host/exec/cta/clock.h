// Happens-before among the agents of one CTA, as vector clocks that are shared until they change.
//
// Time counts synchronisations. An access at time t by agent a is ordered before whoever holds a clock whose entry for
// a is above t. Being executed earlier means nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace kerneq::exec {

/// A thread's number, or something else that accesses memory on its own.
using Agent = std::uint32_t;
using Time = std::uint32_t;

class Clock {
 public:
  [[nodiscard]] bool covers(Agent agent, Time time) const {
    return entries_ && agent < entries_->size() && (*entries_)[agent] > time;
  }
  [[nodiscard]] Time operator[](Agent agent) const {
    return entries_ && agent < entries_->size() ? (*entries_)[agent] : 0;
  }
  [[nodiscard]] bool same_as(const Clock& other) const { return entries_ == other.entries_; }

  /// Gathers what several agents know.
  class Builder {
   public:
    void learn(const Clock& clock) {
      if (!clock.entries_ || clock.entries_ == last_) return;
      last_ = clock.entries_;
      if (entries_.size() < last_->size()) entries_.resize(last_->size());
      for (std::size_t i = 0; i < last_->size(); ++i) entries_[i] = std::max(entries_[i], (*last_)[i]);
    }
    /// Covers what `agent` did before `time`.
    void learn(Agent agent, Time time) {
      if (entries_.size() <= agent) entries_.resize(agent + 1);
      entries_[agent] = std::max(entries_[agent], time);
    }
    [[nodiscard]] Clock build() const { return Clock(entries_); }

   private:
    std::vector<Time> entries_;
    std::shared_ptr<const std::vector<Time>> last_;
  };

  Clock() = default;

  /// What both clocks cover.
  [[nodiscard]] Clock meet(const Clock& other) const {
    if (!entries_ || !other.entries_) return {};
    std::vector<Time> common(std::min(entries_->size(), other.entries_->size()));
    for (std::size_t i = 0; i < common.size(); ++i) common[i] = std::min((*entries_)[i], (*other.entries_)[i]);
    return Clock(std::move(common));
  }

  /// What all the clocks cover. There is at least one.
  [[nodiscard]] static Clock meet(std::span<const Clock> clocks) {
    Clock common = clocks.front();
    for (std::size_t i = 1; i < clocks.size(); ++i) {
      if (!clocks[i].same_as(clocks[i - 1])) common = common.meet(clocks[i]);
    }
    return common;
  }

  /// The same, and also what `agent` did before `time`.
  [[nodiscard]] Clock with(Agent agent, Time time) const {
    if ((*this)[agent] >= time) return *this;
    std::vector<Time> entries = entries_ ? *entries_ : std::vector<Time>();
    if (entries.size() <= agent) entries.resize(agent + 1);
    entries[agent] = time;
    return Clock(std::move(entries));
  }

  /// The same, with nothing known of `count` agents.
  [[nodiscard]] Clock without(Agent first, Agent count) const {
    if (!entries_ || entries_->size() <= first) return *this;
    std::vector<Time> entries = *entries_;
    std::fill_n(entries.begin() + first, std::min<std::size_t>(count, entries.size() - first), 0);
    return Clock(std::move(entries));
  }

 private:
  explicit Clock(std::vector<Time> entries) : entries_(std::make_shared<const std::vector<Time>>(std::move(entries))) {}

  std::shared_ptr<const std::vector<Time>> entries_;
};

}  // namespace kerneq::exec
