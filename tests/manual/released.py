"""The manual and the examples of release 0.1.0 (commit a00aaad), and under `stored` what that release wrote.

    stored/captured.toml    Report.save, of the README's check of rms_norm
    stored/*.json           kerneq check --json, of examples/rotary/right-ptx.toml and wrong-ptx.toml
    stored/sweep            a sweep of examples/sweep/softmax.toml over N=55..74, killed after 13 points

They are in an archive so that no later edit changes them.
"""

import tarfile
import tempfile
from pathlib import Path

WRITTEN_IN = "/tmp/project"

_folder = tempfile.TemporaryDirectory()
RELEASED = Path(_folder.name)
with tarfile.open(Path(__file__).with_name("0.1.0.tar.gz")) as archive:
    archive.extractall(RELEASED, filter="data")
