// The words of PTX, as types. Text becomes these once, when an instruction is made, and no pass reads text again.
//
// A word that no pass needs is `unknown`, which is no error: it matters only if a thread gets to it. To teach kerneq a
// word, add it to its list here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/types.h"

// WORD(x) is spelt as it is named. SPELT(x, text) is for text that C++ does not allow as a name.
// clang-format off
#define KERNEQ_PTX_OPCODES(WORD, SPELT)                                                                                \
  /* Up to `xor`, these write their first operand and do nothing else. */                                              \
  WORD(abs) WORD(add) SPELT(and_, "and") WORD(bfe) WORD(bfi) WORD(bfind) WORD(bmsk) WORD(brev) WORD(clz) WORD(cnot)    \
  WORD(copysign) WORD(cos) WORD(cvt) WORD(cvta) WORD(div) WORD(dp2a) WORD(dp4a) WORD(ex2) WORD(fma) WORD(fns)          \
  WORD(isspacep) WORD(lg2) WORD(lop3) WORD(mad) WORD(mad24) WORD(max) WORD(min) WORD(mov) WORD(mul) WORD(mul24)        \
  WORD(neg) SPELT(not_, "not") SPELT(or_, "or") WORD(popc) WORD(prmt) WORD(rcp) WORD(rem) WORD(rsqrt) WORD(sad)        \
  WORD(selp) WORD(set) WORD(setp) WORD(shf) WORD(shl) WORD(shr) WORD(sin) WORD(slct) WORD(sqrt) WORD(sub) WORD(szext)  \
  WORD(tanh) WORD(testp) SPELT(xor_, "xor")                                                                            \
  /* Up to `wmma`, these write it too, unless it is an address, but have or depend on an effect. */                    \
  WORD(activemask) WORD(addc) SPELT(alloca_, "alloca") WORD(atom) WORD(call) WORD(createpolicy) WORD(elect)            \
  WORD(getctarank) WORD(ld) WORD(ldmatrix) WORD(ldu) WORD(madc) WORD(mapa) WORD(match) WORD(mbarrier) WORD(mma)        \
  WORD(clusterlaunchcontrol)                                                                                           \
  WORD(movmatrix) WORD(redux) WORD(shfl) WORD(stacksave) WORD(subc) WORD(vote) WORD(wmma)                              \
  /* The rest. */                                                                                                      \
  WORD(bar) WORD(barrier) WORD(bra) WORD(brx) WORD(cp) WORD(exit) WORD(fence) WORD(griddepcontrol) WORD(membar)        \
  WORD(nanosleep) WORD(prefetch) WORD(prefetchu) WORD(red) WORD(ret) WORD(setmaxnreg) WORD(st) WORD(stackrestore)      \
  WORD(stmatrix) WORD(tcgen05) WORD(tensormap) WORD(trap) WORD(vmad) WORD(wgmma)

#define KERNEQ_PTX_MODIFIERS(WORD, SPELT)                                                                              \
  /* State spaces, and vectors. */                                                                                     \
  WORD(global) WORD(shared) SPELT(shared_cta, "shared::cta") SPELT(shared_cluster, "shared::cluster") WORD(local)      \
  SPELT(const_, "const") WORD(param) SPELT(param_entry, "param::entry") SPELT(param_func, "param::func") WORD(to)      \
  WORD(v2) WORD(v4) WORD(v8)                                                                                           \
  /* The memory model. */                                                                                              \
  WORD(weak) SPELT(volatile_, "volatile") WORD(relaxed) WORD(acquire) WORD(release) WORD(acq_rel) WORD(sc) WORD(cta)   \
  WORD(cluster) WORD(gl) WORD(gpu) WORD(sys) WORD(proxy) WORD(async) WORD(mbarrier_init)                               \
  /* Caches. Any other word that starts as `L1_policy` or `L2_policy` is spelt is one of those. */                     \
  WORD(ca) WORD(cg) WORD(cs) WORD(lu) WORD(cv) WORD(wb) WORD(wt) WORD(nc) WORD(L1) WORD(L2) SPELT(L1_policy, "L1::")   \
  SPELT(L2_policy, "L2::") SPELT(L2_cache_hint, "L2::cache_hint") WORD(fractional) WORD(range) WORD(cvt)               \
  /* Floats. */                                                                                                        \
  WORD(rn) WORD(rm) WORD(rp) WORD(rz) WORD(rni) WORD(rmi) WORD(rpi) WORD(rzi) WORD(rna) WORD(approx) WORD(full)        \
  WORD(ftz) WORD(noftz) WORD(sat) WORD(satfinite) WORD(relu) WORD(NaN) WORD(xorsign) WORD(abs) WORD(finite)            \
  WORD(infinite) WORD(number) WORD(notanumber)                                                                         \
  /* Comparisons. From `lt` to `geu` they are in the order of their `Outcomes`. */                                     \
  WORD(lt) WORD(eq) WORD(le) WORD(gt) WORD(ne) WORD(ge) WORD(num) WORD(nan) WORD(ltu) WORD(equ) WORD(leu) WORD(gtu)    \
  WORD(neu) WORD(geu) WORD(lo) WORD(ls) WORD(hi) WORD(hs)                                                              \
  /* Integers and bits. */                                                                                             \
  WORD(wide) WORD(cc) WORD(l) WORD(r) WORD(clamp) WORD(wrap) WORD(shiftamt) WORD(f4e) WORD(b4e) WORD(rc8) WORD(ecl)    \
  WORD(ecr) WORD(rc16)                                                                                                 \
  /* Atomics and reductions. */                                                                                        \
  WORD(add) WORD(min) WORD(max) SPELT(and_, "and") SPELT(or_, "or") SPELT(xor_, "xor") WORD(exch) WORD(cas) WORD(inc)  \
  WORD(dec) WORD(popc)                                                                                                 \
  /* Control, warps and barriers. */                                                                                   \
  WORD(uni) WORD(idx) WORD(sync) WORD(aligned) WORD(warp) WORD(up) WORD(down) WORD(bfly) WORD(all) WORD(any)           \
  WORD(ballot) WORD(red) WORD(arrive) WORD(wait) WORD(launch_dependents)                                               \
  /* mbarriers. */                                                                                                     \
  WORD(mbarrier) WORD(init) WORD(inval) WORD(arrive_drop) WORD(test_wait) WORD(try_wait) WORD(expect_tx)               \
  WORD(complete_tx) WORD(parity) WORD(noComplete) WORD(noinc)                                                          \
  /* Asynchronous copies. The ranks are in order. */                                                                   \
  WORD(commit_group) WORD(wait_group) WORD(wait_all) WORD(bulk) WORD(bulk_group) WORD(read) WORD(reduce)               \
  WORD(prefetch) WORD(tensor) WORD(tile) SPELT(rank1, "1d") SPELT(rank2, "2d") SPELT(rank3, "3d") SPELT(rank4, "4d")   \
  SPELT(rank5, "5d") SPELT(complete_bytes, "mbarrier::complete_tx::bytes") SPELT(multicast, "multicast::cluster")      \
  /* Launch control. The axes are in order. */                                                                         \
  WORD(try_cancel) WORD(query_cancel) WORD(is_canceled) SPELT(multicast_all, "multicast::cluster::all")                \
  SPELT(first_ctaid, "get_first_ctaid") SPELT(first_ctaid_x, "get_first_ctaid::x")                                     \
  SPELT(first_ctaid_y, "get_first_ctaid::y") SPELT(first_ctaid_z, "get_first_ctaid::z")                                \
  /* Tensor memory. */                                                                                                 \
  WORD(alloc) WORD(dealloc) WORD(relinquish_alloc_permit) WORD(ld) WORD(st) WORD(cp) WORD(commit)                      \
  SPELT(wait_ld, "wait::ld") SPELT(wait_st, "wait::st") SPELT(fence_before_sync, "fence::before_thread_sync")          \
  SPELT(fence_after_sync, "fence::after_thread_sync") SPELT(arrive_one, "mbarrier::arrive::one")                       \
  SPELT(cta_group_1, "cta_group::1") SPELT(cta_group_2, "cta_group::2") SPELT(shape_32x32b, "32x32b")                  \
  SPELT(shape_16x64b, "16x64b") SPELT(shape_16x128b, "16x128b") SPELT(shape_16x256b, "16x256b")                        \
  SPELT(shape_16x32bx2, "16x32bx2") SPELT(shape_128x256b, "128x256b") SPELT(shape_128x128b, "128x128b")                \
  SPELT(shape_64x128b, "64x128b") SPELT(shape_32x128b, "32x128b") WORD(warpx4) SPELT(warpx2_02_13, "warpx2::02_13")    \
  SPELT(warpx2_01_23, "warpx2::01_23") WORD(x8) WORD(x16) WORD(x32) WORD(x64) WORD(x128) SPELT(pack_16b, "pack::16b")  \
  SPELT(unpack_16b, "unpack::16b") SPELT(kind_f16, "kind::f16") SPELT(kind_tf32, "kind::tf32")                         \
  SPELT(kind_i8, "kind::i8") WORD(block16) WORD(block32)                                                               \
  /* Tensor maps. */                                                                                                   \
  WORD(tensormap) SPELT(tensormap_generic, "tensormap::generic") WORD(replace) WORD(cp_fenceproxy) WORD(b1024)         \
  WORD(global_address) WORD(rank) WORD(box_dim) WORD(global_dim) WORD(global_stride) WORD(element_stride)              \
  WORD(elemtype) WORD(interleave_layout) WORD(swizzle_mode) WORD(fill_mode)                                            \
  /* Sparse and block-scaled matrices, their packed rows, and further modes of tensor copies. */                       \
  SPELT(sp_ordered, "sp::ordered_metadata") SPELT(kind_f8f6f4, "kind::f8f6f4") SPELT(kind_mxf8f6f4, "kind::mxf8f6f4")  \
  SPELT(kind_mxf4, "kind::mxf4") SPELT(kind_mxf4nvf4, "kind::mxf4nvf4") WORD(block_scale)                              \
  SPELT(scale_vec_1x, "scale_vec::1X") SPELT(scale_vec_2x, "scale_vec::2X") SPELT(scale_vec_4x, "scale_vec::4X")       \
  WORD(b8x16) WORD(b6x16_p32) WORD(b4x16_p64) WORD(swizzle_atomicity) WORD(im2col) WORD(im2col_no_offs)                \
  SPELT(gather4, "tile::gather4") SPELT(scatter4, "tile::scatter4")                                                    \
  /* Matrices. */                                                                                                      \
  WORD(row) WORD(col) WORD(x1) WORD(x2) WORD(x4) WORD(trans) WORD(load) WORD(store) WORD(mma) WORD(mma_async)          \
  WORD(fence) WORD(sp) SPELT(matrix_a, "a") SPELT(matrix_b, "b") SPELT(matrix_c, "c") SPELT(matrix_d, "d")
// clang-format on

namespace kerneq::ptx {

#define KERNEQ_WORD(name) name,
#define KERNEQ_SPELT(name, text) name,
enum class Opcode : std::uint8_t { KERNEQ_PTX_OPCODES(KERNEQ_WORD, KERNEQ_SPELT) unknown };
/// A dotted word other than a type. `shape` stands for one such as `.m16n8k16`, whose numbers its instruction holds.
enum class Modifier : std::uint16_t { KERNEQ_PTX_MODIFIERS(KERNEQ_WORD, KERNEQ_SPELT) shape, unknown };
#undef KERNEQ_WORD
#undef KERNEQ_SPELT

[[nodiscard]] Opcode opcode_named(std::string_view word);
[[nodiscard]] Modifier modifier_named(std::string_view word);
/// For a word that is in the lists above.
[[nodiscard]] std::string_view name_of(Opcode opcode);
[[nodiscard]] std::string_view name_of(Modifier modifier);

/// A type, such as `.s32` or `.f16x2`.
struct OperandType {
  enum class Class : std::uint8_t { bits, unsigned_integer, signed_integer, floating, predicate };
  Class kind = Class::bits;
  unsigned width = 32;  ///< of one element
  unsigned count = 1;   ///< of elements that are packed in the operand
  Type format = Type::f32;
  bool is_tf32 = false;  ///< an f32 of which tensor cores read only the top 19 bits

  [[nodiscard]] bool is_float() const { return kind == Class::floating; }
  [[nodiscard]] bool is_signed() const { return kind == Class::signed_integer; }
  [[nodiscard]] unsigned total_width() const { return width * count; }
  /// The width of a plain integer of 16 to 64 bits, and otherwise 0.
  [[nodiscard]] unsigned integer_width() const {
    return !is_float() && count == 1 && width >= 16 && width <= 64 ? width : 0;
  }
  /// The type of one element, as a tensor would have it.
  [[nodiscard]] Type element() const;

  auto operator<=>(const OperandType&) const = default;
};

[[nodiscard]] constexpr OperandType bit_type(unsigned width) { return {.width = width}; }
[[nodiscard]] constexpr OperandType integer_type(bool is_signed, unsigned width) {
  return {is_signed ? OperandType::Class::signed_integer : OperandType::Class::unsigned_integer, width};
}
[[nodiscard]] constexpr OperandType float_type(Type format) {
  return {OperandType::Class::floating, bit_size(format), 1, format};
}
inline constexpr OperandType kPredicate{OperandType::Class::predicate, 1};
inline constexpr OperandType kWord = integer_type(false, 32);
inline constexpr OperandType kTf32{.kind = OperandType::Class::floating, .is_tf32 = true};

[[nodiscard]] std::optional<OperandType> type_named(std::string_view word);
[[nodiscard]] std::string name_of(OperandType type);

/// `.m16n8k16`. `k` is 0 in `.m8n8`.
struct MatrixShape {
  unsigned m = 0;
  unsigned n = 0;
  unsigned k = 0;

  bool operator==(const MatrixShape&) const = default;
};
[[nodiscard]] std::optional<MatrixShape> shape_named(std::string_view word);

enum class Space : std::uint8_t { global, constant, shared, local, parameter };
/// `.shared::cluster` is shared memory too: that of all the CTAs of the cluster.
[[nodiscard]] std::optional<Space> space_of(Modifier modifier);

/// For `.rn` and its kin, and for `.rni` and its kin.
[[nodiscard]] std::optional<Rounding> rounding_of(Modifier modifier);

/// A comparison, as the set of outcomes for which it holds: `.leu` is kLess | kEqual | kUnordered.
using Outcomes = unsigned;
inline constexpr Outcomes kLess = 1;
inline constexpr Outcomes kEqual = 2;
inline constexpr Outcomes kGreater = 4;
inline constexpr Outcomes kUnordered = 8;
/// 0 for a modifier that is no comparison.
[[nodiscard]] Outcomes outcomes_of(Modifier modifier);
/// Whether it is `.lo`, `.ls`, `.hi` or `.hs`, which compare as unsigned whatever the type.
[[nodiscard]] constexpr bool compares_unsigned(Modifier modifier) {
  return modifier >= Modifier::lo && modifier <= Modifier::hs;
}

/// PTX ISA, "Special Registers". Those up to `cluster_nctaid` have an axis.
enum class Special : std::uint8_t {
  tid,
  ntid,
  ctaid,
  nctaid,
  clusterid,
  nclusterid,
  cluster_ctaid,
  cluster_nctaid,
  cluster_ctarank,
  cluster_nctarank,
  laneid,
  dynamic_smem_size,
  is_explicit_cluster,
  lanemask,
  unknown,
};

}  // namespace kerneq::ptx
