#include "capture/allocations.h"

#include <fmt/core.h>

#include <bit>

#include "capture/guesses.h"
#include "capture/transfers.h"
#include "exec/memory/layout.h"

namespace kerneq::capture {

std::size_t Allocations::add(const std::string& name, std::uint64_t bytes, const Location& where,
                             std::optional<std::string> initial) {
  blocks_[tensors_.size()] = {bytes, std::move(initial)};
  tensors_.push_back({.name = name, .role = Role::scratch, .where = where});
  return tensors_.size() - 1;
}

void Allocations::allocate(const Request& request, std::optional<Work> born) {
  const Location where{std::filesystem::path(request.where.file).filename(), request.where.line};
  Block& block = blocks_[add(fmt::format("{}({})", request.text, where.str()), request.numbers[0], request.where)];
  block.can_be_freed = true;
  block.life.born = std::move(born);
}

void Allocations::free(const Request& request, Order& order) {
  const std::uint64_t address = request.numbers[0];
  const auto found = blocks_.find(tensor_at(address, tensors_).value_or(tensors_.size()));
  if (found == blocks_.end() || !found->second.can_be_freed || address != tensor_address(found->first)) {
    throw InputError(request.where, "the pointer that is freed is not one that the host code was given by cudaMalloc");
  }
  Block& block = found->second;
  if (block.life.freed) throw InputError(request.where, tensors_[found->first].name + " is freed twice");
  // cudaFree waits for the device, but not if the memory came from a stream.
  if (request.verb == Verb::free && !block.life.born) order.join_device();
  block.life.freed = request.verb == Verb::free ? order.host() : order.enqueue(request.numbers[1]).clock;
}

void Allocations::suggest_type(std::uint64_t address, Type type) {
  const auto found = blocks_.find(tensor_at(address, tensors_).value_or(tensors_.size()));
  if (found == blocks_.end() || found->second.type || found->second.bytes % byte_size(type) != 0) return;
  // A word holds any bytes, and a number would lose the payload of a NaN.
  const bool as_word = found->second.initial || type == Type::boolean;
  found->second.type = as_word ? unsigned_type(byte_size(type)) : type;
}

std::optional<Type> Allocations::type_at(std::uint64_t address) const {
  const auto position = tensor_at(address, tensors_);
  if (!position) return std::nullopt;
  return blocks_.contains(*position) ? blocks_.at(*position).type : tensors_[*position].type;
}

void Allocations::spread_types() {
  // Twice reaches data that is staged in one allocation, and used from another.
  for (int pass = 0; pass < 2; ++pass) {
    for (const auto& [target, source] : copies_) {
      if (const auto type = type_at(source)) suggest_type(target, *type);
      if (const auto type = type_at(target)) suggest_type(source, *type);
    }
  }
}

void Allocations::finish() {
  spread_types();
  for (auto& [position, block] : blocks_) {
    if (const auto guess = block.type ? std::nullopt : float_type_of(block.sample))
      suggest_type(tensor_address(position), *guess);
  }
  spread_types();
  for (auto& [position, block] : blocks_) {
    Tensor& tensor = tensors_[position];
    tensor.type = block.type.value_or(unsigned_type(std::size_t{1} << std::countr_zero(block.bytes | 4U)));
    const unsigned size = byte_size(tensor.type);
    tensor.shape = {static_cast<std::int64_t>(block.bytes / size)};
    if (!block.initial) continue;
    tensor.values.resize(block.initial->empty() ? 1 : tensor.elements());
    for (std::size_t at = 0; at < block.initial->size(); at += size)
      tensor.values[at / size] = static_cast<Number>(word_in(*block.initial, at, size));
  }
}

std::vector<Life> Allocations::lives() const {
  std::vector<Life> all(tensors_.size());
  for (const auto& [position, block] : blocks_) all[position] = block.life;
  return all;
}

}  // namespace kerneq::capture
