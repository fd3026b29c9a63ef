#include "capture/product_kernel.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numbers>

#include "capture/product.h"
#include "lower/ptxas.h"

namespace kerneq::capture {
namespace {

using Kind = Operand::Kind;

constexpr std::int64_t kThreads = 256;
constexpr std::int64_t kMostCtasAlongY = 65535;
/// A tile of scales has 128 rows of 4 blocks, and row i starts at byte 16 * (i % 32) + 4 * (i / 32).
constexpr std::int64_t kTileRows = 128;
constexpr std::int64_t kTileBlocks = 4;
constexpr std::int64_t kTileBytes = kTileRows * kTileBlocks;

constexpr float kGeluCubic = 0.044715F;
constexpr auto kGeluScale = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);

std::int64_t divided_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

std::string_view name_of(Element element) {
  constexpr std::array kNames{"f64",  "f32",  "tf32",  "f16", "bf16", "e4m3", "e5m2",
                              "e2m1", "e4m3", "ue8m0", "s32", "s8",   "u8"};
  return kNames.at(static_cast<std::size_t>(element));
}

std::string literal(float value) { return fmt::format("0f{:08X}", std::bit_cast<std::uint32_t>(value)); }

/// The addresses of its first and its last element.
std::pair<std::int64_t, std::int64_t> ends_of(const Operand& operand, const Product& product) {
  auto ends = std::pair<std::int64_t, std::int64_t>(operand.word, operand.word);
  for (const std::int64_t reach : {operand.row * (product.rows - 1), operand.column * (product.columns - 1),
                                   operand.term * (product.terms - 1), operand.batch * (product.batches - 1)}) {
    (reach < 0 ? ends.first : ends.second) += reach * bits_of(operand.element) / 8;
  }
  return ends;
}

bool may_read_result(const Product& product) {
  const auto result = ends_of(product.d, product);
  return std::ranges::any_of(product.operands(), [&](const Operand* operand) {
    if (operand == &product.c || operand == &product.d || !operand->is_in_memory()) return false;
    const auto ends = ends_of(*operand, product);
    return operand->kind == Kind::listed || (ends.first <= result.second && result.first <= ends.second);
  });
}

/// The rows, the columns or the batches, as threads and CTAs.
struct Axis {
  std::string_view index;  ///< the register
  std::int64_t extent;
  std::int64_t threads = 1;

  [[nodiscard]] std::int64_t ctas() const { return divided_up(extent, threads); }
};

/// In the order of x, y and z. Neighbouring threads get neighbouring cells, which keeps the footprints simple.
std::array<Axis, 3> axes_of(const Product& product) {
  std::array<Axis, 3> axes{{{"%i", product.rows}, {"%j", product.columns}, {"%batch", product.batches}}};
  if (product.rows == 1 || (product.columns > 1 && std::abs(product.d.column) < std::abs(product.d.row)))
    std::swap(axes[0], axes[1]);
  axes[0].threads = std::min(axes[0].extent, kThreads);
  axes[1].threads = std::min(axes[1].extent, kThreads / axes[0].threads);
  if (product.a_scale.kind == Kind::tiled) axes[0].threads = axes[1].threads = 32;
  if (std::max(axes[1].ctas(), axes[2].ctas()) > kMostCtasAlongY) {
    std::swap(axes[0], *std::ranges::max_element(axes, {}, &Axis::ctas));
    axes[2].threads = 1;
  }
  return axes;
}

/// Each value gets a register of its own, which the functions pass by name.
class Writer {
 public:
  explicit Writer(const Product& product) : product_(product) {}

  Transfer write(const std::string& name, const Location& where) {
    Transfer made{.kernel = name};
    const std::array<Axis, 3> axes = axes_of(product_);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (axes.at(i).ctas() > (i == 0 ? INT32_MAX : kMostCtasAlongY))
        throw Undecided(fmt::format("{}: a call of {} with so many cells is not modelled", where.str(), name));
      made.grid.at(i) = static_cast<std::uint32_t>(axes.at(i).ctas());
      made.block.at(i) = static_cast<std::uint32_t>(axes.at(i).threads);
      find_index(axes.at(i), "xyz"[i]);
    }
    product_.epilogue == Epilogue::relu_mask ? compute_mask() : compute_cell();

    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < words_.size(); ++i) parameters.push_back(fmt::format(".param .u64 operand{}", i));
    made.ptx = fmt::format("{}{}\n.address_size 64\n.entry {}({}) {{\n  .reg .b64 %i, %j, %batch;\n{}{}  ret;\n}}\n",
                           lower::kModelMark, header(), name, absl::StrJoin(parameters, ", "), registers_, code_);
    made.words = words_;
    return made;
  }

 private:
  [[nodiscard]] std::string_view header() const {
    if (product_.a_scale.kind == Kind::tiled) return ".version 8.7\n.target sm_100a";
    return ".version 8.1\n.target sm_90";
  }

  template <class... Arguments>
  void emit(fmt::format_string<Arguments...> instruction, Arguments&&... arguments) {
    code_ += "  " + fmt::format(instruction, std::forward<Arguments>(arguments)...) + ";\n";
  }

  /// A width of 1 gives a predicate.
  std::string fresh(std::int64_t bits) {
    std::string name = fmt::format("%v{}", values_++);
    registers_ += fmt::format("  .reg .{} {};\n", bits == 1 ? "pred" : fmt::format("b{}", bits), name);
    return name;
  }

  template <class... Sources>
  std::string make(std::int64_t bits, std::string_view opcode, const Sources&... sources) {
    std::string result = fresh(bits);
    emit("{} {}{}", opcode, result, (fmt::format(", {}", sources) + ...));
    return result;
  }

  std::string zero(Element type) { return make(bits_of(type), fmt::format("mov.b{}", bits_of(type)), 0); }

  /// An empty factor is 1.
  std::string times(Element type, const std::string& a, const std::string& b) {
    if (a.empty() || b.empty()) return a + b;
    return make(bits_of(type), fmt::format("mul.{}.{}", type == Element::s32 ? "lo" : "rn", name_of(type)), a, b);
  }

  void accumulate(Element type, const std::string& sum, const std::string& a, const std::string& b) {
    if (a.empty() || b.empty()) return emit("add.{0} {1}, {1}, {2}", name_of(type), sum, a + b);
    emit("{0}.{1} {2}, {3}, {4}, {2}", type == Element::s32 ? "mad.lo" : "fma.rn", name_of(type), sum, a, b);
  }

  void find_index(const Axis& axis, char letter) {
    const std::string cta = make(32, "mov.u32", fmt::format("%ctaid.{}", letter));
    const std::string thread = make(64, "cvt.u64.u32", make(32, "mov.u32", fmt::format("%tid.{}", letter)));
    emit("mad.wide.u32 {}, {}, {}, {}", axis.index, cta, axis.threads, thread);
    if (axis.extent % axis.threads != 0) emit("@{} ret", make(1, "setp.ge.u64", axis.index, axis.extent));
  }

  /// Of the thread's first element.
  std::string address_of(const Operand& operand) {
    std::string address = make(64, "ld.param.u64", fmt::format("[operand{}]", words_.size()));
    words_.push_back(operand.word);
    const auto advance = [&](std::string_view index, std::int64_t bytes) {
      if (bytes != 0) address = make(64, "mad.lo.s64", index, bytes, address);
    };
    const auto bytes = [&](std::int64_t stride) { return stride * bits_of(operand.element) / 8; };
    if (operand.kind == Kind::listed) {
      advance("%batch", 8);
      address = make(64, "ld.global.u64", fmt::format("[{}]", address));
    } else {
      advance("%batch", bytes(operand.batch));
    }
    if (operand.kind == Kind::tiled) {
      const std::string_view row = &operand == &product_.a_scale ? "%i" : "%j";
      const std::int64_t tiles = divided_up(product_.terms, kTileBlocks * block_of(operand.element));
      advance(make(64, "shr.u64", row, 7), tiles * kTileBytes);
      advance(make(64, "and.b64", make(64, "shr.u64", row, 5), 3), kTileBlocks);
      advance(make(64, "and.b64", row, 31), 16);
    } else {
      advance("%j", bytes(operand.column));
      operand.element == Element::bit ? advance(make(64, "shr.u64", "%i", 3), 1) : advance("%i", bytes(operand.row));
    }
    return address;
  }

  std::string half_of(const std::string& pair, bool is_upper) {
    const std::string lower = fresh(16);
    const std::string upper = fresh(16);
    emit("mov.b32 {{{}, {}}}, {}", lower, upper, pair);
    return is_upper ? upper : lower;
  }

  std::string converted(const std::string& value, Element from, Element to) {
    if (from == to) return value;
    const std::string types = fmt::format("{}.{}", name_of(to), name_of(from));
    if (to == Element::s32) return make(32, "cvt." + types, value);
    if (to == Element::s8) return make(16, "cvt.rni.sat." + types, value);
    if (to == Element::tf32) return make(32, "cvt.rna." + types, value);
    if (bits_of(to) == 8) return make(16, fmt::format("cvt.rn.satfinite.{}x2.f32", name_of(to)), value, value);
    const bool is_exact = from == Element::f16 || from == Element::bf16;
    return make(bits_of(to), (is_exact ? "cvt." : "cvt.rn.") + types, value);
  }

  /// The element that is `position` past `address`.
  std::string load(Element element, const std::string& address, std::int64_t position, Element as,
                   std::string_view opcode = "ld.global") {
    const std::int64_t bits = bits_of(element);
    const std::string place = fmt::format("[{}+{}]", address, position * bits / 8);
    const std::string word = make(
        element == Element::e2m1 ? 8 : std::max<std::int64_t>(bits, 16),
        fmt::format("{}.{}{}", opcode, element == Element::s8 ? 's' : 'b', std::max<std::int64_t>(bits, 8)), place);
    if (bits > 8 || element == Element::s8) return converted(word, element, as);
    const Element wide = element == Element::ue8m0 ? Element::bf16 : Element::f16;
    const std::string pair = make(32, fmt::format("cvt.rn.{}x2.{}x2", name_of(wide), name_of(element)), word);
    const std::string value = converted(half_of(pair, bits == 4 && position % 2 != 0), wide, as);
    return element == Element::ue4m3 ? make(32, "abs.f32", value) : value;
  }

  /// For an operand that has no terms. It is empty if the operand is absent.
  std::string value_of(const Operand& operand) {
    if (operand.is_in_memory()) return load(operand.element, address_of(operand), 0, product_.scaling, read_only());
    if (!operand.is_present()) return "";
    const std::int64_t bits = bits_of(operand.element);
    return make(bits, fmt::format("mov.b{}", bits), fmt::format("{:#x}", operand.word));
  }

  void store(const Operand& operand, const std::string& address, const std::string& value) {
    emit("st.global.b{} [{}], {}", bits_of(operand.element), address,
         converted(value, product_.scaling, operand.element));
  }

  [[nodiscard]] std::string_view read_only() const {
    return product_.works_in_place != 0 ? "ld.global" : "ld.global.nc";
  }

  /// An operand, and the register that walks along its terms.
  struct Cursor {
    const Operand& operand;
    std::string address;
  };
  struct Cursors {
    Cursor a, b, a_scale, b_scale;
  };

  std::string factor(const Cursor& cursor, std::int64_t term) {
    if (cursor.address.empty()) return "";
    const Operand& operand = cursor.operand;
    const std::int64_t position = operand.kind == Kind::tiled ? term / block_of(operand.element) : term * operand.term;
    std::string value = load(operand.element, cursor.address, position, product_.sum, read_only());
    if (operand.element != Element::f32 || product_.factors == Element::f32) return value;
    value = converted(value, Element::f32, product_.factors);
    return product_.factors == Element::tf32 ? value : converted(value, product_.factors, Element::f32);
  }

  void add_terms(const std::string& sum, const Cursors& cursors, std::int64_t count) {
    std::string a_scale;
    std::string b_scale;
    for (std::int64_t term = 0; term < count; ++term) {
      if (term % block_of(product_.a_scale.element) == 0) {
        a_scale = factor(cursors.a_scale, term);
        b_scale = factor(cursors.b_scale, term);
      }
      const std::string a = times(product_.sum, factor(cursors.a, term), a_scale);
      const std::string b = times(product_.sum, factor(cursors.b, term), b_scale);
      accumulate(product_.sum, sum, a, b);
    }
  }

  /// A turn takes a whole tile of scales, so that every address is linear in the turn and the loop is summarised.
  std::string sum_of_terms() {
    const auto cursor = [&](const Operand& operand, bool moves) {
      return Cursor{operand, moves ? address_of(operand) : ""};
    };
    const bool is_tiled = product_.a_scale.kind == Kind::tiled;
    const Cursors cursors{cursor(product_.a, true), cursor(product_.b, product_.b.is_present()),
                          cursor(product_.a_scale, is_tiled), cursor(product_.b_scale, is_tiled)};
    const std::int64_t step = is_tiled ? kTileBlocks * block_of(product_.a_scale.element) : 1;
    std::string sum = zero(product_.sum);
    if (product_.terms >= step) {
      const std::string turn = make(64, "mov.u64", 0);
      code_ += "next_turn:\n";
      add_terms(sum, cursors, step);
      for (const Cursor* each : {&cursors.a, &cursors.b, &cursors.a_scale, &cursors.b_scale}) {
        const Operand& operand = each->operand;
        if (each->address.empty()) continue;
        emit("add.s64 {0}, {0}, {1}", each->address,
             operand.kind == Kind::tiled ? kTileBytes : step * operand.term * bits_of(operand.element) / 8);
      }
      emit("add.u64 {0}, {0}, 1", turn);
      emit("@{} bra next_turn", make(1, "setp.lt.u64", turn, product_.terms / step));
    }
    add_terms(sum, cursors, product_.terms % step);
    // The library does not say in which order it adds. An approximate division by 1 changes no real number, and keeps
    // the bits of this order from being taken for the library's.
    if (product_.sum == Element::f32 && product_.terms > 1) sum = make(32, "div.full.f32", sum, literal(1));
    return converted(sum, product_.sum, product_.scaling);
  }

  /// Adds beta * c to x. A beta on the device may turn out to be 0, and then c is not read.
  void add_c(const std::string& x) {
    const Element type = product_.scaling;
    const std::string beta = value_of(product_.beta);
    if (product_.beta.is_in_memory()) {
      emit("@{} bra without_c", make(1, fmt::format("setp.eq.{}", name_of(type)), beta, zero(type)));
    }
    const std::string c = load(product_.c.element, address_of(product_.c), 0, type);
    accumulate(type, x, times(type, beta, value_of(product_.c_scale)), c);
    if (product_.beta.is_in_memory()) code_ += "without_c:\n";
  }

  std::string float_op(std::string_view opcode, const auto&... sources) {
    return make(32, fmt::format("{}.f32", opcode), sources...);
  }

  /// GELU is x * gate, where gate = (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2.
  std::string gelu(const std::string& x, bool gives_slope) {
    const std::string cubic = float_op("mul", float_op("mul", x, x), literal(kGeluCubic));
    const std::string tanh =
        float_op("tanh.approx", float_op("mul", float_op("fma.rn", cubic, x, x), literal(kGeluScale)));
    const std::string gate = float_op("fma.rn", tanh, literal(0.5F), literal(0.5F));
    if (!gives_slope) return float_op("mul", x, gate);
    const std::string outer = float_op("sub", literal(1), float_op("mul", tanh, tanh));
    const std::string inner = float_op("mul", float_op("fma.rn", cubic, literal(3), literal(1)), literal(kGeluScale));
    return float_op("fma.rn", float_op("mul", x, literal(0.5F)), float_op("mul", outer, inner), gate);
  }

  std::string after_epilogue(const std::string& x) {
    const Element type = product_.scaling;
    switch (product_.epilogue) {
      case Epilogue::none:
      case Epilogue::relu_mask: break;
      case Epilogue::relu: return make(bits_of(type), fmt::format("max.{}", name_of(type)), x, zero(type));
      case Epilogue::gelu:
        if (product_.auxiliary.is_present()) store(product_.auxiliary, address_of(product_.auxiliary), x);
        return converted(gelu(converted(x, type, Element::f32), false), Element::f32, type);
      case Epilogue::gelu_gradient: {
        const std::string slope = gelu(converted(value_of(product_.auxiliary), type, Element::f32), true);
        return times(type, x, converted(slope, Element::f32, type));
      }
      case Epilogue::relu_gradient: {
        const std::string byte = make(32, "ld.global.u8", fmt::format("[{}]", address_of(product_.auxiliary)));
        const std::string mask = make(32, "shl.b32", 1, make(32, "and.b32", make(32, "cvt.u32.u64", "%i"), 7));
        const std::string is_set = make(1, "setp.ne.u32", make(32, "and.b32", byte, mask), 0);
        return make(bits_of(type), fmt::format("selp.b{}", bits_of(type)), x, zero(type), is_set);
      }
    }
    return x;
  }

  void compute_mask() {
    const std::string address = address_of(product_.a);
    std::string byte = zero(Element::s32);
    for (std::int64_t term = 0; term < product_.terms; ++term) {
      const std::string value = load(product_.a.element, address, term * product_.a.term, Element::f32);
      byte = make(32, "or.b32", byte, make(32, "selp.b32", 1 << term, 0, make(1, "setp.gt.f32", value, literal(0))));
    }
    emit("st.global.b8 [{}], {}", address_of(product_.d), byte);
  }

  void compute_cell() {
    const Element type = product_.scaling;
    const std::string cell = address_of(product_.d);
    const std::string x = zero(type);
    if (product_.c.is_present()) add_c(x);
    // An overlap must be a race even if one thread has both accesses. So the cell is written first, and the operands
    // are read through the read-only cache, which nothing orders after that.
    if (product_.works_in_place == 0 && may_read_result(product_)) store(product_.d, cell, x);
    if (product_.a.is_present()) {
      std::string scale = value_of(product_.alpha);
      for (const Operand* each : {&product_.a_scale, &product_.b_scale}) {
        if (each->kind != Kind::tiled) scale = times(type, scale, value_of(*each));
      }
      accumulate(type, x, scale, sum_of_terms());
    }
    if (product_.bias.is_present()) accumulate(type, x, value_of(product_.bias), "");
    const std::string result = after_epilogue(x);
    store(product_.d, cell, times(type, result, value_of(product_.d_scale)));
  }

  const Product& product_;
  std::vector<std::uint64_t> words_;
  std::string registers_;
  std::string code_;
  int values_ = 0;
};

std::optional<Type> type_of(Element element) {
  switch (element) {
    case Element::f64: return Type::f64;
    case Element::f32: return Type::f32;
    case Element::f16: return Type::f16;
    case Element::bf16: return Type::bf16;
    case Element::e4m3: return Type::e4m3;
    case Element::e5m2: return Type::e5m2;
    case Element::s32: return Type::i32;
    case Element::s8: return Type::i8;
    default: return std::nullopt;
  }
}

}  // namespace

Transfer product_kernel(const Record& request, const Location& where) {
  const Product product = product_in(request.numbers);
  return Writer(product).write(request.text, where);
}

std::vector<std::pair<std::uint64_t, Type>> operand_types(const Record& request) {
  const Product product = product_in(request.numbers);
  std::vector<std::pair<std::uint64_t, Type>> types;
  for (const Operand* operand : product.operands()) {
    const std::optional<Type> type = operand->kind == Kind::listed ? Type::u64 : type_of(operand->element);
    if (operand->is_in_memory() && type) types.emplace_back(operand->word, *type);
  }
  return types;
}

}  // namespace kerneq::capture
