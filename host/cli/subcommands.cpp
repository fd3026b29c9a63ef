#include "cli/subcommands.h"

#include <map>

namespace kerneq::cli {
namespace {

constexpr const char* kCheckExits =
    "Exit status: 0 equivalent or safe, 1 inequivalent, unstable or unsafe, 2 bad input, 3 unknown.";
constexpr std::uint64_t kMostThreads = 1024;

const std::map<std::string, Backend> kBackends{
    {"auto", Backend::automatic}, {"cpu", Backend::cpu}, {"cuda", Backend::cuda}};

std::string read_backend(const std::string& text) {
  if (!kBackends.contains(text)) throw BadValue("auto, cpu or cuda");
  return text;
}

void add_meaning_options(const Declarations& add, Options& options) {
  add.flag("--strict", "Accept only a proof as evidence for `equivalent`", into(options.strict));
  add.flag("--where-defined", "Ask nothing of the candidate where the reference is NaN", into(options.where_defined));
  add.flag("--reals-only", "Take float arithmetic to be exact everywhere", into(options.reals_only));
  add.flag("--assume-converged-warps", "Take the threads of a warp to run each instruction together",
           into(options.assume_converged_warps));
  add.flag("--blame", "For `inequivalent`, find where the candidate first parts", into(options.blame));
  add.flag_with_value("--explain", "kerneq-queries",
                      "List the steps, and save the SMT queries in kerneq-queries, or with --explain=FOLDER",
                      into(options.explain));
}

void add_resource_options(const Declarations& add, Options& options) {
  add.option({"--timeout", "SECONDS", "Answer `unknown` after this long, compiling included"}, read_seconds,
             into(options.timeout));
  add.option({"--max-memory", "SIZE", "Answer `unknown` above this, such as 4G [3/4 of the machine's]"}, read_size,
             into(options.max_memory));
  add.option({"--max-steps", "N", fmt::format("Take a CTA for endless after N instructions [{}]", options.max_steps)},
             ReadInteger{1}, into(options.max_steps));
  add.option({"--backend", "auto|cpu|cuda", "Where fingerprints are evaluated [auto]"}, read_backend,
             [&](const std::string& name) { options.backend = kBackends.at(name); });
  add.option({"--threads", "N", "CPU threads [0: one for each core]"}, ReadInteger{0, kMostThreads},
             into(options.threads));
  add.option({"--seed", "N", "Seed of the random primes and points [0]"}, ReadInteger{}, into(options.seed));
  add.flag("--no-templates", "Run every CTA", into(options.templates));
  add.option({"--cache-dir", "FOLDER", "Where compiled PTX is kept [~/.cache/kerneq]", "cache"}, read_path,
             into(options.cache));
}

/// Those of every subcommand that makes checks. They are `kerneq.Options` in Python.
void add_check_options(const Declarations& command, Request& request) {
  const Declarations add = command.keywords();
  add_meaning_options(add, request.options);
  add_resource_options(add, request.options);
  add.option({"--configurations", "N", "With a side in Python: check only N autotuned configurations"}, read_count,
             turn_on(request.needs_python_side));
  add.option({"--tuning-budget", "SECONDS", "With a side in Python: start no autotuned configuration after this"},
             read_seconds, turn_on(request.needs_python_side));
}

void add_shape_option(const Declarations& add, Request& request) {
  add.repeated({"--set", "NAME=VALUE", "Override an integer of [shape]"}, read_extent,
               [&](const auto& extent) { request.overrides[extent.first] = extent.second; });
}

void add_formats(const Declarations& add, Request& request) {
  add.flag("--json", "Print the report as one JSON object", into(request.json));
  add.option({"--sarif", "F.sarif", "Also write the findings as SARIF, for a pull request"}, read_path,
             into(request.sarif_file));
}

/// Those of every subcommand that gives one report.
void add_report_files(const Declarations& add, Request& request) {
  add_formats(add, request);
  add.option({"--html", "F.html", "Also write the report as a page"}, read_path, turn_on(request.needs_python));
  add.option({"--save-witness", "F.npz", "Write the witness's input for NumPy"}, read_path, into(request.witness_file));
}

void add_report_options(const Declarations& add, Request& request) {
  add_report_files(add, request);
  add.option({"--save", "F.toml", "With a side in Python: write what was captured as a check file"}, read_path,
             turn_on(request.needs_python_side));
  add_check_options(add, request);
}

void add_check_file(const Declarations& add, Request& request) {
  add.option({"FILE", "", "The check file (TOML)"}, read_path, into(request.file))->required();
  add_shape_option(add, request);
}

void add_check(const Declarations& add, Request& request) {
  add.command().footer(kCheckExits);
  add_check_file(add, request);
  add.keywords().flag("--across", "Compare the candidate with itself under other compiler settings",
                      into(request.needs_python));
  add_report_options(add, request);
}

void add_bound(const Declarations& command, Request& request) {
  command.command().footer("Exit status: 0 bounded or within, 1 exceeded or unsafe, 2 bad input, 3 unknown.");
  add_check_file(command, request);
  const Declarations add = command.keywords();
  const auto own = std::make_shared<BoundOptions>();
  command.command().callback([own, &request] { request.bound = *own; });
  BoundOptions& wanted = *own;
  const auto tolerate = [&wanted](double Tolerance::*part) {
    return [&wanted, part](double value) {
      if (!wanted.tolerance) wanted.tolerance.emplace();
      *wanted.tolerance.*part = value;
    };
  };
  add.option({"--atol", "NUMBER", "Prove or refute |candidate - reference| <= atol + rtol * |reference|"},
             read_tolerance, tolerate(&Tolerance::atol));
  add.option({"--rtol", "NUMBER", "The same; one that is not given is 0"}, read_tolerance, tolerate(&Tolerance::rtol));
  add.option({"--inputs", "N", fmt::format("How many inputs to search [{}]", wanted.inputs)}, read_count,
             into(wanted.inputs));
  add.flag("--exact-reference", "Take the reference to be computed with no rounding", into(wanted.exact_reference));
  add_report_options(command, request);
}

void add_run(const Declarations& command, Request& request) {
  const auto own = std::make_shared<Application>();
  Application& wanted = *own;
  command.command()
      .footer(fmt::format("The program's own arguments go after --, as in: kerneq run softmax.cu --against 1 -- 4\n{}",
                          kCheckExits))
      ->callback([own, &request] {
        request.application = *own;
        request.file = own->sources.front();
      });
  const auto append = [](auto& list, const std::string& prefix = "") {
    return [&list, prefix](const std::string& text) { list.push_back(prefix + text); };
  };
  command
      .repeated({"SOURCE", "", "A .cu, .cpp or .c file, or a compile_commands.json", "sources"}, read_path,
                append(wanted.sources))
      ->required()
      ->expected(1, -1)
      ->allow_extra_args();
  const Declarations add = command.keywords();
  add.option({"--against", "ARGS", "Compare the results with those of a run with these arguments"}, read_words,
             into(wanted.against));
  add.option({"--arch", "sm_XX", "What to compile for [the device's, or sm_80]"}, read_text, into(wanted.arch));
  add.option({"--device", "NAME", "The GPU that the program is told it has, such as H100"}, read_text,
             into(wanted.device));
  const auto add_flags = [&](const Declarations::Words& words, const std::string& prefix) {
    add.repeated(
        words, [prefix](const std::string& text) { return prefix + read_text(text); }, append(wanted.flags));
  };
  add_flags({"-I", "FOLDER", "Look for headers here too", "flags"}, "-I");
  add_flags({"-D", "NAME[=VALUE]", "Define a macro", "flags"}, "-D");
  add_flags({"--flag", "FLAG", "One more for nvcc, as in --flag=--use_fast_math", "flags"}, "");
  add.option({"--save", "F.toml", "Write what was seen as a check file"}, read_path, into(wanted.save));
  add_report_files(command, request);
  add_meaning_options(add, request.options);
  add_resource_options(add, request.options);
}

void add_kernelbench(const Declarations& add, Request& request) {
  add.command()
      .footer(
          fmt::format("With a folder, each solution gets one line of JSON as soon as it is checked.\n{}", kCheckExits))
      ->callback(turn_on(request.runs_in_python));
  add.option({"PROBLEM", "", "The file that has Model and get_inputs, or a folder of them"}, read_path)->required();
  CLI::Option* solution =
      add.option({"SOLUTION", "", "The file that has ModelNew, or a folder of them", "file"}, read_path);
  add.flag("--inductor", "Take torch.compile of the problem's own Model for the solution")->excludes(solution);
  add.option({"--workers", "N", "With a folder: processes [one for each core]"}, read_count);
  add.repeated({"--set", "NAME=VALUE", "Override a global of both files"}, read_assignment);
  add.keywords()
      .option({"--shrink", "[N]", "Halve sizes until no tensor has more than N elements [4096]"}, ReadInteger{1})
      ->expected(0, 1)
      ->default_str("4096");
  add.keywords().option({"--device", "A100|H100", "The GPU that the solution is told it has [A100]"}, read_text);
  add.option({"--replay", "TEST.py", "On a failure, write a test that shows it on a GPU"}, read_path);
  add_report_options(add, request);
}

void add_init(const Declarations& add, Request& request) {
  add.command().footer("")->callback(turn_on(request.runs_in_python));
  add.option({"SOURCE", "", "A .cu or .ptx file"}, read_path)->required();
  add.option({"-o,--output", "F.toml", "Where to write it, or \"-\" to print it [beside the source]"}, read_path);
  add.option({"--reference", "KERNEL", "The reference [one with a name such as \"naive\", or else the first]"},
             read_text);
  add.option({"--candidate", "KERNEL", "The candidate [the first other one]"}, read_text);
}

void add_slurm_options(const Declarations& command) {
  constexpr const char* kTitle = "On a cluster";
  CLI::Option* slurm = command.flag("--slurm", "Submit the points as Slurm job arrays")->group(kTitle);
  const Declarations add = command.cluster();
  for (CLI::Option* option : {
           add.option({"--clusters", "NAMES", "The clusters to submit to, as sbatch takes them"}, read_text),
           add.option({"--partition", "NAME", "The partition of each task"}, read_text),
           add.option({"--time", "LIMIT", "The time limit of each task, as sbatch takes it"}, read_text),
           add.option({"--mem,--memory", "SIZE", "The memory of each task, as sbatch takes it"}, read_text),
           add.option({"--cpus", "N", "The cores of each task"}, read_count),
           add.option({"--gpus", "[TYPE:]N", "The GPUs of each task"}, read_text),
           add.option({"--tasks", "N", "How many tasks share the points [one for 25, and at most 100]"}, read_count),
           add.repeated({"--sbatch", "ARGUMENT", "One more for sbatch, as in --sbatch=--account=lab"}, read_text),
       }) {
    option->group(kTitle)->needs(slurm);
  }
}

void add_running_options(const Declarations& add, Request& request) {
  add.flag("--wait", "Wait for Slurm's tasks, and then write the reports");
  add.flag("--retry-unknown", "Also do again what was `unknown`");
  add_formats(add, request);
}

void add_sweep_actions(const Declarations& sweep, Request& request) {
  const auto action = [&](const std::string& name, const std::string& summary) {
    Declarations add = sweep.subcommand(name, summary);
    add.option({"DIR", "", "The folder of the sweep", "folder"}, read_path)->required();
    return add;
  };
  add_formats(action("status", "Show how far a sweep is"), request);
  add_running_options(action("resume", "Do what a sweep still lacks"), request);
  action("cancel", "End a sweep's tasks on Slurm").command().footer("");
  add_formats(action("report", "Write the reports of what is finished"), request);
  const Declarations task = action("task", "Check one task's share of the points; Slurm runs this");
  task.command().footer("");
  task.option({"BATCH", "", "The submission that the task is part of"}, read_text)->required();
  task.option({"NUMBER", "", "Which of its tasks this is"}, ReadInteger{})->required();
}

void add_sweep(const Declarations& add, Request& request) {
  CLI::App& sweep = add.command();
  sweep.footer("Exit status: 0 all points pass, 1 one fails, 2 bad input, 3 one is unknown or missing.");
  const std::vector<const CLI::Option*> needed{
      add.option({"FILE", "", "A check file, or FILE.py:function"}, read_path, into(request.file)),
      add.option({"-o,--output", "DIR", "The folder for the results and the reports", "folder"}, read_path),
      add.repeated({"--over", "NAME=VALUES", "An axis, such as N=1..4096"}, read_text)};
  add.keywords().repeated({"--where", "CONDITION", "Only the points that meet it, such as \"N % 4 == 0\""}, read_text);
  add.keywords().option({"--budget", "N", "Check only N points, chosen from the kernels' own sizes"}, read_count);
  add.keywords().option({"--workers", "N", "Processes [one for each GPU, or else for each core]"}, read_count);
  add_shape_option(add, request);
  add_running_options(add, request);
  add_check_options(add, request);
  add_slurm_options(add);
  add_sweep_actions(add, request);
  // CLI11 would ask for required options before an action too, and would take the action's name for the file.
  sweep.require_subcommand(0, 1)->callback([&sweep, &request, needed] {
    request.runs_in_python = true;
    if (sweep.get_subcommands().empty()) {
      for (const CLI::Option* option : needed) {
        if (option->empty()) throw CLI::RequiredError(option->get_name());
      }
    } else if (!sweep.parse_order().empty()) {
      throw CLI::ValidationError(
          fmt::format("\"{}\" must come right after \"sweep\"", sweep.get_subcommands()[0]->get_name()));
    }
  });
}

}  // namespace

void add_subcommands(const Declarations& kerneq, Request& request) {
  kerneq.command().footer(fmt::format("kerneq SUBCOMMAND --help lists a subcommand's options.\n{}\n{}", kCheckExits,
                                      "Example: kerneq check examples/rotary/wrong.toml --set T=8"));
  add_check(kerneq.subcommand("check", "Check the candidate of a check file against its reference"), request);
  add_run(kerneq.subcommand("run", "Run a CUDA program with no GPU, and check all that it launches"), request);
  add_bound(kerneq.subcommand("bound", "Bound the rounding errors of both sides of a check file"), request);
  add_sweep(kerneq.subcommand("sweep", "Check many shapes, here or on a Slurm cluster"), request);
  add_kernelbench(kerneq.subcommand("kernelbench", "Check KernelBench solutions against their problems"), request);
  add_init(kerneq.subcommand("init", "Draft a check file from the kernels of a source"), request);
}

}  // namespace kerneq::cli
