// The common part of PyTorch's C++ interface, with a tensor that is only Python's object. See thin.py.
//
// What is here must mean what it means in PyTorch. Anything else is left out, so that a source which uses it does not
// compile and is given the real headers. The types that reach a kernel, such as Half, are PyTorch's own.
#include <Python.h>
#include <torch/headeronly/core/MemoryFormat.h>
#include <torch/headeronly/util/BFloat16.h>
#include <torch/headeronly/util/Half.h>
#ifdef KERNEQ_WITH_ACCESSORS
#include <torch/headeronly/core/TensorAccessor.h>
#endif

#include <algorithm>
#include <array>
#include <cfloat>
#include <climits>
#include <iostream>
#include <limits>
#include <optional>
#include <sstream>
#include <tuple>
#include <vector>

namespace kerneq_thin {

/// A reference to an object of Python, or to none.
class Object {
 public:
  Object() = default;
  Object(const Object& other) : raw_(other.raw_) { Py_XINCREF(raw_); }
  Object& operator=(Object other) { return std::swap(raw_, other.raw_), *this; }
  ~Object() {
    if (Py_IsInitialized()) Py_XDECREF(raw_);
  }
  /// Takes what a function of Python has returned, and throws its error if that is null.
  static Object made(PyObject* raw);
  static Object borrowed(PyObject* raw) { return Py_INCREF(raw), made(raw); }

  PyObject* get() const { return raw_; }
  PyObject* shared() const { return Py_XINCREF(raw_), raw_; }

 private:
  PyObject* raw_ = nullptr;
};

struct PythonError : std::exception {
  Object type, value;
  const char* what() const noexcept override { return "an error of PyTorch"; }
};

inline Object Object::made(PyObject* raw) {
  Object object;
  if ((object.raw_ = raw) != nullptr) return object;
  PythonError error;
  Object traceback;
  PyErr_Fetch(&error.type.raw_, &error.value.raw_, &traceback.raw_);
  throw error;
}

/// Converts to Python with `out`, and from it with `in`.
template <class T, class = void>
struct Cast;

template <class... Items>
Object tuple_of(const Items&... items) {
  return Object::made(PyTuple_Pack(sizeof...(items), Cast<std::decay_t<const Items>>::out(items).get()...));
}

/// Calls `answer` of thin.py.
template <class Result, class... Arguments>
Result ask(const char* question, const Arguments&... arguments) {
  const Object module = Object::made(PyImport_ImportModule("kerneq.inline.thin"));
  const Object answer = Object::made(PyObject_GetAttrString(module.get(), "answer"));
  const Object result = Object::made(PyObject_CallObject(answer.get(), tuple_of(question, arguments...).get()));
  if constexpr (!std::is_void_v<Result>) return Cast<Result>::in(result);
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace kerneq_thin

#define TORCH_CHECK(condition, ...)                                                         \
  if (!(condition)) {                                                                       \
    ::kerneq_thin::fail("Expected " #condition " to be true. " __VA_OPT__(, ) __VA_ARGS__); \
  }
#define AT_ASSERTM TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ERROR(...) ::kerneq_thin::fail(__VA_ARGS__)

namespace c10 {

using std::nullopt;
using std::optional;
using std::string_view;

template <class T>
class ArrayRef {
 public:
  ArrayRef() = default;
  ArrayRef(const T* first, size_t count) : first_(first), count_(count) {}
  ArrayRef(const T& one) : ArrayRef(&one, 1) {}
  ArrayRef(const std::vector<T>& items) : ArrayRef(items.data(), items.size()) {}
  ArrayRef(const std::initializer_list<T>& items) : ArrayRef(items.begin(), items.size()) {}

  const T* data() const { return first_; }
  const T* begin() const { return first_; }
  const T* end() const { return first_ + count_; }
  size_t size() const { return count_; }
  const T& operator[](size_t index) const { return first_[index]; }
  const T& back() const {
    TORCH_CHECK(count_ > 0);
    return end()[-1];
  }
  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.vec() == b.vec(); }

 private:
  const T* first_ = nullptr;
  size_t count_ = 0;
};
using IntArrayRef = ArrayRef<int64_t>;

// clang-format off
enum class ScalarType : int8_t { Byte, Char, Short, Int, Long, Half, Float, Double, Bool = 11, BFloat16 = 15 };
constexpr ScalarType kByte{0}, kChar{1}, kShort{2}, kInt{3}, kLong{4}, kHalf{5}, kFloat{6}, kDouble{7}, kBool{11}, kBFloat16{15};
// clang-format on
enum class DeviceType : int8_t { CPU = 0, Meta = 14 };
constexpr DeviceType kCPU = DeviceType::CPU, kMeta = DeviceType::Meta;
enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;

/// By their `ScalarType`.
using CppTypes = std::tuple<uint8_t, int8_t, int16_t, int, int64_t, Half, float, double, char*, char*, char*, bool,
                            char*, char*, char*, BFloat16>;
template <ScalarType type>
using CppType = std::tuple_element_t<std::size_t(type), CppTypes>;
template <class T, int type = 0>
constexpr ScalarType scalar_type_of() {
  if constexpr (std::is_same_v<std::remove_const_t<T>, CppType<ScalarType(type)>>) {
    return ScalarType(type);
  } else {
    return scalar_type_of<T, type + 1>();
  }
}

struct TypeMeta {
  ScalarType type;
  ScalarType toScalarType() const { return type; }
  bool operator==(const TypeMeta&) const = default;
  bool operator==(ScalarType other) const { return type == other; }
};

class Device {
 public:
  Device(DeviceType type, int index = -1) : type_(type), index_(index) {}
  DeviceType type() const { return type_; }
  int8_t index() const { return index_; }
  bool is_meta() const { return type_ == kMeta; }
  bool is_cpu() const { return type_ == kCPU; }
  bool operator==(const Device&) const = default;

 private:
  DeviceType type_;
  int8_t index_;
};

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : type_(type) {}
  TensorOptions(TypeMeta meta) : type_(meta.type) {}
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(DeviceType device) : device_(device) {}

  [[nodiscard]] TensorOptions dtype(ScalarType type) const { return {type, device_}; }
  [[nodiscard]] TensorOptions dtype(TypeMeta meta) const { return {meta.type, device_}; }
  [[nodiscard]] TensorOptions device(Device device) const { return {type_, device}; }
  [[nodiscard]] TensorOptions device(DeviceType type, int index) const { return {type_, Device(type, index)}; }
  [[nodiscard]] TensorOptions layout(Layout) const { return *this; }

  optional<ScalarType> dtype_opt() const { return type_; }
  optional<Device> device_opt() const { return device_; }
  optional<Layout> layout_opt() const { return nullopt; }
  optional<bool> pinned_memory_opt() const { return nullopt; }

 private:
  TensorOptions(optional<ScalarType> type, optional<Device> device) : type_(type), device_(device) {}

  optional<ScalarType> type_;
  optional<Device> device_;
};
inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(TypeMeta meta) { return meta; }
inline TensorOptions device(Device device) { return device; }

struct Scalar {
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Scalar(T number) : object(kerneq_thin::Cast<T>::out(number)) {}
  kerneq_thin::Object object;
};

struct OptionalIntArrayRef {
  OptionalIntArrayRef() = default;
  OptionalIntArrayRef(std::nullopt_t) {}
  OptionalIntArrayRef(IntArrayRef given) : list(given.vec()) {}
  OptionalIntArrayRef(const std::vector<int64_t>& given) : list(given) {}
  OptionalIntArrayRef(std::initializer_list<int64_t> given) : list(given) {}
  OptionalIntArrayRef(const int64_t& one) : list(std::vector{one}) {}
  optional<std::vector<int64_t>> list;
};

inline std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << "type " << int(type); }
inline std::ostream& operator<<(std::ostream& out, TypeMeta meta) { return out << meta.type; }
inline std::ostream& operator<<(std::ostream& out, Device device) { return out << (device.is_cpu() ? "cpu" : "cuda"); }
inline std::ostream& operator<<(std::ostream& out, IntArrayRef list) {
  out << '[';
  for (const int64_t& each : list) out << (&each == list.begin() ? "" : ", ") << each;
  return out << ']';
}

// The bodies that are taken from PyTorch's headers call these.
inline IntArrayRef fromIntArrayRefSlow(IntArrayRef list) { return list; }
inline optional<ScalarType> optTypeMetaToScalarType(optional<ScalarType> type) { return type; }
namespace impl {
inline optional<MemoryFormat> check_tensor_options_and_extract_memory_format(TensorOptions,
                                                                             optional<MemoryFormat> format) {
  return format;
}
}  // namespace impl

}  // namespace c10

namespace at {

using namespace c10;
#ifdef KERNEQ_WITH_ACCESSORS
using torch::headeronly::DefaultPtrTraits;
#ifdef __CUDACC__
using torch::headeronly::RestrictPtrTraits;
#endif
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using TensorAccessor = torch::headeronly::detail::TensorAccessor<IntArrayRef, T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits, class Index>
using PackedAccessor = torch::headeronly::detail::GenericPackedTensorAccessor<TensorAccessor<T, N - 1, Traits, Index>,
                                                                              void, T, N, Traits, Index>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = PackedAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = PackedAccessor<T, N, Traits, int64_t>;
#endif

class Tensor;
using TensorList = ArrayRef<Tensor>;
using ITensorListRef = TensorList;

class Tensor {
  template <class Result, class... Arguments>
  Result get(const char* name, const Arguments&... arguments) const {
    return kerneq_thin::ask<Result>(name, *this, arguments...);
  }
  /// The list must last as long as the tensor, which other objects of this class may stand for too.
  IntArrayRef lasting(const char* name) const;

 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  /// In PyTorch, an assignment to a temporary copies the elements.
  Tensor& operator=(const Tensor&) & = default;

  bool defined() const { return object.get() != nullptr; }
  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  int64_t numel() const;
  int64_t size(int64_t axis) const;
  int64_t stride(int64_t axis) const;
  IntArrayRef sizes() const { return lasting("size"); }
  IntArrayRef strides() const { return lasting("stride"); }
  int64_t element_size() const;
  size_t nbytes() const { return numel() * element_size(); }
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;

  ScalarType scalar_type() const;
  TypeMeta dtype() const { return {scalar_type()}; }
  bool is_floating_point() const;
  Device device() const;
  int8_t get_device() const { return device().index(); }
  bool is_meta() const { return device().is_meta(); }
  bool is_cpu() const { return device().is_cpu(); }
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }

  void* data_ptr() const;
  template <class T>
  T* data_ptr() const {
    TORCH_CHECK(scalar_type() == scalar_type_of<T>(), "data_ptr is asked for a type that is not the tensor's");
    return static_cast<T*>(data_ptr());
  }
  template <class T>
  T* mutable_data_ptr() const {
    return data_ptr<T>();
  }
  template <class T>
  const T* const_data_ptr() const {
    return data_ptr<T>();
  }
#ifdef KERNEQ_WITH_ACCESSORS
  template <class T, size_t N, template <class> class Traits, class Index>
  PackedAccessor<T, N, Traits, Index> packed() const {
    TORCH_CHECK(dim() == N && numel() <= std::numeric_limits<Index>::max());
    return {data_ptr<T>(), sizes().data(), strides().data()};
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor32() const& {
    return packed<T, N, Traits, int32_t>();
  }
  template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
  auto packed_accessor64() const& {
    return packed<T, N, Traits, int64_t>();
  }
#endif
  template <class T>
  T item() const {
    return std::is_integral_v<T> && !std::is_same_v<T, bool> ? T(get<int64_t>("integer")) : T(get<double>("item"));
  }
  Tensor operator[](int64_t index) const;

  KERNEQ_TENSOR_METHODS

  kerneq_thin::Object object;
};

}  // namespace at

namespace torch {
using namespace at;
using Dtype = ScalarType;
constexpr auto kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr auto kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr auto kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr auto kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
template <class Function>
Function wrap_pybind_function(Function function) {
  return function;
}
}  // namespace torch

namespace kerneq_thin {

[[noreturn]] inline void refuse_argument() {
  PyErr_SetString(PyExc_TypeError, "incompatible function arguments");
  Object::made(nullptr);
  std::abort();
}

inline Object none() { return Object::borrowed(Py_None); }

/// Takes what pybind11 takes: no float for an integer, and no integer that does not fit.
template <class T>
struct Cast<T, std::enable_if_t<std::is_arithmetic_v<T>>> {
  static Object out(T number) {
    if constexpr (std::is_same_v<T, bool>) return Object::made(PyBool_FromLong(number));
    if constexpr (std::is_floating_point_v<T>) return Object::made(PyFloat_FromDouble(number));
    return Object::made(std::is_signed_v<T> ? PyLong_FromLongLong(number) : PyLong_FromUnsignedLongLong(number));
  }
  static T in(const Object& object) {
    if (std::is_same_v<T, bool> && object.get() == Py_None) return false;
    if (!PyNumber_Check(object.get())) refuse_argument();
    if constexpr (std::is_same_v<T, bool>) {
      const int truth = PyObject_IsTrue(object.get());
      if (truth < 0) Object::made(nullptr);
      return truth != 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      return PyFloat_AsDouble(Object::made(PyNumber_Float(object.get())).get());
    } else {
      if (PyFloat_Check(object.get())) refuse_argument();
      const Object whole = Object::made(PyNumber_Long(object.get()));
      using Wide = std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>;
      const Wide wide = std::is_signed_v<T> ? PyLong_AsLongLong(whole.get()) : PyLong_AsUnsignedLongLong(whole.get());
      if (PyErr_Occurred() != nullptr || Wide(T(wide)) != wide) refuse_argument();
      return wide;
    }
  }
};
template <class T>
struct Cast<T, std::enable_if_t<std::is_enum_v<T>>> {
  static Object out(T enumerator) { return Cast<int>::out(int(enumerator)); }
};
template <>
struct Cast<const char*> {
  static Object out(const char* text) { return Object::made(PyUnicode_FromString(text)); }
};
template <>
struct Cast<std::string_view> {
  static Object out(std::string_view text) { return Cast<const char*>::out(std::string(text).c_str()); }
};
template <>
struct Cast<at::Scalar> {
  static Object out(const at::Scalar& scalar) { return scalar.object; }
};
template <>
struct Cast<at::Device> {
  static Object out(at::Device device) {
    return Cast<const char*>::out(device.is_meta() ? "meta" : device.is_cpu() ? "cpu" : "another device");
  }
};
template <>
struct Cast<at::Tensor> {
  static Object out(const at::Tensor& tensor) { return tensor.defined() ? tensor.object : none(); }
  static at::Tensor in(const Object& object) {
    at::Tensor tensor;
    tensor.object = object;
    if (object.get() == Py_None || !Cast<bool>::in(is_tensor(object))) refuse_argument();
    return tensor;
  }
  static Object is_tensor(const Object& object) {
    const Object module = Object::made(PyImport_ImportModule("torch"));
    return Object::made(PyObject_CallMethod(module.get(), "is_tensor", "(O)", object.get()));
  }
};
template <class T>
struct Cast<std::optional<T>> {
  static Object out(const std::optional<T>& value) { return value ? Cast<T>::out(*value) : none(); }
  static std::optional<T> in(const Object& object) {
    return object.get() == Py_None ? std::nullopt : std::optional<T>(Cast<T>::in(object));
  }
};
template <class T>
struct Cast<at::ArrayRef<T>> {
  static Object out(at::ArrayRef<T> items) {
    const Object list = Object::made(PyList_New(0));
    for (const T& item : items) PyList_Append(list.get(), Cast<T>::out(item).get());
    return list;
  }
};
template <class T>
struct Cast<std::vector<T>> : Cast<at::ArrayRef<T>> {
  static std::vector<T> in(const Object& object) {
    if (!PySequence_Check(object.get())) refuse_argument();
    const Object tuple = Object::made(PySequence_Tuple(object.get()));
    std::vector<T> items;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple.get()); ++i)
      items.push_back(Cast<T>::in(Object::borrowed(PyTuple_GetItem(tuple.get(), i))));
    return items;
  }
};
template <>
struct Cast<at::OptionalIntArrayRef> {
  static Object out(const at::OptionalIntArrayRef& given) { return Cast<decltype(given.list)>::out(given.list); }
};
template <class... T>
struct Cast<std::tuple<T...>> {
  static Object out(const std::tuple<T...>& items) { return std::apply(tuple_of<T...>, items); }
  static std::tuple<T...> in(const Object& object) {
    if (PySequence_Size(object.get()) != sizeof...(T)) refuse_argument();
    Py_ssize_t next = 0;
    return {Cast<T>::in(Object::made(PySequence_GetItem(object.get(), next++)))...};
  }
};

/// What PYBIND11_MODULE gives its body.
struct Module {
  PyObject* raw;

  template <class Result, class... Parameters>
  static PyObject* call(PyObject* capsule, PyObject* given) try {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(PyCapsule_GetPointer(capsule, nullptr));
    auto arguments = Cast<std::tuple<std::decay_t<Parameters>...>>::in(Object::borrowed(given));
    if constexpr (std::is_void_v<Result>) {
      return std::apply(function, arguments), none().shared();
    } else {
      return Cast<std::decay_t<Result>>::out(std::apply(function, arguments)).shared();
    }
  } catch (const PythonError& error) {
    return PyErr_Restore(error.type.shared(), error.value.shared(), nullptr), nullptr;
  } catch (const std::exception& error) {
    return PyErr_SetString(PyExc_RuntimeError, error.what()), nullptr;
  } catch (...) {
    return PyErr_SetString(PyExc_RuntimeError, "an exception of C++"), nullptr;
  }

  template <class Result, class... Parameters>
  Module& def(const char* name, Result (*function)(Parameters...), const char* = nullptr) {
    const Object capsule = Object::made(PyCapsule_New(reinterpret_cast<void*>(function), nullptr, nullptr));
    auto* method = new PyMethodDef{name, call<Result, Parameters...>, METH_VARARGS};
    PyObject_SetAttrString(raw, name, Object::made(PyCFunction_New(method, capsule.get())).get());
    return *this;
  }
};

}  // namespace kerneq_thin

#define KERNEQ_MODULE(name, module)                                      \
  static void kerneq_bind(kerneq_thin::Module&);                         \
  PyMODINIT_FUNC PyInit_##name() {                                       \
    static PyModuleDef definition{PyModuleDef_HEAD_INIT, #name, "", -1}; \
    kerneq_thin::Module made{PyModule_Create(&definition)};              \
    return kerneq_bind(made), made.raw;                                  \
  }                                                                      \
  static void kerneq_bind(kerneq_thin::Module& module)
#define PYBIND11_MODULE(name, module) KERNEQ_MODULE(name, module)

namespace at {

inline int64_t Tensor::dim() const { return get<int64_t>("dim"); }
inline int64_t Tensor::numel() const { return get<int64_t>("numel"); }
inline int64_t Tensor::size(int64_t axis) const { return get<int64_t>("size", axis); }
inline int64_t Tensor::stride(int64_t axis) const { return get<int64_t>("stride", axis); }
inline int64_t Tensor::element_size() const { return get<int64_t>("element_size"); }
inline bool Tensor::is_contiguous(MemoryFormat format) const { return get<bool>("is_laid_out", format); }
inline Tensor Tensor::contiguous(MemoryFormat format) const {
  return is_contiguous(format) ? *this : get<Tensor>("aten::contiguous", format);
}
inline ScalarType Tensor::scalar_type() const { return ScalarType(get<int>("scalar_type")); }
inline bool Tensor::is_floating_point() const { return get<bool>("is_floating_point"); }
inline Device Tensor::device() const { return get<bool>("is_on_cpu") ? kCPU : kMeta; }
inline void* Tensor::data_ptr() const { return reinterpret_cast<void*>(get<uint64_t>("data_ptr")); }
inline Tensor Tensor::operator[](int64_t index) const { return get<Tensor>("aten::select.int", 0, index); }
inline IntArrayRef Tensor::lasting(const char* name) const {
  static std::vector<std::vector<int64_t>> lists;
  const auto list = get<std::vector<int64_t>>(name);
  const auto known = std::find(lists.begin(), lists.end(), list);
  return known != lists.end() ? *known : lists.emplace_back(list);
}

inline optional<Device> device_of(const Tensor& tensor) { return tensor.device(); }

#define KERNEQ_OPERATOR(symbol, name, Other, overload)                     \
  inline Tensor operator symbol(const Tensor& a, const Other& b) {         \
    return kerneq_thin::ask<Tensor>("aten::" #name "." #overload, a, b);   \
  }                                                                        \
  inline Tensor& operator symbol##=(Tensor& a, const Other& b) {           \
    return kerneq_thin::ask<void>("aten::" #name "_." #overload, a, b), a; \
  }
#define KERNEQ_OPERATORS(symbol, name) \
  KERNEQ_OPERATOR(symbol, name, Tensor, Tensor) KERNEQ_OPERATOR(symbol, name, Scalar, Scalar)
KERNEQ_OPERATORS(+, add)
KERNEQ_OPERATORS(-, sub)
KERNEQ_OPERATORS(*, mul)
KERNEQ_OPERATORS(/, div)
inline Tensor operator+(const Scalar& a, const Tensor& b) { return b + a; }
inline Tensor operator*(const Scalar& a, const Tensor& b) { return b * a; }

}  // namespace at

#define AT_DISPATCH_CASE(type, ...)        \
  case type: {                             \
    using scalar_t = ::c10::CppType<type>; \
    return __VA_ARGS__();                  \
  }
#define AT_DISPATCH_SWITCH(type, name, ...)                                        \
  [&] {                                                                            \
    switch (const ::c10::ScalarType chosen_type = type; chosen_type) {             \
      __VA_ARGS__                                                                  \
      default: ::kerneq_thin::fail(name, " is not implemented for ", chosen_type); \
    }                                                                              \
  }()
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) \
  AT_DISPATCH_CASE(::c10::kDouble, __VA_ARGS__) AT_DISPATCH_CASE(::c10::kFloat, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES(type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND(one, type, name, ...) \
  AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(one, __VA_ARGS__))
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(type, name, ...) \
  AT_DISPATCH_FLOATING_TYPES_AND(::c10::kHalf, type, name, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(one, two, type, name, ...)                                   \
  AT_DISPATCH_SWITCH(type, name,                                                                     \
                     AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(one, __VA_ARGS__) \
                         AT_DISPATCH_CASE(two, __VA_ARGS__))
