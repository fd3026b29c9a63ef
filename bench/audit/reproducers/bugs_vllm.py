"""vLLM. Its files are in `vllm/model_executor` and `vllm/v1/attention/ops`."""

from ..suites.test_vllm import OPERATIONS
from . import at_scale, reproducers

OVERFLOW = {
    "batch_invariant.py mean_kernel": at_scale(OPERATIONS["mean"]),
    "triton_merge_attn_states.py merge_attn_states_kernel": at_scale(OPERATIONS["merge_attn_states"]),
}

test_bug = reproducers(overflow=OVERFLOW)
