"""The private interfaces of Dynamo, which traces a function for `torch.compile`.

It runs as it always does, but our modes are off while it compiles, and it takes a side's tensors for tensors on a GPU.
"""

import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from ..errors import InputError, Line, Undecided
from .fakes import FakeGpu, fake_autograd, fused_attention
from .inductor import CompilerListener, InductorHooks, without_caches
from .libraries import PYTORCH, Patches, is_ours
from .pytorch import mode_stacks, modes_removed


def _our_modes() -> list[Any]:
    return [mode for stack in mode_stacks() for mode in stack if is_ours(mode)]


def _other_function_modes() -> list[type]:
    return [type(mode) for mode in mode_stacks()[0] if not is_ours(mode)]


def forget_compiled() -> None:
    """Drops the code that Dynamo keeps for each function, its notes of what to skip, and the sizes that it has seen."""
    with PYTORCH.relying_on("torch._dynamo.reset_code_caches"):
        torch._dynamo.reset_code_caches()


def compiled_from(value: Any) -> tuple[Any, dict[str, Any]] | None:
    """If `torch.compile` has made it for Inductor, the function or module that it was given, and its keywords."""
    if "torch._dynamo" not in sys.modules:
        return None
    with PYTORCH.relying_on("torch._dynamo.eval_frame"):
        if isinstance(value, torch._dynamo.OptimizedModule):
            plain, context = value._orig_mod, value.dynamo_ctx
        elif inspect.isfunction(value) and value.__code__.co_name == "compile_wrapper":
            plain, context = (inspect.getclosurevars(value).nonlocals[name] for name in ("fn", "self"))
            if getattr(plain, "__globals__", None) is vars(torch._dynamo.external_utils):
                plain = plain.__wrapped__
        else:
            return None
        backend: Any = context.callback
        while hasattr(backend, "_torchdynamo_orig_backend"):
            backend = backend._torchdynamo_orig_backend
        if not isinstance(backend, torch._TorchCompileInductorWrapper):
            return None
        return plain, {"dynamic": backend.dynamic, "options": backend.config}


class _Hooks(Patches):
    def __init__(self, listener: CompilerListener, undo: ExitStack) -> None:
        super().__init__(undo)
        self._listener = listener
        self._is_waiting = self._is_started = False

    def wait_for_import(self) -> None:
        """The compiler is slow to import, so that is left to its user."""

        def make_backend(plain: Callable[..., None], *args: Any, **kwargs: Any) -> None:
            with modes_removed(*_our_modes()):
                self.wait_for_call()
                plain(*args, **kwargs)

        with PYTORCH.relying_on("torch._TorchCompileInductorWrapper"):
            for backend in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
                self.wrap(backend, "__init__", make_backend)

    def wait_for_call(self) -> None:
        if not self._is_waiting:
            self._is_waiting = True
            with PYTORCH.relying_on("torch._dynamo.eval_frame._callback_from_stance"):
                from torch._dynamo import eval_frame

                self.wrap(eval_frame, "_callback_from_stance", self._called)

    def _called(self, plain: Callable[[Any], Any], callback: Any) -> Any:
        """At each call of a compiled function, before Dynamo looks into its cache. Other threads compile nothing."""
        if not self._listener.is_recording():
            return None
        if callable(callback) and not self._listener.is_compiling():
            if not self._is_started:
                self._is_started = True
                with modes_removed(*_our_modes()):
                    self._hear_compiler()
                    FakeGpu(self._listener.device_of, self.undo).install()
                    self._hide_ourselves()
                    InductorHooks(self._listener, self.undo).install()
            self._listener.called(by_pytorch=getattr(torch._higher_order_ops.utils, "_in_hop_compile", bool)())
        return plain(callback)

    def _hear_compiler(self) -> None:
        with PYTORCH.relying_on("torch._dynamo.convert_frame.CatchErrorsWrapper", self._listener.give_up):
            from torch._dynamo import callback, convert_frame

            self.wrap(convert_frame.CatchErrorsWrapper, "__call__", self._convert)
            self.wrap(callback.callback_handler, "install_callbacks", self._around_backward)

    @contextmanager
    def _compiling(self) -> Iterator[None]:
        """Where Dynamo would give up and run the function as it is written, this gives up the check."""
        if self._listener.is_compiling():
            yield
            return
        strict = {"suppress_errors": False, "fail_on_recompile_limit_hit": True}
        try:
            with (
                modes_removed(*_our_modes()),
                self._listener.compiling(),
                torch._dynamo.config.patch(strict),
                without_caches(self._listener.folder()),
                fake_autograd(),
                fused_attention(),
            ):
                yield
        except (InputError, Undecided, MemoryError):
            raise
        except torch._dynamo.exc.FailOnRecompileLimitHit:
            self._listener.give_up("torch.compile reaches its recompile limit, and would leave the function uncompiled")
        except Exception as error:
            cause = getattr(error, "inner_exception", error)
            self._listener.give_up(f"torch.compile fails with {type(cause).__name__}: {_first_line(cause)}")

    @contextmanager
    def _around_backward(self, plain: Any, *args: Any) -> Iterator[None]:
        """A backward graph is compiled when it is first run."""
        with self._compiling(), plain(*args):
            yield

    def _convert(self, plain: Any, converter: Any, frame: Any, cache_entry: Any, *args: Any) -> Any:
        """For each frame under a compiled function that has no code in the cache."""
        from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy
        from torch._dynamo import types, utils

        if str(frame.f_globals.get("__name__")).partition(".")[0] == "kerneq":
            skip = _FrameAction.SKIP
            return types.ConvertFrameReturn(frame_exec_strategy=_FrameExecStrategy(skip, skip))

        def breaks() -> Counter[str]:
            return utils.counters["graph_break"] + utils.counters["unimplemented"]

        before, code = breaks(), frame.f_code
        with self._compiling():
            result = plain(converter, frame, cache_entry, *args)
        if cache_entry is not None:
            self._listener.recompiled()
        for reason in breaks() - before:
            self._listener.broke(Line(code.co_filename, code.co_firstlineno), _first_line(reason))
        return result

    def _hide_ourselves(self) -> None:
        """Compiled code runs under our function modes, which Dynamo must neither test for nor remove."""

        def guard_modes(builder: Any, guard: Any) -> None:
            wanted = [type(mode) for mode in builder.check_fn_manager.torch_function_mode_stack]
            root = builder.guard_manager.root
            root.add_lambda_guard(lambda _: _other_function_modes() == wanted, ["the same modes"], guard.user_stack)

        def set_modes(plain: Any, modes: list[Any]) -> None:
            modes = [mode for mode in modes if not is_ours(mode)]
            for position, mode in enumerate(mode_stacks()[0]):
                if is_ours(mode):
                    modes.insert(position, mode)
            plain(modes)

        with PYTORCH.relying_on("torch._dynamo.guards.GuardBuilder", self._listener.give_up):
            from torch._dynamo import guards, trace_rules, utils, variables

            self.replace(guards.GuardBuilder, "TORCH_FUNCTION_STATE", guard_modes)
            self.wrap(utils, "set_torch_function_mode_stack", set_modes)
            # It would take our functions in torch.cuda for operations, where it is to trace them.
            rules = trace_rules.get_torch_obj_rule_map()
            for function in list(filter(is_ours, rules)):
                del rules[function]
                self.undo.callback(trace_rules.get_torch_obj_rule_map.cache_clear)
            self.undo.callback(variables.TorchInGraphFunctionVariable._get_handlers.cache_clear)


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0]


@contextmanager
def compiler_tells(listener: CompilerListener) -> Iterator[None]:
    """Within `triton_tells`. Nothing slow happens unless a compiled function is called."""
    with ExitStack() as undo:
        hooks = _Hooks(listener, undo)
        if "torch._dynamo" in sys.modules:
            hooks.wait_for_call()
        else:
            hooks.wait_for_import()
        yield
