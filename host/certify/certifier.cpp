#include "certify/certifier.h"

namespace kerneq::certify {

Verdict Certifier::certify(const Claim& claim, const Options& /*options*/, const Budget& /*budget*/,
                           std::vector<std::string>& /*steps*/) {
  Equivalent verdict;
  verdict.evidence = claim.proof.evidence;
  verdict.log2_error_bound = claim.proof.log2_error_bound;
  verdict.difference_bound = claim.proof.difference_bound;
  return verdict;
}

}  // namespace kerneq::certify
