#include "exec/memory/footprint.h"

namespace kerneq::exec {
namespace {

bool continues(const Range& range, const Range& next) {
  return range.tensor == next.tensor && range.column == next.column && range.begin + range.length == next.begin;
}

void append(std::vector<Range>& ranges, const Range& element) {
  if (!ranges.empty() && continues(ranges.back(), element)) {
    ++ranges.back().length;
  } else {
    ranges.push_back(element);
  }
}

class Footprint {
 public:
  Footprint(Context& context, Memory& memory, Origins& origins, Template& made)
      : context_(context), memory_(memory), origins_(origins), made_(made) {}

  void add_tensor(std::uint32_t tensor, Type type) {
    std::int64_t last = -1;
    memory_.region(Layout::of_tensor(tensor)).for_each([&](std::int64_t offset, Granule& granule) {
      const std::int64_t element = offset / byte_size(type);
      if (std::exchange(last, element) != element) add_element(tensor, type, element, granule);
    });
  }

  void finish() {
    for (const Range& range : initial_reads_) origins_.depend_on(range);
  }

 private:
  /// An element that is written in parts: they are joined, and any that was left alone is read.
  Granule joined(std::uint32_t tensor, Type type, std::int64_t element, const Granule& touched, bool& partial) {
    const AllocationId id = Layout::of_tensor(tensor);
    Region& region = memory_.region(id);
    const unsigned bytes = region.granule_bytes();
    Drifts& drifts = context_.values.drifts();
    Granule whole = touched;
    whole.settled.update = {};
    for (unsigned done = 0; done < byte_size(type); done += bytes) {
      Granule& part = region.at(element * byte_size(type) + done);
      if (part.touched) drifts.pin(drifts.combine(part.drift, -1, whole.drift));
      part.drift = whole.drift;
      if (part.settled.written != term::kFalse) whole.settled.writer = part.settled.writer;
      whole.settled.written = context_.store().either(whole.settled.written, part.settled.written);
    }
    for (unsigned done = 0; done < byte_size(type); done += bytes) {
      const Place place{id, element * byte_size(type) + done, bytes};
      Granule& part = region.at(place.offset);
      if (whole.settled.written != term::kFalse) {
        const Value value = memory_.shadow().resolve(part, place, part.settled, whole.settled.writer);
        whole.settled.value =
            done == 0 ? value : context_.values.concat(value, 8 * bytes, whole.settled.value, 8 * done);
      }
      partial |= part.settled.written != term::kTrue || part.settled.update.is_atomic();
      whole.settled.history = std::max(whole.settled.history, part.settled.history);
      whole.used_initial |= part.used_initial;
      whole.read_epoch |= part.read_epoch;
    }
    return whole;
  }

  void add_element(std::uint32_t tensor, Type type, std::int64_t element, Granule granule) {
    bool partial = false;
    if (memory_.region(Layout::of_tensor(tensor)).granule_bytes() < byte_size(type)) {
      granule = joined(tensor, type, element, granule, partial);
    }
    const Range range{tensor, origins_.column(tensor, granule.drift), element, 1};
    const Content& content = granule.settled;
    if (granule.used_initial) append(initial_reads_, range);
    if (content.written == term::kFalse) return append(made_.reads, range);

    const Piece piece{range,
                      made_.cells.size(),
                      content.update,
                      content.history,
                      content.written != term::kTrue,
                      granule.read_epoch != 0,
                      partial};
    made_.cells.push_back({context_.values.element(content.value, held_as(content.update, type)), content.written,
                           content.writer, made_.launch});
    const auto traits = [](const Piece& p) {
      return std::tie(p.update, p.history, p.conditional, p.also_read, p.partial);
    };
    if (!made_.pieces.empty() && continues(made_.pieces.back(), piece) &&
        traits(made_.pieces.back()) == traits(piece)) {
      ++made_.pieces.back().length;
    } else {
      made_.pieces.push_back(piece);
    }
  }

  Context& context_;
  Memory& memory_;
  Origins& origins_;
  Template& made_;
  std::vector<Range> initial_reads_;
};

}  // namespace

void record_footprint(Context& context, Memory& memory, Origins& origins, std::span<const Tensor> tensors,
                      Template& made) {
  memory.shadow().end_epoch();
  Footprint footprint(context, memory, origins, made);
  for (const std::uint32_t i : memory.shadowed_tensors()) footprint.add_tensor(i, tensors[i].type);
  footprint.finish();
}

}  // namespace kerneq::exec
