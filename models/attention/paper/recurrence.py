"""A torch GRU's loop over time, and its gradient, as kernels.

torch's own loop makes thousands of small calls for one step of training.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from ...kernels import kernel
from .network import HIDDEN, accumulate, gates


def states_of(gru: nn.GRU, inputs: torch.Tensor, opens: np.ndarray) -> torch.Tensor:
    """The GRU's state after each track, for sessions that stand end to end. `opens` marks their first tracks."""
    weight_ih, weight_hh, bias_ih, bias_hh = gru.parameters()
    states: Any = _Recurrence.apply(nn.functional.linear(inputs, weight_ih, bias_ih), weight_hh, bias_hh, opens)
    return states


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, from_inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, opens: np.ndarray
    ) -> torch.Tensor:
        ctx.from_inputs, ctx.weight, ctx.opens = from_inputs.detach().numpy(), weight.detach().numpy(), opens
        after, ctx.before, ctx.from_hidden = _forward(
            ctx.from_inputs, opens, ctx.weight.T.copy(), bias.detach().numpy()
        )
        return torch.from_numpy(after)

    @staticmethod
    def backward(ctx: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        found = _backward(
            slopes[0].contiguous().numpy(), ctx.from_inputs, ctx.opens, ctx.from_hidden, ctx.before, ctx.weight
        )
        by_inputs, by_added = map(torch.from_numpy, found)
        return by_inputs, by_added.T @ torch.from_numpy(ctx.before), by_added.sum(0), None


@kernel
def _forward(
    from_inputs: np.ndarray, opens: np.ndarray, weight: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state after each track and before it, and what the one before adds to the track's gates."""
    after, before = np.empty((len(opens), HIDDEN), np.float32), np.zeros((len(opens), HIDDEN), np.float32)
    from_hidden = np.empty_like(from_inputs)
    for track in range(len(opens)):
        state, given, added = before[track], from_inputs[track], from_hidden[track]
        for j in range(0 if opens[track] else HIDDEN):
            state[j] = after[track - 1, j]
        for j in range(3 * HIDDEN):
            added[j] = bias[j]
        accumulate(state, weight, added)
        for j in range(HIDDEN):
            _, update, new = gates(given, added, j)
            after[track, j] = new + update * (state[j] - new)
    return after, before, from_hidden


@kernel
def _backward(
    slopes: np.ndarray,
    from_inputs: np.ndarray,
    opens: np.ndarray,
    from_hidden: np.ndarray,
    before: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes by `from_inputs` and by `from_hidden`."""
    by_inputs, by_hidden = np.empty_like(from_inputs), np.empty_like(from_hidden)
    carried, one = np.zeros(HIDDEN, np.float32), np.float32(1)
    for track in range(len(opens) - 1, -1, -1):
        state, given, added = before[track], from_inputs[track], from_hidden[track]
        out, by_added = by_inputs[track], by_hidden[track]
        for j in range(HIDDEN):
            (reset, update, new), slope = gates(given, added, j), slopes[track, j] + carried[j]
            out[2 * HIDDEN + j] = by_new = slope * (one - update) * (one - new * new)
            out[HIDDEN + j] = by_added[HIDDEN + j] = slope * (state[j] - new) * update * (one - update)
            out[j] = by_added[j] = by_new * added[2 * HIDDEN + j] * reset * (one - reset)
            by_added[2 * HIDDEN + j], carried[j] = by_new * reset, slope * update
        accumulate(by_added, weight, carried)
        if opens[track]:
            carried[:] = 0
    return by_inputs, by_hidden
