// cuBLASLt's matmul. A descriptor is a table of the attributes that are modelled, so any other gives `unknown`.
#if CUBLAS_VER_MAJOR >= 12

namespace {

// Not every release of the headers has these.
enum { kBatchMode = 8, kScaleModeOfA = 31, kScaleModeOfB, kScaleModeOfC, kScaleModeOfD };
enum { kOneScale, kScalesOf16, kScalesOf32, kScalesOfRows };

struct Attribute {
  std::size_t bytes;
  std::int64_t value = 0;
};

struct Descriptor {
  const char* kind;
  std::map<int, Attribute> attributes;

  std::int64_t operator[](int attribute) const { return attributes.at(attribute).value; }
  const void* pointer(int attribute) const { return reinterpret_cast<void*>((*this)[attribute]); }
};
/// By the address of the opaque struct, which may be the user's own.
std::map<const void*, Descriptor> descriptors;

Descriptor& described(const void* opaque) {
  if (descriptors.count(opaque) == 0) refuse("a descriptor of cuBLASLt was never created, or has been destroyed");
  return descriptors[opaque];
}

Attribute& attribute_of(const void* opaque, int attribute, const void* buffer, std::size_t bytes) {
  Descriptor& descriptor = described(opaque);
  const std::string name = "attribute " + std::to_string(attribute) + " of cuBLASLt's " + descriptor.kind;
  if (descriptor.attributes.count(attribute) == 0) not_modelled(name);
  Attribute& found = descriptor.attributes.at(attribute);
  if (bytes != 0 && (buffer == nullptr || bytes != found.bytes))
    refuse(name + " needs a buffer of " + std::to_string(found.bytes) + " bytes");
  return found;
}

cublasStatus_t set_attribute(const void* opaque, int attribute, const void* buffer, std::size_t bytes) {
  if (bytes == 0) refuse("an attribute of cuBLASLt is set from no bytes");
  std::int64_t& value = attribute_of(opaque, attribute, buffer, bytes).value = 0;
  std::memcpy(&value, buffer, bytes);
  if (bytes == 4) value = static_cast<std::int32_t>(value);
  return kDone;
}

cublasStatus_t get_attribute(const void* opaque, int attribute, void* buffer, std::size_t bytes, std::size_t* written) {
  const Attribute& found = attribute_of(opaque, attribute, buffer, bytes);
  if (bytes != 0) std::memcpy(buffer, &found.value, bytes);
  if (written != nullptr) *written = found.bytes;
  return kDone;
}

template <class Opaque>
cublasStatus_t destroy(Opaque* opaque) {
  if (descriptors.erase(opaque) != 0) delete opaque;
  return kDone;
}

/// A matrix after its operation.
struct Matrix {
  const Descriptor& layout;
  bool is_turned = false;

  std::int64_t height() const { return layout[is_turned ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS]; }
  std::int64_t width() const { return layout[is_turned ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS]; }
  std::int64_t batches() const { return layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]; }
  Element element() const { return element_of(layout[CUBLASLT_MATRIX_LAYOUT_TYPE]); }

  Operand operand(const std::string& name, const void* address, Stride down, Stride across) const {
    const std::int64_t order = layout[CUBLASLT_MATRIX_LAYOUT_ORDER];
    const std::int64_t leading = layout[CUBLASLT_MATRIX_LAYOUT_LD];
    if (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW) not_modelled("a tiled order of cuBLASLt");
    if (layout[CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET] != 0) not_modelled("a planar layout of cuBLASLt");
    const bool runs_across = is_turned != (order == CUBLASLT_ORDER_ROW);
    // C may be broadcast.
    if (name != "C" || leading != 0)
      check_leading("the leading dimension of " + name, leading, runs_across ? width() : height());
    Operand result = at(address, element());
    result.batch = layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET];
    if (layout[kBatchMode] != 0) result.kind = Kind::listed;
    return runs_across ? with_strides(result, across, down, leading) : with_strides(result, down, across, leading);
  }
};

bool is_narrow(Element element) { return is_any(element, {Element::e4m3, Element::e5m2, Element::e2m1}); }

/// One call, as it is put together. The rules are those of cuBLAS's manual, under `cublasLtMatmul`.
class Matmul {
 public:
  explicit Matmul(const Descriptor& settings)
      : settings_(settings), product_(computed_in(settings[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE])) {
    product_.scaling = element_of(settings[CUBLASLT_MATMUL_DESC_SCALE_TYPE]);
    if (settings[CUBLASLT_MATMUL_DESC_TRANSC] != CUBLAS_OP_N) refuse("cuBLASLt does not transpose C");
    if (settings[CUBLASLT_MATMUL_DESC_FILL_MODE] != CUBLAS_FILL_MODE_FULL) not_modelled("a fill mode of cuBLASLt");
  }

  void take_coefficients(const void* alpha, const void* beta) {
    const std::int64_t mode = settings_[CUBLASLT_MATMUL_DESC_POINTER_MODE];
    if (mode < 0 || mode > CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)
      refuse("the pointer mode is none of the enumerators");
    product_.alpha = coefficient(alpha, product_.scaling, mode != CUBLASLT_POINTER_MODE_HOST);
    product_.beta =
        mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO
            ? Operand{Kind::literal, product_.scaling}
            : coefficient(beta, product_.scaling,
                          mode == CUBLASLT_POINTER_MODE_DEVICE || mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    product_.alpha.row = mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    product_.beta.row = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST)
      product_.alpha.batch = settings_[CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE];
  }

  void take_matrices(const std::array<const void*, 4>& addresses, const std::array<const void*, 4>& layouts) {
    const Matrix a{described(layouts[0]), is_transposed(settings_[CUBLASLT_MATMUL_DESC_TRANSA])};
    const Matrix b{described(layouts[1]), is_transposed(settings_[CUBLASLT_MATMUL_DESC_TRANSB])};
    const Matrix d{described(layouts[3])};
    const bool reads_c = !is_zero(product_.beta);
    const Matrix c{described(layouts[2] != nullptr || reads_c ? layouts[2] : layouts[3])};
    product_.rows = d.height();
    product_.columns = d.width();
    product_.terms = a.width();
    product_.batches = d.batches();
    if (a.height() != d.height() || b.width() != d.width() || a.width() != b.height() ||
        (reads_c && (c.height() != d.height() || c.width() != d.width()))) {
      refuse("cuBLASLt refuses this call: the sizes of its matrices do not fit together");
    }
    if (a.batches() != d.batches() || b.batches() != d.batches() || (reads_c && c.batches() != d.batches()))
      not_modelled("cuBLASLt with layouts whose batch counts differ");
    product_.a = a.operand("A", addresses[0], &Operand::row, &Operand::term);
    product_.b = b.operand("B", addresses[1], &Operand::term, &Operand::column);
    product_.c = c.operand("C", addresses[2], &Operand::row, &Operand::column);
    product_.d = d.operand("D", addresses[3], &Operand::row, &Operand::column);
    if (!has_usual_types(product_) && !has_quantised_types())
      refuse("cuBLASLt does not support this mix of data types, compute type and scale type");
    if (is_narrow(product_.a.element)) check_narrow_layouts();
  }

  void take_scales() {
    product_.a_scale = scale(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, kScaleModeOfA, &Operand::row, product_.rows);
    product_.b_scale = scale(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, kScaleModeOfB, &Operand::column, product_.columns);
    if (settings_[kScaleModeOfC] != kOneScale || settings_[kScaleModeOfD] != kOneScale)
      not_modelled("cuBLASLt with block scales for C or D");
    product_.c_scale = scale(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, kScaleModeOfC);
    product_.d_scale = scale(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, kScaleModeOfD);
    if (settings_[kScaleModeOfA] != settings_[kScaleModeOfB]) refuse("cuBLASLt needs one scale mode for A and B");
    if ((product_.a.element == Element::e2m1) != (settings_[kScaleModeOfA] == kScalesOf16))
      refuse("cuBLASLt takes fp4 with scales of mode VEC16_UE4M3, and nothing else with either");
    if (product_.d_scale.is_present() && !is_narrow(product_.d.element))
      not_modelled("cuBLASLt with a scale for a D that is not fp8");
    for (const int attribute : {CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER,
                                CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER}) {
      if (settings_[attribute] != 0) not_modelled("cuBLASLt with an amax, or a scale for its auxiliary matrix");
    }
  }

  /// The epilogue's enumerator is made of these bits.
  void take_epilogue() {
    enum { kRelu = 2, kBias = 4, kOfRelu = 8, kSumsD = 16, kGelu = 32, kOfGelu = 64, kAuxiliary = 128 };
    const std::int64_t bits = settings_[CUBLASLT_MATMUL_DESC_EPILOGUE];
    if (bits == CUBLASLT_EPILOGUE_DEFAULT) return;
    if (product_.d.row != 1 || product_.d.kind == Kind::listed || product_.scaling == Element::s32)
      not_modelled("an epilogue of cuBLASLt with a row-major D, arrays of pointers or an integer scale type");
    switch (bits) {
      case CUBLASLT_EPILOGUE_BIAS: break;
      case CUBLASLT_EPILOGUE_RELU:
      case CUBLASLT_EPILOGUE_RELU_AUX:
      case CUBLASLT_EPILOGUE_RELU_AUX_BIAS:
      case CUBLASLT_EPILOGUE_RELU_BIAS: product_.epilogue = Epilogue::relu; break;
      case CUBLASLT_EPILOGUE_GELU:
      case CUBLASLT_EPILOGUE_GELU_BIAS:
      case CUBLASLT_EPILOGUE_GELU_AUX:
      case CUBLASLT_EPILOGUE_GELU_AUX_BIAS: product_.epilogue = Epilogue::gelu; break;
      case CUBLASLT_EPILOGUE_DRELU:
      case CUBLASLT_EPILOGUE_DRELU_BGRAD: product_.epilogue = Epilogue::relu_gradient; break;
      case CUBLASLT_EPILOGUE_DGELU:
      case CUBLASLT_EPILOGUE_DGELU_BGRAD: product_.epilogue = Epilogue::gelu_gradient; break;
      case CUBLASLT_EPILOGUE_BGRADA: return sum_into_bias(product_.a, &Operand::row, &Operand::term);
      case CUBLASLT_EPILOGUE_BGRADB: return sum_into_bias(product_.b, &Operand::column, &Operand::term);
      default: not_modelled("cuBLASLt's epilogue " + std::to_string(bits));
    }
    if (product_.epilogue > Epilogue::relu && product_.scaling == Element::f64)
      not_modelled("this epilogue of cuBLASLt in f64");
    if ((bits & kBias) != 0) product_.bias = bias();
    if ((bits & kAuxiliary) != 0 && (bits & kRelu) != 0) return store_mask();
    if ((bits & kAuxiliary) != 0) product_.auxiliary = auxiliary((bits & kOfRelu) != 0);
    if ((bits & kSumsD) != 0) sum_into_bias(product_.d, &Operand::row, &Operand::column);
  }

  cublasStatus_t finish(cudaStream_t stream, Workspace workspace) const {
    if (workspace.bytes != 0 && number(workspace.start) % 16 != 0) refuse("cuBLASLt's workspace is not aligned");
    enqueue("cublasLtMatmul", product_, stream, workspace);
    return second_ ? enqueue("cublasLtMatmul", *second_, stream) : kDone;
  }

 private:
  bool has_quantised_types() const {
    const Element a = product_.a.element;
    const Element b = product_.b.element;
    const Element c = product_.c.element;
    const Element d = product_.d.element;
    if (product_.scaling != Element::f32) return false;
    if (product_.sum == Element::s32) return a == Element::s8 && b == a && c == a && d == a;
    if (product_.sum != Element::f32 || !is_narrow(a) || !is_narrow(b) || bits_of(a) != bits_of(b)) return false;
    if (d == Element::e2m1) not_modelled("cuBLASLt with a D of fp4");
    if (a == Element::e5m2 && b == a) return false;
    return (is_any(c, {Element::f16, Element::bf16}) && (d == c || is_narrow(d))) || (c == Element::f32 && d == c);
  }

  void check_narrow_layouts() const {
    const Operand& a = product_.a;
    const Operand& b = product_.b;
    const bool has_blocks = settings_[kScaleModeOfA] == kScalesOf16 || settings_[kScaleModeOfA] == kScalesOf32;
    const int present = device_name.empty() ? capability : device().capability;
    if (const int least = has_blocks ? 100 : 89; present < least) {
      refuse("cuBLASLt needs sm_" + std::to_string(least) + " or later for these types, and this is sm_" +
             std::to_string(present));
    }
    if (a.term != 1 || b.term != 1) {
      if (present / 10 != 10) refuse("on this device, cuBLASLt takes fp8 and fp4 only with A transposed and B not");
      if (has_blocks) not_modelled("cuBLASLt with block scales, unless A is transposed and B is not");
    }
    for (const Operand* each : {&a, &b, &product_.d}) {
      const std::int64_t leading = std::max({each->row, each->column, each->term});
      if ((leading | each->batch) * bits_of(each->element) % 128 != 0 || each->word % 16 != 0)
        refuse("with fp8 or fp4, cuBLASLt needs matrices and their strides to be aligned to 16 bytes");
    }
  }

  Operand scale(int pointer, int mode, Stride along = nullptr, std::int64_t extent = 0) const {
    if (settings_[pointer] == 0 && settings_[mode] == kOneScale) return {};
    if (!is_narrow(product_.a.element)) not_modelled("cuBLASLt with scales for matrices that are not fp8 or fp4");
    Operand result = at(settings_.pointer(pointer), Element::f32);
    if (settings_[mode] == kOneScale) return result;
    if (settings_[mode] > kScalesOfRows || product_.a.kind == Kind::listed)
      not_modelled("cuBLASLt's scale mode " + std::to_string(settings_[mode]) + " with these layouts");
    if (settings_[mode] == kScalesOfRows) {
      result.*along = 1;
      result.batch = extent;
      if (product_.batches > 1) not_modelled("cuBLASLt with vectors of scales for a batch");
      return result;
    }
    result.kind = Kind::tiled;
    result.element = settings_[mode] == kScalesOf16 ? Element::ue4m3 : Element::ue8m0;
    const std::int64_t across = 4 * block_of(result.element);
    result.batch = (extent + 127) / 128 * ((product_.terms + across - 1) / across) * 512;
    return result;
  }

  Element type_or(int attribute, Element usual) const {
    return settings_[attribute] == -1 ? usual : element_of(settings_[attribute]);
  }

  Operand bias() const {
    Element usual = product_.d.element == Element::s8 ? Element::f32 : product_.d.element;
    if (is_narrow(product_.a.element)) usual = product_.c.element == Element::f16 ? Element::f16 : Element::bf16;
    const Element element = type_or(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, usual);
    if (element != usual) not_modelled("cuBLASLt with a bias that is not of the type that goes with D");
    Operand result = at(settings_.pointer(CUBLASLT_MATMUL_DESC_BIAS_POINTER), element);
    result.row = 1;
    result.batch = settings_[CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE];
    return result;
  }

  Operand auxiliary(bool is_mask) const {
    const Element element =
        is_mask ? Element::bit : type_or(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, product_.d.element);
    if (!is_mask && (bits_of(element) <= 8 || (element != product_.d.element && element != product_.c.element)))
      not_modelled("cuBLASLt with an auxiliary matrix of this type");
    Operand result = at(settings_.pointer(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER), element);
    result.row = 1;
    result.column = settings_[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD];
    result.batch = settings_[CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE];
    check_leading("EPILOGUE_AUX_LD", result.column, product_.rows);
    if (const int unit = is_mask ? 128 : 8; (result.column | result.batch) % unit != 0)
      refuse("cuBLASLt needs the strides of its auxiliary matrix to be multiples of " + std::to_string(unit));
    return result;
  }

  std::int64_t extent(Stride axis) const {
    return axis == &Operand::row ? product_.rows : axis == &Operand::column ? product_.columns : product_.terms;
  }

  /// The gradient of a bias is a second product, with no b.
  void sum_into_bias(const Operand& matrix, Stride kept, Stride summed) {
    if (bits_of(matrix.element) <= 8) not_modelled("cuBLASLt with the gradient of a bias from a quantised matrix");
    Product& sums = second_.emplace();
    sums.sum = sums.scaling = product_.sum;
    sums.rows = extent(kept);
    sums.terms = extent(summed);
    sums.batches = product_.batches;
    sums.a = {matrix.kind, matrix.element, matrix.word, matrix.*kept, 0, matrix.*summed, matrix.batch};
    sums.d = bias();
  }

  /// So is ReLU's mask, whose rows are bytes.
  void store_mask() {
    if (product_.rows % 8 != 0 || bits_of(product_.d.element) <= 8)
      not_modelled("cuBLASLt's mask of ReLU, for a quantised D or rows that are no multiple of 8");
    assume("cuBLASLt's mask of ReLU has a bit set only where D is positive");
    Product& mask = second_.emplace(Product{product_.rows / 8, product_.columns, 8, product_.batches});
    const Operand& d = product_.d;
    const Operand bits = auxiliary(true);
    mask.epilogue = Epilogue::relu_mask;
    mask.a = {d.kind, d.element, d.word, 8, d.column, 1, d.batch};
    mask.d = {bits.kind, Element::s8, bits.word, 1, bits.column / 8, 0, bits.batch / 8};
  }

  const Descriptor& settings_;
  Product product_;
  std::optional<Product> second_;
};

}  // namespace

extern "C" {

// A handle of cuBLAS is one of cuBLASLt too.
cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return cublasCreate_v2(reinterpret_cast<cublasHandle_t*>(handle));
}
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return cublasDestroy_v2(reinterpret_cast<cublasHandle_t>(handle));
}
std::size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
std::size_t cublasLtGetCudartVersion() { return CUDART_VERSION; }
const char* cublasLtGetStatusName(cublasStatus_t status) { return cublasGetStatusName(status); }
const char* cublasLtGetStatusString(cublasStatus_t status) { return cublasGetStatusString(status); }

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, std::size_t, cudaDataType type,
                                                 std::uint64_t rows, std::uint64_t columns, std::int64_t leading) {
  descriptors[layout] = {"matrix layout",
                         {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                          {CUBLASLT_MATRIX_LAYOUT_ORDER, {4, CUBLASLT_ORDER_COL}},
                          {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, std::int64_t(rows)}},
                          {CUBLASLT_MATRIX_LAYOUT_COLS, {8, std::int64_t(columns)}},
                          {CUBLASLT_MATRIX_LAYOUT_LD, {8, leading}},
                          {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                          {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8}},
                          {CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, {8}},
                          {kBatchMode, {4}}}};
  return kDone;
}
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, std::uint64_t rows,
                                          std::uint64_t columns, std::int64_t leading) {
  return cublasLtMatrixLayoutInit(*layout = new cublasLtMatrixLayoutOpaque_t, type, rows, columns, leading);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmul, std::size_t, cublasComputeType_t compute,
                                               cudaDataType scale) {
  descriptors[matmul] = {"matmul",
                         {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {4, compute}},
                          {CUBLASLT_MATMUL_DESC_SCALE_TYPE, {4, scale}},
                          {CUBLASLT_MATMUL_DESC_POINTER_MODE, {4, CUBLASLT_POINTER_MODE_HOST}},
                          {CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                          {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}},
                          {CUBLASLT_MATMUL_DESC_TRANSC, {4, CUBLAS_OP_N}},
                          {CUBLASLT_MATMUL_DESC_FILL_MODE, {4, CUBLAS_FILL_MODE_FULL}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, CUBLASLT_EPILOGUE_DEFAULT}},
                          {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, {8}},
                          {CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, {4, -1}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, {8}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, {8}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, {4, -1}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE, {8}},
                          {CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, {4}},
                          {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, {8}},
                          {CUBLASLT_MATMUL_DESC_FAST_ACCUM, {1}},
                          {kScaleModeOfA, {4, kOneScale}},
                          {kScaleModeOfB, {4, kOneScale}},
                          {kScaleModeOfC, {4, kOneScale}},
                          {kScaleModeOfD, {4, kOneScale}}}};
  return kDone;
}
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmul, cublasComputeType_t compute, cudaDataType scale) {
  return cublasLtMatmulDescInit(*matmul = new cublasLtMatmulDescOpaque_t, compute, scale);
}

// These only choose among algorithms, which all compute the same.
cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference, std::size_t) {
  descriptors[preference] = {"preference",
                             {{CUBLASLT_MATMUL_PREF_SEARCH_MODE, {4}},
                              {CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8}},
                              {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, CUBLASLT_REDUCTION_SCHEME_MASK}},
                              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, {4, 256}},
                              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, {4, 256}},
                              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, {4, 256}},
                              {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, {4, 256}},
                              {CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT, {4}},
                              {CUBLASLT_MATMUL_PREF_IMPL_MASK, {8, -1}}}};
  return kDone;
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return cublasLtMatmulPreferenceInit(*preference = new cublasLtMatmulPreferenceOpaque_t);
}

#define KERNEQ_DESCRIPTOR(name, Attributes)                                                                         \
  cublasStatus_t name##Destroy(name##_t opaque) { return destroy(opaque); }                                         \
  cublasStatus_t name##SetAttribute(name##_t opaque, Attributes attribute, const void* buffer, std::size_t bytes) { \
    return set_attribute(opaque, attribute, buffer, bytes);                                                         \
  }                                                                                                                 \
  cublasStatus_t name##GetAttribute(name##_t opaque, Attributes attribute, void* buffer, std::size_t bytes,         \
                                    std::size_t* written) {                                                         \
    return get_attribute(opaque, attribute, buffer, bytes, written);                                                \
  }
KERNEQ_DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t)
KERNEQ_DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t)
KERNEQ_DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t)

/// There is one algorithm, which needs no workspace. What cuBLASLt cannot do is refused when it is asked for.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t matmul,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int most,
                                              cublasLtMatmulHeuristicResult_t* results, int* count) {
  blas(handle);
  for (const void* opaque : std::initializer_list<const void*>{matmul, a, b, d, preference}) described(opaque);
  if (most < 1) refuse("cublasLtMatmulAlgoGetHeuristic is asked for no algorithms");
  results[0] = {};
  results[0].wavesCount = 1;
  return *count = 1, kDone;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t settings, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t of_a, const void* b, cublasLtMatrixLayout_t of_b, const void* beta,
                              const void* c, cublasLtMatrixLayout_t of_c, void* d, cublasLtMatrixLayout_t of_d,
                              const cublasLtMatmulAlgo_t*, void* workspace, std::size_t workspace_bytes,
                              cudaStream_t stream) {
  blas(handle);
  Matmul matmul(described(settings));
  matmul.take_coefficients(alpha, beta);
  matmul.take_matrices({a, b, c, d}, {of_a, of_b, of_c, of_d});
  matmul.take_scales();
  matmul.take_epilogue();
  return matmul.finish(stream, {workspace, workspace != nullptr ? workspace_bytes : 0});
}

}  // extern "C"

#endif
