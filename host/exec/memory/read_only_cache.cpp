// PTX ISA, "ld.global.nc": the cache is not coherent with the writes of its own launch.
//
// A write that follows the read cannot make it stale, so a kernel may still update a tensor in place.
#include "exec/memory/shadow.h"

namespace kerneq::exec {

Value Shadow::read_through_cache(Granule& granule, const Place& place, const Accessor& reader) {
  const Value value = read(granule, place, reader);
  if (granule.last_write == 0 && granule.settled.written == term::kFalse) return value;
  std::vector<const Record*> unordered;
  const Content earlier = visible(granule, place, &reader, unordered);
  return context_.marked(earlier.written,
                         {FaultCategory::race, context_.actor(reader.site), context_.actor(earlier.writer), place},
                         value, 8 * place.bytes);
}

}  // namespace kerneq::exec
