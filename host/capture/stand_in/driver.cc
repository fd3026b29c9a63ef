// Tensor maps, and the look-up through which libraries reach the driver without linking it.

namespace {

void check_map_storage(const CUtensorMap* encoded) {
  if (encoded == nullptr || number(encoded) % 64 != 0)
    refuse("a CUtensorMap must itself lie at a multiple of 64 bytes");
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  check_map_storage(encoded);
  if (is_on_host(address)) not_modelled("a tensor map of host memory");
  if (type > CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ) not_modelled("a tensor map of a packed type");
  if (swizzle > CU_TENSOR_MAP_SWIZZLE_128B) not_modelled("a swizzle of atoms other than 16 bytes");
  if (unsigned(interleave) > CU_TENSOR_MAP_INTERLEAVE_32B || unsigned(promotion) > CU_TENSOR_MAP_L2_PROMOTION_L2_256B ||
      unsigned(fill) > CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA) {
    refuse("the driver refuses this tensor map: its interleave, L2 promotion or fill is none of the enumerators");
  }
  TensorMap map;
  map.address = number(address);
  map.rank = saturated<std::uint8_t>(rank);
  map.element = static_cast<TensorMap::Element>(type);
  map.interleave = interleave;
  map.swizzle = static_cast<TensorMap::Swizzle>(swizzle);
  map.fills_with_nan = fill;
  for (unsigned axis = 0; axis < rank && rank <= TensorMap::kMostAxes; ++axis) {
    map.extents[axis] = extents[axis];
    map.box[axis] = saturated<std::uint16_t>(box[axis]);
    map.steps[axis] = saturated<std::uint8_t>(steps[axis]);
    if (axis > 0) map.strides[axis - 1] = strides[axis - 1];
  }
  if (const char* rule = broken_rule(map)) refuse(std::string("the driver refuses this tensor map: ") + rule);
  if (capability < 90) refuse("tensor maps need sm_90 or later, and arch is sm_" + std::to_string(capability));
  std::memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* encoded, void* address) {
  check_map_storage(encoded);
  TensorMap map;
  std::memcpy(&map, encoded, sizeof map);
  map.address = number(address);
  if (const char* rule = broken_rule(map)) refuse(std::string("the driver refuses this tensor map: ") + rule);
  std::memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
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
