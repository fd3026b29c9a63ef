"""Two small kernels that differ, written as a few instructions of PTX each."""

from dataclasses import dataclass
from pathlib import Path

CTAS = 8
THREADS = 32

KERNEL = """
.visible .entry {name}(.param .u64 x, .param .u64 y, .param .u64 u, .param .u64 v, .param .u64 out)
{{
  .reg .f32 %a, %b, %r, %s, %t;
  .reg .b32 %i, %cta, %m, %n, %k, %j, %l;
  .reg .b16 %h, %g;
  .reg .pred %p, %q;
  .reg .b64 %x, %y, %at, %base;
  mov.u32 %cta, %ctaid.x;
  mov.u32 %i, %tid.x;
  mad.lo.u32 %i, %cta, {threads}, %i;
  ld.param.u64 %base, [x]; mad.wide.u32 %x, %i, 4, %base; ld.global.f32 %a, [%x];
  ld.param.u64 %base, [y]; mad.wide.u32 %y, %i, 4, %base; ld.global.f32 %b, [%y];
  ld.param.u64 %base, [u]; mad.wide.u32 %at, %i, 4, %base; ld.global.b32 %m, [%at];
  ld.param.u64 %base, [v]; mad.wide.u32 %at, %i, 4, %base; ld.global.b32 %n, [%at];
  {body};
  ld.param.u64 %base, [out]; mad.wide.u32 %at, %i, 4, %base; st.global.b32 [%at], {result};
  ret;
}}
"""

LAUNCH = """
[[{name}]]
source = "pair.ptx"
kernel = "{name}"
grid = [{ctas}]
block = [{threads}]
args = ["x", "y", "u", "v", "out"]
"""


@dataclass(frozen=True)
class Pair:
    """Thread %i of CTA %cta starts with the floats %a and %b, which lie at %x and %y, and the integers %m and %n.

    Its result is the float %r if the reference names that, and otherwise the integer %k.
    """

    reference: str
    candidate: str
    x: str = ""  # further keys of the tensor of %a
    y: str = ""
    u: str = ""  # of %m

    def write(self, folder: Path) -> Path:
        """Returns the check file."""
        is_float = "%r" in self.reference
        ptx = ".version 8.3\n.target sm_80\n.address_size 64\n"
        text = "[tensors]\n"
        for name, kind, keys in (("x", "f32", self.x), ("y", "f32", self.y), ("u", "i32", self.u), ("v", "i32", "")):
            more = f", {keys}" if keys else ""
            text += f'{name} = {{ type = "{kind}", shape = [{2 * CTAS * THREADS}], role = "in"{more} }}\n'
        text += f'out = {{ type = "{"f32" if is_float else "i32"}", shape = [{CTAS * THREADS}], role = "out" }}\n'
        for name, body in (("reference", self.reference), ("candidate", self.candidate)):
            ptx += KERNEL.format(name=name, threads=THREADS, body=body, result="%r" if is_float else "%k")
            text += LAUNCH.format(name=name, ctas=CTAS, threads=THREADS)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "pair.ptx").write_text(ptx)
        (folder / "check.toml").write_text(text)
        return folder / "check.toml"
