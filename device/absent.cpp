// What a build without nvcc has in place of `CudaGpu`.
#include "device.h"

namespace kerneq::device {

Gpu& find_gpu() { throw Absent("this kerneq was built without nvcc"); }

}  // namespace kerneq::device
