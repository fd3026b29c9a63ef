// An exception that the host code does not catch becomes the reason for `unknown`, with its type and its `what()`.
//
// Only the program has this. In an extension the handler would be that of all Python, whose bindings catch exceptions.
#include <cxxabi.h>

#include <typeinfo>

namespace {

/// Nothing has been unwound, so the frames are still those of the `throw`.
[[noreturn]] void report_uncaught_exception() {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) give_up("calls std::terminate");
  const char* name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
  std::string why = std::string("throws an exception of type ") + (name != nullptr ? name : type->name());
  try {
    throw;
  } catch (const std::exception& error) {
    why += std::string(": ") + error.what();
  } catch (const std::string& text) {
    why += ": " + text;
  } catch (const char* text) {
    if (text != nullptr) why += std::string(": ") + text;
  } catch (...) {
    // Its type is all that is known of it.
  }
  give_up(why);
}

const std::terminate_handler usual_terminate_handler = std::set_terminate(report_uncaught_exception);

}  // namespace
