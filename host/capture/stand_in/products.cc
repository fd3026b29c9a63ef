// What cuBLAS and cuBLASLt share: their types, and how a call becomes a `Product`.
//
// A toolkit may lack cuBLAS's headers. The user's code then cannot call it, and these three files are empty.
#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#endif
#if CUBLAS_VER_MAJOR >= 12

namespace {

using Kind = Operand::Kind;
constexpr cublasStatus_t kDone = CUBLAS_STATUS_SUCCESS;
/// Not every release of the headers has it.
constexpr int kFp4Type = 33;

Element element_of(int type) {
  switch (type) {
    case CUDA_R_64F: return Element::f64;
    case CUDA_R_32F: return Element::f32;
    case CUDA_R_16F: return Element::f16;
    case CUDA_R_16BF: return Element::bf16;
    case CUDA_R_8F_E4M3: return Element::e4m3;
    case CUDA_R_8F_E5M2: return Element::e5m2;
    case kFp4Type: return Element::e2m1;
    case CUDA_R_32I: return Element::s32;
    case CUDA_R_8I: return Element::s8;
    default: not_modelled("cuBLAS with data type " + std::to_string(type));
  }
}

bool is_any(Element element, std::initializer_list<Element> elements) {
  return std::count(elements.begin(), elements.end(), element) != 0;
}

/// The types that a product is computed in. `math` is the mode of the handle.
Product computed_in(int compute, int math = CUBLAS_DEFAULT_MATH) {
  Product product;
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: product.sum = Element::f16; break;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: product.sum = Element::f64; break;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: product.sum = Element::s32; break;
    case CUBLAS_COMPUTE_32F:
      if ((math & 15) == CUBLAS_TF32_TENSOR_OP_MATH) product.factors = Element::tf32;
      if ((math & 15) == CUBLAS_TENSOR_OP_MATH) product.factors = Element::f16;
      break;
    case CUBLAS_COMPUTE_32F_PEDANTIC: break;
    case CUBLAS_COMPUTE_32F_FAST_16F: product.factors = Element::f16; break;
    case CUBLAS_COMPUTE_32F_FAST_16BF: product.factors = Element::bf16; break;
    case CUBLAS_COMPUTE_32F_FAST_TF32: product.factors = Element::tf32; break;
    default: not_modelled("cuBLAS with compute type " + std::to_string(compute));
  }
  product.scaling = product.sum;
  return product;
}

/// Whether the types are a row of the table in cuBLAS's manual, under `cublasGemmEx`.
bool has_usual_types(const Product& product) {
  const Element input = product.a.element;
  const Element output = product.d.element;
  if (product.b.element != input || product.c.element != output || product.scaling != product.sum) return false;
  if (product.sum == Element::s32) return input == Element::s8 && output == Element::s32;
  if (product.sum != Element::f32) return input == product.sum && output == product.sum;
  if (is_any(input, {Element::f16, Element::bf16})) return output == input || output == Element::f32;
  return is_any(input, {Element::f32, Element::s8}) && output == Element::f32;
}

Operand at(const void* address, Element element) { return {Kind::strided, element, number(address)}; }

using Stride = std::int64_t Operand::*;

/// Gives an operand the strides of a matrix whose neighbouring elements lie along `inner`.
Operand with_strides(Operand operand, Stride inner, Stride outer, std::int64_t leading) {
  operand.*inner = 1;
  operand.*outer = leading;
  return operand;
}

bool is_transposed(int operation) {
  if (operation < CUBLAS_OP_N || operation > CUBLAS_OP_C) refuse("an operation is not CUBLAS_OP_N, _T or _C");
  return operation != CUBLAS_OP_N;
}

void check_leading(const std::string& name, std::int64_t leading, std::int64_t extent) {
  if (leading >= std::max<std::int64_t>(extent, 1)) return;
  refuse("cuBLAS refuses this call: " + name + " is " + std::to_string(leading) + ", and must be at least " +
         std::to_string(std::max<std::int64_t>(extent, 1)));
}

/// An alpha or a beta.
Operand coefficient(const void* pointer, Element element, bool is_on_device) {
  if (pointer == nullptr) refuse("cuBLAS is given a null pointer for alpha or beta");
  if (is_on_device) return at(pointer, element);
  if (!is_on_host(pointer)) {
    if (is_among(managed, number(pointer))) give_up("has cuBLAS read alpha or beta from managed memory, on the host");
    refuse("alpha or beta is in device memory, and the pointer mode is that of the host");
  }
  Operand literal{Kind::literal, element};
  std::memcpy(&literal.word, pointer, bits_of(element) / 8);
  return literal;
}

bool is_zero(const Operand& operand) {
  const int sign_bits = operand.element == Element::s32 ? 0 : 1;
  return operand.kind == Kind::literal && operand.word << (64 - bits_of(operand.element) + sign_bits) == 0;
}

void check_on_device(const void* pointer) {
  if (pointer == nullptr) refuse("cuBLAS is given a null pointer for an operand");
  if (is_page_locked(number(pointer))) not_modelled("page-locked host memory in cuBLAS");
  if (is_on_host(pointer) && !is_among(managed, number(pointer)))
    refuse("cuBLAS is given host memory where it needs device memory");
}

struct Workspace {
  void* start = nullptr;
  std::size_t bytes = 0;
};

/// `function` may have the suffixes of cuBLAS's symbols.
cublasStatus_t enqueue(std::string function, Product product, cudaStream_t stream, Workspace workspace = {}) {
  function = function.substr(0, function.find('_'));
  if (std::min({product.rows, product.columns, product.terms, product.batches}) < 0)
    refuse(function + " is given a negative size");
  if (std::min({product.rows, product.columns, product.batches}) == 0) return kDone;
  if (product.terms == 0 || is_zero(product.alpha))
    product.a = product.b = product.alpha = product.a_scale = product.b_scale = {};
  if (is_zero(product.beta)) product.c = product.beta = product.c_scale = {};
  for (const Operand* operand : product.operands()) {
    if (operand->is_in_memory()) check_on_device(reinterpret_cast<void*>(operand->word));
  }
  // The library may leave anything in its workspace. Bytes of 0xff are NaNs, and other streams leave other bytes.
  if (workspace.bytes != 0) {
    check_on_device(workspace.start);
    const std::uint64_t queue = stream_number(stream);
    note(Verb::set, {queue, workspace.bytes, 1, number(workspace.start), workspace.bytes, 0xff - queue % 0x7f},
         function + "_workspace");
  }
  note(Verb::product, numbers_of(stream_number(stream), product), function);
  return kDone;
}

}  // namespace

#endif
