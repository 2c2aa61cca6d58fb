"""Tells by name what an operator or a kernel is."""

import re
from functools import lru_cache

AUTOGRAD = "autograd::engine"
FSDP = ("FullyShardedDataParallel.", "FSDP::")

# The names of PyTorch's and CANN's own operators. Ascend marks `record_function` ranges as operators too.
_OPERATOR = re.compile(
    r"(aten|prims?|c10d|_?c10d_functional|npu|torch|torch_npu|atb|fsdp|profiler|_C|_C_ascend)::"
    r"|acl(nn|rt|op)[A-Z]|acl_|Hccl[A-Z]|(En|De)queue(@|$)|contiguous_[hd]_"
    r"|(empty_tensor|malloc_workspace|record_param_comms|(record|wait|destroy)_event|mstx_\w+_op)$"
    r"|\w+Backward\d+$"
)


def kind_of(name: str) -> str | None:
    """The kind of span for an Ascend framework event, or None for an operator, which is not kept."""
    if name.startswith(AUTOGRAD):
        return "autograd"
    return None if _OPERATOR.match(name) else "function"


@lru_cache(maxsize=4096)
def is_collective(kernel: str) -> bool:
    """Whether a GPU kernel is NCCL's, or that of its port to ROCm."""
    return bool(re.match(r"(void )?(nccl|rccl|msccl)", kernel))
