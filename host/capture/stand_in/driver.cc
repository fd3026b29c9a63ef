// Tensor maps, and the look-up through which libraries reach the driver without linking it.

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  using kerneq::saturated;
  using kerneq::TensorMap;
  if (type > CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ) not_modelled("a tensor map of a packed type");
  if (swizzle > CU_TENSOR_MAP_SWIZZLE_128B) not_modelled("a swizzle of atoms other than 16 bytes");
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
  std::memcpy(encoded, &map, sizeof map);
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* encoded, void* address) {
  if (number(address) % 16 != 0) refuse("a tensor map's address must be a multiple of 16 bytes");
  std::memcpy(encoded, &address, sizeof address);
  return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult* status) {
  *function = dlsym(RTLD_DEFAULT, name);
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
