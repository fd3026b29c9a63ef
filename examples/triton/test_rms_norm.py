"""An ordinary GPU test, which knows nothing of kerneq. `pytest --kerneq` makes a proof of it."""

import kernels
import pytest
import torch
from torch.nn import functional


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("columns", [37, 96])
def test_rms_norm(columns):
    x = torch.randn(4, columns, device="cuda")
    w = torch.randn(columns, device="cuda")
    torch.testing.assert_close(kernels.rms_norm(x, w), functional.rms_norm(x, (columns,), w, 1e-6))
