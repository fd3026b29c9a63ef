"""Every use of a private interface of PyTorch or Triton. The rest of the package knows only the names given here.

Each use stands under `relying_on`, which turns a change in the interface into a message that names it. What can be
tried before the user's code runs is tried then, and raises `InputError`. What shows only later gives `unknown`, since
a wrapper may catch an exception and take a path that it would never take on a GPU.
"""

# ruff: noqa: F403
from .dynamo import compiled_from as compiled_from
from .dynamo import compiler_tells as compiler_tells
from .dynamo import forget_compiled as forget_compiled
from .libraries import PYTORCH as PYTORCH
from .libraries import TRITON as TRITON
from .operators import *
from .pytorch import *
from .triton import *
