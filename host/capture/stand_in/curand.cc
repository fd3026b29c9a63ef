// cuRAND's generators of floats, with which a whole program fills its inputs on the device.
//
// What one generates is an upload, of numbers that follow from its seed. They are not the library's.
#if __has_include(<curand.h>)
#include <curand.h>

struct curandGenerator_st {
  std::mt19937_64 engine;
  cudaStream_t stream = nullptr;
};

namespace {

template <class Float, class Distribution>
curandStatus_t generate(curandGenerator_t generator, Float* to, std::size_t count, Distribution distribution) {
  if (!is_whole_program) not_modelled("cuRAND");
  std::vector<Float> numbers(count);
  for (Float& each : numbers) each = distribution(generator->engine);
  cudaMemcpyAsync(to, numbers.data(), count * sizeof(Float), cudaMemcpyHostToDevice, generator->stream);
  return CURAND_STATUS_SUCCESS;
}

}  // namespace

extern "C" {

curandStatus_t curandCreateGenerator(curandGenerator_t* generator, curandRngType_t) {
  return *generator = new curandGenerator_st, CURAND_STATUS_SUCCESS;
}
curandStatus_t curandDestroyGenerator(curandGenerator_t generator) { return delete generator, CURAND_STATUS_SUCCESS; }
curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t generator, unsigned long long seed) {
  return generator->engine.seed(seed), CURAND_STATUS_SUCCESS;
}
curandStatus_t curandSetStream(curandGenerator_t generator, cudaStream_t stream) {
  return generator->stream = stream, CURAND_STATUS_SUCCESS;
}
curandStatus_t curandGenerateUniform(curandGenerator_t generator, float* to, std::size_t count) {
  return generate(generator, to, count, std::uniform_real_distribution<float>());
}
curandStatus_t curandGenerateUniformDouble(curandGenerator_t generator, double* to, std::size_t count) {
  return generate(generator, to, count, std::uniform_real_distribution<double>());
}
curandStatus_t curandGenerateNormal(curandGenerator_t generator, float* to, std::size_t count, float mean,
                                    float deviation) {
  return generate(generator, to, count, std::normal_distribution<float>(mean, deviation));
}
curandStatus_t curandGenerateNormalDouble(curandGenerator_t generator, double* to, std::size_t count, double mean,
                                          double deviation) {
  return generate(generator, to, count, std::normal_distribution<double>(mean, deviation));
}

}  // extern "C"

#endif
