// The parts of the standard library that references use, as device code. `device_source` puts these names in the place
// of the real ones.
//
// Memory is set and copied an element at a time, so that floats stay floats. What ends the program is a call that
// returns, since one that does not would be another way out of each loop around it.
#include <cstddef>
#include <initializer_list>
#include <limits>
#include <type_traits>

#define KERNEQ_INLINE __device__ __forceinline__
#define KERNEQ_FOR _Pragma("unroll 1") for

extern "C" __device__ void kerneq_stop_an_assert_that_fails();
extern "C" __device__ void kerneq_stop_a_call_to_abort();
extern "C" __device__ void kerneq_stop_a_call_to_exit();
extern "C" __device__ void kerneq_stop_a_vector_that_grows();
extern "C" __device__ void kerneq_stop_an_exception();

/// C converts `void*` to any pointer.
struct KerneqMemory {
  void* start;
  template <class T>
  KERNEQ_INLINE operator T*() const {
    return static_cast<T*>(start);
  }
};

/// What memory of unknown type is moved in.
template <class T>
using KerneqUnit = std::conditional_t<std::is_void<T>::value, unsigned char, std::remove_cv_t<T>>;

namespace std {

constexpr int kerneq_stdout = 1;
constexpr int kerneq_stderr = 2;
template <class... A>
KERNEQ_INLINE void kerneq_printf(A...) {}
template <class... A>
KERNEQ_INLINE void kerneq_fprintf(int, A...) {}
KERNEQ_INLINE void kerneq_puts(const char*) {}
template <class... A>
KERNEQ_INLINE void kerneq___assert_fail(A...) {
  kerneq_stop_an_assert_that_fails();
}
KERNEQ_INLINE void kerneq_abort() { kerneq_stop_a_call_to_abort(); }
KERNEQ_INLINE void kerneq_exit(int) { kerneq_stop_a_call_to_exit(); }

template <class T>
KERNEQ_INLINE void* kerneq_memset(T* target, int byte, size_t bytes) {
  using Unit = KerneqUnit<T>;
  if (bytes % sizeof(Unit) != 0) return memset(target, byte, bytes);
  Unit value;
  memset(&value, byte, sizeof value);
  KERNEQ_FOR(size_t i = 0; i < bytes / sizeof(Unit); ++i) static_cast<Unit*>(target)[i] = value;
  return target;
}

template <class T, class U>
KERNEQ_INLINE void* kerneq_memcpy(T* target, const U* source, size_t bytes) {
  using Unit = KerneqUnit<T>;
  if constexpr (is_same<Unit, KerneqUnit<U>>::value && !is_array<Unit>::value) {
    if (bytes % sizeof(Unit) == 0) {
      KERNEQ_FOR(size_t i = 0; i < bytes / sizeof(Unit); ++i) {
        static_cast<Unit*>(target)[i] = static_cast<const Unit*>(source)[i];
      }
      return target;
    }
  }
  return memcpy(target, source, bytes);
}

KERNEQ_INLINE KerneqMemory kerneq_malloc(size_t bytes) { return {malloc(bytes)}; }
KERNEQ_INLINE KerneqMemory kerneq_aligned_alloc(size_t, size_t bytes) { return {malloc(bytes)}; }
KERNEQ_INLINE KerneqMemory kerneq_calloc(size_t count, size_t size) {
  return {kerneq_memset(static_cast<unsigned*>(malloc(count * size)), 0, count * size)};
}

template <class T>
struct kerneq_numeric_limits : numeric_limits<T> {
#define KERNEQ_LIMIT(name, real)                               \
  static constexpr T name##_value = numeric_limits<T>::real(); \
  __host__ __device__ static constexpr T name() { return name##_value; }
  KERNEQ_LIMIT(max, max)
  KERNEQ_LIMIT(min, min)
  KERNEQ_LIMIT(kerneq_max, max)
  KERNEQ_LIMIT(kerneq_min, min)
  KERNEQ_LIMIT(lowest, lowest)
  KERNEQ_LIMIT(epsilon, epsilon)
  KERNEQ_LIMIT(infinity, infinity)
  KERNEQ_LIMIT(quiet_NaN, quiet_NaN)
};

template <class T>
KERNEQ_INLINE constexpr T kerneq_max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
KERNEQ_INLINE constexpr T kerneq_min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
KERNEQ_INLINE constexpr T kerneq_clamp(T value, T low, T high) {
  return value < low ? low : high < value ? high : value;
}
template <class T>
KERNEQ_INLINE void kerneq_swap(T& a, T& b) {
  T first = static_cast<T&&>(a);
  a = static_cast<T&&>(b);
  b = static_cast<T&&>(first);
}

template <class A, class B>
struct kerneq_pair {
  A first;
  B second;
};
template <class A, class B>
KERNEQ_INLINE kerneq_pair<A, B> kerneq_make_pair(A a, B b) {
  return {a, b};
}

template <class T>
KERNEQ_INLINE ptrdiff_t kerneq_distance(const T* first, const T* last) {
  return last - first;
}
template <class T, class N, class V>
KERNEQ_INLINE T* kerneq_fill_n(T* first, N count, V value) {
  KERNEQ_FOR(N i = 0; i < count; ++i) first[i] = value;
  return first + (count > 0 ? count : 0);
}
template <class T, class V>
KERNEQ_INLINE void kerneq_fill(T* first, T* last, V value) {
  KERNEQ_FOR(; first != last; ++first)* first = value;
}
template <class T, class V>
KERNEQ_INLINE void kerneq_iota(T* first, T* last, V value) {
  KERNEQ_FOR(; first != last; ++first, ++value)* first = value;
}
template <class T, class U, class F>
KERNEQ_INLINE U* kerneq_transform(T* first, T* last, U* target, F map) {
  KERNEQ_FOR(; first != last; ++first, ++target)* target = map(*first);
  return target;
}
template <class T, class U, class V, class F>
KERNEQ_INLINE V* kerneq_transform(T* first, T* last, U* other, V* target, F map) {
  KERNEQ_FOR(; first != last; ++first, ++other, ++target)* target = map(*first, *other);
  return target;
}
template <class T, class U>
KERNEQ_INLINE U* kerneq_copy(T* first, T* last, U* target) {
  KERNEQ_FOR(; first != last; ++first, ++target)* target = *first;
  return target;
}
template <class T, class N, class U>
KERNEQ_INLINE U* kerneq_copy_n(T* first, N count, U* target) {
  return kerneq_copy(first, first + (count > 0 ? count : 0), target);
}
template <class T>
KERNEQ_INLINE void kerneq_reverse(T* first, T* last) {
  KERNEQ_FOR(ptrdiff_t i = 0; i < (last - first) / 2; ++i) kerneq_swap(first[i], last[-1 - i]);
}
template <class T, class V>
KERNEQ_INLINE V kerneq_accumulate(T* first, T* last, V sum) {
  KERNEQ_FOR(; first != last; ++first) sum = sum + *first;
  return sum;
}
template <class T, class V, class F>
KERNEQ_INLINE V kerneq_accumulate(T* first, T* last, V sum, F add) {
  KERNEQ_FOR(; first != last; ++first) sum = add(sum, *first);
  return sum;
}
template <class T, class U, class V>
KERNEQ_INLINE V kerneq_inner_product(T* first, T* last, U* other, V sum) {
  KERNEQ_FOR(; first != last; ++first, ++other) sum = sum + *first * *other;
  return sum;
}

/// Where an extreme element is. It holds the element too, so that `*max_element(...)` is no read at an index from data.
template <class T>
struct KerneqExtreme {
  T* place;
  remove_cv_t<T> value;
  KERNEQ_INLINE operator T*() const { return place; }
  KERNEQ_INLINE remove_cv_t<T> operator*() const&& { return value; }
  KERNEQ_INLINE T& operator*() const& { return *place; }
};
template <class T, class U>
KERNEQ_INLINE ptrdiff_t kerneq_distance(const T* first, KerneqExtreme<U> last) {
  return last.place - first;
}
template <bool kIsMax, class T>
KERNEQ_INLINE KerneqExtreme<T> kerneq_extreme(T* first, T* last) {
  if (first == last) return {last, {}};
  ptrdiff_t place = 0;
  remove_cv_t<T> best = *first;
  KERNEQ_FOR(ptrdiff_t i = 1; i < last - first; ++i) {
    if (kIsMax ? best < first[i] : first[i] < best) {
      place = i;
      best = first[i];
    }
  }
  return {first + place, best};
}
template <class T>
KERNEQ_INLINE KerneqExtreme<T> kerneq_max_element(T* first, T* last) {
  return kerneq_extreme<true>(first, last);
}
template <class T>
KERNEQ_INLINE KerneqExtreme<T> kerneq_min_element(T* first, T* last) {
  return kerneq_extreme<false>(first, last);
}

#define KERNEQ_ELEMENTS(CONST)                                              \
  KERNEQ_INLINE CONST T* data() CONST { return elements; }                  \
  KERNEQ_INLINE CONST T* begin() CONST { return elements; }                 \
  KERNEQ_INLINE CONST T* end() CONST { return elements + size(); }          \
  KERNEQ_INLINE CONST T& front() CONST { return elements[0]; }              \
  KERNEQ_INLINE CONST T& back() CONST { return elements[size() - 1]; }      \
  KERNEQ_INLINE CONST T& operator[](size_t i) CONST { return elements[i]; } \
  KERNEQ_INLINE CONST T& at(size_t i) CONST {                               \
    if (i >= size()) kerneq_stop_an_exception();                            \
    return elements[i];                                                     \
  }

template <class T, size_t N>
struct kerneq_array {
  T elements[N];

  KERNEQ_ELEMENTS()
  KERNEQ_ELEMENTS(const)
  KERNEQ_INLINE constexpr size_t size() const { return N; }
  KERNEQ_INLINE void kerneq_fill(T value) { kerneq_fill_n(elements, N, value); }
};

/// It cannot grow, except from nothing.
template <class T>
class kerneq_vector {
  static_assert(is_trivially_copyable<T>::value, "a vector of vectors is not modelled");

 public:
  using value_type = T;
  using size_type = size_t;

  kerneq_vector() = default;
  KERNEQ_INLINE explicit kerneq_vector(size_t count, T value = T()) { assign(count, value); }
  template <class U>
  KERNEQ_INLINE kerneq_vector(U* first, U* last) {
    assign(first, last);
  }
  KERNEQ_INLINE kerneq_vector(initializer_list<T> values) { assign(values.begin(), values.end()); }
  KERNEQ_INLINE kerneq_vector(const kerneq_vector& other) { assign(other.begin(), other.end()); }
  KERNEQ_INLINE kerneq_vector& operator=(const kerneq_vector& other) {
    assign(other.begin(), other.end());
    return *this;
  }

  KERNEQ_ELEMENTS()
  KERNEQ_ELEMENTS(const)
  KERNEQ_INLINE size_t size() const { return count_; }
  KERNEQ_INLINE bool empty() const { return count_ == 0; }
  KERNEQ_INLINE void assign(size_t count, T value) { kerneq_fill_n(with_room(count), count, value); }
  template <class U>
  KERNEQ_INLINE void assign(U* first, U* last) {
    kerneq_copy(first, last, with_room(last - first));
  }
  KERNEQ_INLINE void resize(size_t count, T value = T()) {
    if (count > count_) assign(count, value);
    count_ = count;
  }

 private:
  KERNEQ_INLINE T* with_room(size_t count) {
    if (elements == nullptr) {
      elements = static_cast<T*>(malloc(count * sizeof(T)));
      __builtin_assume(elements != nullptr);
    } else if (count > count_) {
      kerneq_stop_a_vector_that_grows();
    }
    count_ = count;
    return elements;
  }

  T* elements = nullptr;
  size_t count_ = 0;
};

template <class T, size_t N>
KERNEQ_INLINE T* kerneq_begin(T (&array)[N]) {
  return array;
}
template <class T, size_t N>
KERNEQ_INLINE T* kerneq_end(T (&array)[N]) {
  return array + N;
}
template <class Range>
KERNEQ_INLINE auto kerneq_begin(Range& range) -> decltype(range.begin()) {
  return range.begin();
}
template <class Range>
KERNEQ_INLINE auto kerneq_end(Range& range) -> decltype(range.end()) {
  return range.end();
}

}  // namespace std

using std::kerneq___assert_fail, std::kerneq_abort, std::kerneq_aligned_alloc, std::kerneq_calloc, std::kerneq_exit,
    std::kerneq_fprintf, std::kerneq_malloc, std::kerneq_memcpy, std::kerneq_memset, std::kerneq_printf,
    std::kerneq_puts, std::kerneq_stderr, std::kerneq_stdout;

namespace kerneq_c {
#define KERNEQ_OF_DOUBLES(name)       \
  template <class... A>               \
  KERNEQ_INLINE double name(A... a) { \
    return ::name(double(a)...);      \
  }
KERNEQ_INLINE int abs(int a) { return ::abs(a); }
// clang-format off
KERNEQ_OF_DOUBLES(fabs) KERNEQ_OF_DOUBLES(floor) KERNEQ_OF_DOUBLES(ceil) KERNEQ_OF_DOUBLES(round)
KERNEQ_OF_DOUBLES(rint) KERNEQ_OF_DOUBLES(trunc) KERNEQ_OF_DOUBLES(sqrt) KERNEQ_OF_DOUBLES(exp) KERNEQ_OF_DOUBLES(exp2)
KERNEQ_OF_DOUBLES(log) KERNEQ_OF_DOUBLES(log2) KERNEQ_OF_DOUBLES(pow) KERNEQ_OF_DOUBLES(tanh) KERNEQ_OF_DOUBLES(sin)
KERNEQ_OF_DOUBLES(cos) KERNEQ_OF_DOUBLES(erf) KERNEQ_OF_DOUBLES(fmod) KERNEQ_OF_DOUBLES(fmax) KERNEQ_OF_DOUBLES(fmin)
// clang-format on
}  // namespace kerneq_c
