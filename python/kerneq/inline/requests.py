"""Turns what an extension asks of the stand-in for CUDA into buffers and steps. See host/capture/protocol.h."""

import re
import struct
from collections.abc import Callable, Sequence

import torch

from .. import _native
from .._native import Record, Verb
from ..capture.recording import Recording, current
from ..errors import InputError, Undecided, user_line
from ..program import Buffer, Place, Pointer, Step, Struct, bytes_of, is_address, pointer_at, pointer_to
from .building import Built, location, quoted
from .streams import Streams

_WORDS = {4: torch.int32, 2: torch.int16, 1: torch.uint8}
_PARAMETER_SIZES = slice(6, None)
"""Among the numbers of a `Verb.kernel`."""


def _word_size(size: int) -> int:
    return next(each for each in _WORDS if size % each == 0)


class Requests:
    """Lasts as long as the library, whose globals may keep streams and memory from one call to the next."""

    def __init__(self, built: Built, tell: Callable[[bytes], None]) -> None:
        self._built, self._tell = built, tell
        self._kernels = {kernel.numbers[0]: kernel for kernel in _native.records_in(built.kernels)}
        self._streams = Streams()
        self._allocations: dict[int, tuple[Buffer, Verb]] = {}
        self._freed: set[int] = set()
        tell(_native.serialized(Verb.library, [], b"") + built.kernels)

    def begin(self, built: Built) -> None:
        """Comes before each call of the user's code. Two Python files with one source have one library."""
        self._built = built
        self._streams.begin()

    def take(self, record: Record, function: str) -> None:
        """`function` is the one of CUDA that was called."""
        self._function, recording = function.partition("_")[0], current()
        with self._streams.among(recording.steps if recording else ()):
            if self._streams.order.take(record):
                return
            match record.verb:
                case Verb.asked_about_device:
                    pass  # The report always names the device.
                case Verb.needs_registers:
                    self._tell(self._built.kernels_with_registers(record.numbers[1]))
                case Verb.returned:
                    self._streams.end()
                case Verb.refused:
                    raise self._refusal(record.text.decode())
                case Verb.gave_up:
                    within = "" if function == "CUDA" else f"in {function}, "
                    raise Undecided(f"{within}the host code of load_inline {record.text.decode(errors='replace')}")
                case _ if recording is None:
                    raise Undecided(f"{function} while load_inline's module is being loaded is not modelled")
                case _:
                    self._record(record, recording)

    def _record(self, record: Record, recording: Recording) -> None:
        match record.verb:
            # The host may touch managed memory, which is not mapped in this process.
            case Verb.allocate | Verb.allocate_on_stream if record.text != b"cudaMallocManaged":
                self._allocate(record, recording)
            case Verb.free | Verb.free_on_stream:
                self._free(record)
            case Verb.host_data:
                self._upload(record.text, recording)
            case Verb.needs_tensor:
                self._tell_tensor(record.numbers[0], bool(record.numbers[1]), recording)
            case Verb.launch:
                self._launch(record, recording)
            case Verb.set | Verb.copy | Verb.confirm:
                self._transfer(record, recording)
            case Verb.product:
                self._multiply(record, recording)
            case Verb.assumed:
                recording.interface.assume(record.text.decode())
            case _:
                raise Undecided(f"the sources of load_inline call {self._function}, which is not modelled")

    def _refusal(self, why: str) -> InputError:
        """If the user's code catches it, the recording lacks the rest of the call."""
        error = InputError(f"{user_line()}: {self._function}: {why}")
        if recording := current():
            recording.doubt = recording.doubt or str(error)
        return error

    def _tell_address(self, tensor: torch.Tensor) -> Buffer:
        buffer = pointer_to(tensor).buffer
        self._tell(_native.serialized(Verb.addresses, [buffer.address, 0, 0], b""))
        return buffer

    def _tell_tensor(self, address: int, with_contents: bool, recording: Recording) -> None:
        if (pointer := self._pointer(address)) is None:
            return
        buffer = pointer.buffer
        if buffer.place != Place.DEVICE:
            self._tell(_native.serialized(Verb.managed, [buffer.address, buffer.size], b""))
        if with_contents:
            flat = recording.shadows.flat(buffer)
            contents = b"" if flat is None else bytes(bytes_of(flat.contiguous()).tolist())
            self._tell(_native.serialized(Verb.contents, [buffer.address], contents))

    def _allocate(self, record: Record, recording: Recording) -> None:
        size, *stream = record.numbers
        if stream:
            self._streams.enqueue(stream[0], self._function)
        word = _word_size(size)
        buffer = self._tell_address(recording.allocate(torch.empty(size // word, dtype=_WORDS[word], device="meta")))
        self._allocations[buffer.address] = buffer, record.verb
        self._freed.discard(buffer.address)

    def _free(self, record: Record) -> None:
        address, *stream = record.numbers
        if address not in self._allocations or address in self._freed:
            raise self._refusal("the pointer is not one that cudaMalloc gave, or has been freed already")
        if stream:
            self._streams.enqueue(stream[0], self._function)
        elif self._allocations[address][1] == Verb.allocate:
            self._streams.order.join_device()
        elif not self._streams.is_idle():
            raise Undecided("cudaFree of memory from cudaMallocAsync, while the device is busy, is not modelled")
        self._freed.add(address)

    def _upload(self, data: bytes, recording: Recording) -> None:
        places = [at for at in range(0, len(data) - 7, 4) if is_address(struct.unpack_from("Q", data, at)[0])]
        if any(at % 8 or len(data) % 8 for at in places):
            raise Undecided(f"{self._function} of pointers that are not aligned to 8 bytes is not modelled")
        dtype = torch.int64 if places else _WORDS[_word_size(len(data))]
        self._tell_address(recording.constant(torch.frombuffer(bytearray(data), dtype=dtype)))

    def _pointer(self, word: int) -> Pointer | None:
        pointer = pointer_at(word)
        if pointer is None and is_address(word):
            raise Undecided(f"{self._function} is given a pointer outside its tensor, which is not modelled")
        if pointer is not None and pointer.buffer.address in self._freed:
            raise Undecided(f"{self._function} is given memory that has been freed")
        return pointer

    def _argument(self, data: bytes) -> Struct:
        """Its bits, in which each address keeps its buffer."""
        members: list[tuple[int, str, Pointer | int]] = []
        at = 0
        while at < len(data):
            size = next(each for each in (8, 4, 2, 1) if at + each <= len(data))
            word = int.from_bytes(data[at : at + size], "little", signed=True)
            pointer = self._pointer(word)
            members.append((at, f"i{8 * size}", word) if pointer is None else (at, "ptr", pointer))
            at += size
        return Struct(tuple(members))

    def _launch(self, record: Record, recording: Recording) -> None:
        stream, _, position, *extents, shared, x, y, z, cooperative, programmatic = record.numbers
        if programmatic:
            raise Undecided(f"{self._function} uses a programmatic dependent launch, which load_inline does not model")
        kernel, rest, args = self._kernels[position], record.text, []
        for size in kernel.numbers[_PARAMETER_SIZES]:
            args.append(self._argument(rest[:size]))
            rest = rest[size:]
        self._streams.enqueue(stream, name := kernel.text.decode())
        grid, block = tuple(extents[:3]), tuple(extents[3:])
        settings = {"shared": shared, "cluster": (x, y, z) if x else None, "cooperative": bool(cooperative)}
        recording.emit([Step(self._built.ptx, name, grid, block, tuple(args), user_line(), settings)])

    def _transfer(self, record: Record, recording: Recording) -> None:
        stream, width, height, *ends = record.numbers
        self._streams.enqueue(stream, self._function)
        target = self._pointer(ends[0])
        changed = [target.buffer] if target and record.verb != Verb.confirm else []
        rows = [ends[:2]] if record.verb == Verb.set else [ends[:2], ends[2:]]
        # One that goes astray is a fault of the user's, which must be found even if no result depends on it.
        writes = frozenset(changed) if all(self._fits(each, width, height) for each in rows) else None
        recording.emit([self._step_for(record, target.buffer.dtype.itemsize if target else 1, writes)])
        for buffer in changed:
            recording.shadows.write(buffer.stand_in(), None, ())

    def _multiply(self, record: Record, recording: Recording) -> None:
        """A call of cuBLAS counts as a kernel of the user's, since its faults are theirs."""
        self._streams.enqueue(record.numbers[0], self._function)
        recording.emit([self._step_for(record, 1, None)])

    def _step_for(self, record: Record, element_bytes: int, writes: frozenset[Buffer] | None) -> Step:
        """The launch of the kernel that host/capture makes for a request."""
        line = user_line()
        made = _native.transfer_kernel(record, element_bytes, location(line))
        ptx = re.sub(r"(?m)\{$", f"{{ .loc 1 {line.number} 0", made.ptx, count=1) + f"\n.file 1 {quoted(line.file)}\n"
        args = tuple(self._argument(struct.pack("Q", word)) for word in made.words)
        return Step(ptx, made.kernel, tuple(made.grid), tuple(made.block), args, line, writes=writes)

    def _fits(self, rows: Sequence[int], width: int, height: int) -> bool:
        address, pitch = rows
        start = self._pointer(address)
        return start is not None and start.offset + (height - 1) * pitch + width <= start.buffer.size
