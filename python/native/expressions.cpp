#include "expressions.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "spec/expression.h"

namespace kerneq::python {
namespace {

/// Python is called only for the names that the point lacks, since a sweep may filter millions of points.
spec::LookUp look_up_in(const nanobind::dict& values, const nanobind::callable& other) {
  return [&](const std::string& name) {
    PyObject* const found = PyDict_GetItemString(values.ptr(), name.c_str());
    return nanobind::cast<spec::Meaning>(found != nullptr ? nanobind::borrow(found) : other(values, name));
  };
}

}  // namespace

void bind_expressions(nanobind::module_& module) {
  using spec::Expression;
  const nanobind::exception<spec::BadExpression> bad_expression(module, "BadExpression", PyExc_ValueError);
  nanobind::class_<Expression>(module, "Expression")
      .def(nanobind::init<std::string_view, const std::vector<std::string>&>())
      .def("integer", [](const Expression& expression, const nanobind::dict& values,
                         const nanobind::callable& other) { return expression.integer(look_up_in(values, other)); })
      .def("holds", [](const Expression& expression, const nanobind::dict& values, const nanobind::callable& other) {
        return expression.holds(look_up_in(values, other));
      });
}

}  // namespace kerneq::python
