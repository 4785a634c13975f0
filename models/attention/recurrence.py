"""A torch GRU's loop over time, and its gradient, as kernels.

torch's own loop makes thousands of small calls for one step of training, and takes ten times as long.
"""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..kernels import kernel
from .network import HIDDEN, accumulate, gates


def states_of(gru: nn.GRU, inputs: torch.Tensor) -> torch.Tensor:
    """What `gru(inputs)[0]` is: the state after each track, [session, track, HIDDEN]."""
    weight_ih, weight_hh, bias_ih, bias_hh = gru.parameters()
    states: Any = _Recurrence.apply(nn.functional.linear(inputs, weight_ih, bias_ih), weight_hh, bias_hh)
    return states


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, from_inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        ctx.from_inputs, ctx.weight = from_inputs.detach().numpy(), weight.detach().numpy()
        ctx.states, ctx.from_hidden = _forward(ctx.from_inputs, ctx.weight.T.copy(), bias.detach().numpy())
        return torch.from_numpy(ctx.states[:, 1:])

    @staticmethod
    def backward(ctx: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor, ...]:
        found = _backward(slopes[0].contiguous().numpy(), ctx.from_inputs, ctx.from_hidden, ctx.states, ctx.weight)
        return tuple(map(torch.from_numpy, found))


@kernel
def _forward(from_inputs: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The states, from the zeros before the first track on, and what each adds to the next track's gates."""
    sessions, tracks, _ = from_inputs.shape
    states, from_hidden = np.zeros((sessions, tracks + 1, HIDDEN), np.float32), np.empty_like(from_inputs)
    for session in range(sessions):
        for track in range(tracks):
            before, given, added = states[session, track], from_inputs[session, track], from_hidden[session, track]
            for j in range(3 * HIDDEN):
                added[j] = bias[j]
            accumulate(before, weight, added)
            for j in range(HIDDEN):
                _, update, new = gates(given, added, j)
                states[session, track + 1, j] = new + update * (before[j] - new)
    return states, from_hidden


@kernel
def _backward(
    slopes: np.ndarray, from_inputs: np.ndarray, from_hidden: np.ndarray, states: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slopes by `from_inputs`, by the weight and by the bias."""
    by_inputs, by_weight = np.zeros_like(from_inputs), np.zeros((HIDDEN, 3 * HIDDEN), np.float32)
    by_bias, by_added, one = np.zeros(3 * HIDDEN, np.float32), np.empty(3 * HIDDEN, np.float32), np.float32(1)
    for session in range(len(slopes)):
        carried = np.zeros(HIDDEN, np.float32)
        for track in range(slopes.shape[1] - 1, -1, -1):
            before, given, added = states[session, track], from_inputs[session, track], from_hidden[session, track]
            out = by_inputs[session, track]
            for j in range(HIDDEN):
                (reset, update, new), slope = gates(given, added, j), slopes[session, track, j] + carried[j]
                out[2 * HIDDEN + j] = by_new = slope * (one - update) * (one - new * new)
                out[HIDDEN + j] = by_added[HIDDEN + j] = slope * (before[j] - new) * update * (one - update)
                out[j] = by_added[j] = by_new * added[2 * HIDDEN + j] * reset * (one - reset)
                by_added[2 * HIDDEN + j], carried[j] = by_new * reset, slope * update
            accumulate(by_added, weight, carried)
            by_bias += by_added
            for i in range(HIDDEN):
                for j in range(3 * HIDDEN):
                    by_weight[i, j] += before[i] * by_added[j]
    return by_inputs, by_weight.T.copy(), by_bias
