// What a call of cuBLAS computes, as the stand-in tells it to kerneq. For each row i, column j and batch:
//
//   x = alpha * a_scale * b_scale * (the sum over k of a * b) + beta * c_scale * c + bias
//   d = d_scale * epilogue(x)
//
// Every operand has a stride along each of the four axes, so transposes, vectors, scalars and broadcasts are no special
// cases: `axpy` is a sum of one term with no b. The stand-in is compiled with this header too.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace kerneq::capture {

// NOLINTBEGIN(performance-enum-size): a product is sent as its words, so it has no padding.
enum class Element : std::uint64_t { f64, f32, tf32, f16, bf16, e4m3, e5m2, e2m1, ue4m3, ue8m0, s32, s8, bit };

enum class Epilogue : std::uint64_t {
  none,
  relu,
  gelu,           ///< by tanh. It stores x in `auxiliary`, if there is one.
  relu_gradient,  ///< x where the bit of `auxiliary` is set, and 0 elsewhere
  gelu_gradient,  ///< x times the slope of GELU at `auxiliary`
  relu_mask,      ///< in place of all the above, d is a byte with a bit for each term whose a is positive
};

struct Operand {
  enum class Kind : std::uint64_t {
    absent,   ///< 1 as a factor, and 0 as an addend
    literal,  ///< `word` has its bits
    strided,  ///< `word` is its address
    listed,   ///< `word` is the address of a pointer for each batch
    /// A scale for each block of a or b along k, in cuBLAS's tiles of 128 rows and 4 blocks. Only the batch's stride
    /// counts.
    tiled,
  };

  Kind kind = Kind::absent;
  Element element = Element::f32;
  std::uint64_t word = 0;
  /// Strides, in elements.
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t term = 0;
  std::int64_t batch = 0;

  [[nodiscard]] bool is_present() const { return kind != Kind::absent; }
  [[nodiscard]] bool is_in_memory() const { return is_present() && kind != Kind::literal; }
};
// NOLINTEND(performance-enum-size)

[[nodiscard]] constexpr std::int64_t bits_of(Element element) {
  constexpr std::array kBits{64, 32, 32, 16, 16, 8, 8, 4, 8, 8, 32, 8, 1};
  return kBits.at(static_cast<std::size_t>(element));
}

/// How many terms share a tiled scale.
[[nodiscard]] constexpr std::int64_t block_of(Element scale) { return scale == Element::ue4m3 ? 16 : 32; }

struct Product {
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t terms = 1;
  std::int64_t batches = 1;
  Element sum = Element::f32;      ///< what the terms are added in
  Element factors = Element::f32;  ///< what the library may cut an a and b of f32 to
  Element scaling = Element::f32;  ///< what x is computed in
  Epilogue epilogue = Epilogue::none;
  std::uint64_t works_in_place = 0;  ///< whether a cell of d may be the element of a or b that it is made from
  Operand a, b, c, d, alpha, beta, bias, auxiliary, a_scale, b_scale, c_scale, d_scale;

  [[nodiscard]] std::array<const Operand*, 12> operands() const {
    return {&a, &b, &c, &d, &alpha, &beta, &bias, &auxiliary, &a_scale, &b_scale, &c_scale, &d_scale};
  }
};

/// The numbers of a `Verb::product`.
[[nodiscard]] inline std::vector<std::uint64_t> numbers_of(std::uint64_t stream, const Product& product) {
  std::vector<std::uint64_t> numbers(1 + sizeof product / 8, stream);
  std::memcpy(&numbers[1], &product, sizeof product);
  return numbers;
}

[[nodiscard]] inline Product product_in(const std::vector<std::uint64_t>& numbers) {
  Product product;
  std::memcpy(static_cast<void*>(&product), &numbers.at(numbers.size() - sizeof product / 8), sizeof product);
  return product;
}

}  // namespace kerneq::capture
