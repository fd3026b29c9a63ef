// Tensor maps, and the look-up through which libraries reach the driver without linking it.

namespace {

void check_map_storage(const CUtensorMap* encoded) {
  if (encoded == nullptr || number(encoded) % 64 != 0)
    refuse("a CUtensorMap must itself lie at a multiple of 64 bytes");
}

/// All of a map but its box.
TensorMap map_of(CUtensorMapDataType type, cuuint32_t rank, void* address, const cuuint64_t* extents,
                 const cuuint64_t* strides, const cuuint32_t* steps, CUtensorMapInterleave interleave,
                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  // The atomicities follow the swizzle of 128 bytes among the driver's enumerators.
  const unsigned span = std::min<unsigned>(swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  if (is_on_host(address)) not_modelled("a tensor map of host memory");
  if (unsigned(type) > unsigned(TensorMap::Element::b6_padded) ||
      swizzle - span > unsigned(TensorMap::Atomicity::bytes64))
    not_modelled("a tensor map with an unknown type or swizzle");
  if (unsigned(interleave) > CU_TENSOR_MAP_INTERLEAVE_32B || unsigned(promotion) > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
      unsigned(fill) > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA) {
    refuse("the driver refuses this tensor map: its interleave, L2 promotion or fill is none of the enumerators");
  }
  TensorMap map;
  map.address = number(address);
  map.rank = saturated<std::uint8_t>(rank);
  map.element = static_cast<TensorMap::Element>(type);
  map.interleave = interleave;
  map.swizzle = static_cast<TensorMap::Swizzle>(span);
  map.atomicity = static_cast<TensorMap::Atomicity>(swizzle - span);
  map.fills_with_nan = fill;
  for (unsigned axis = 0; axis < rank && rank <= TensorMap::kMostAxes; ++axis) {
    map.extents[axis] = extents[axis];
    map.steps[axis] = saturated<std::uint8_t>(steps[axis]);
    if (axis > 0) map.strides[axis - 1] = strides[axis - 1];
  }
  return map;
}

CUresult encode_map(CUtensorMap* encoded, const TensorMap& map) {
  check_map_storage(encoded);
  if (const char* rule = broken_rule(map)) refuse(std::string("the driver refuses this tensor map: ") + rule);
  if (capability < 90) refuse("tensor maps need sm_90 or later, and arch is sm_" + std::to_string(capability));
  std::memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TensorMap map = map_of(type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill);
  for (unsigned axis = 0; axis < rank && rank <= TensorMap::kMostAxes; ++axis)
    map.box[axis] = saturated<std::uint16_t>(box[axis]);
  return encode_map(encoded, map);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                 const cuuint64_t* extents, const cuuint64_t* strides, const int* lower_corner,
                                 const int* upper_corner, cuuint32_t channels, cuuint32_t pixels,
                                 const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  TensorMap map = map_of(type, rank, address, extents, strides, steps, interleave, swizzle, promotion, fill);
  map.is_im2col = 1;
  map.box = {saturated<std::uint16_t>(channels), saturated<std::uint16_t>(pixels)};
  for (unsigned axis = 1; axis + 1 < rank && rank <= TensorMap::kMostAxes; ++axis) {
    if (!set_corners(map, axis, lower_corner[axis - 1], upper_corner[axis - 1]))
      refuse(std::string("the driver refuses this tensor map: ") + kCornerRule);
  }
  return encode_map(encoded, map);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* encoded, void* address) {
  check_map_storage(encoded);
  TensorMap map;
  std::memcpy(&map, encoded, sizeof map);
  map.address = number(address);
  return encode_map(encoded, map);
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult* status) {
  *function = own_function(name);
  if (*function == nullptr) not_modelled(name);
  if (status != nullptr) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPoint(name, function, flags, status);
}
CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  if (status != nullptr) *status = CU_GET_PROC_ADDRESS_SUCCESS;
  return static_cast<CUresult>(cudaGetDriverEntryPoint(name, function, flags, nullptr));
}

}  // extern "C"
