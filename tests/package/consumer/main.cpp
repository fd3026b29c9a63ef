// Another project's use of the installed library. It succeeds if the check file that it is given is inequivalent.
#include <kerneq/check.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const kerneq::Spec spec = kerneq::load_spec(argv[1], {{"T", 2}});
  const kerneq::Report report = kerneq::check(spec, {.timeout = 60});
  std::cout << kerneq::to_text(spec, report);
  return std::holds_alternative<kerneq::Inequivalent>(report.verdict) ? 0 : 1;
}
