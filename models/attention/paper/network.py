"""The attention network (Zhang et al. 2022, section 4.3) as compiled inference; training.py has its twin.

One GRU reads the session's tracks, another its feedback, and an MLP joins both with the listener's features.
The feedback GRU sees only what came before the track that it scores: otherwise it would learn "a skip is attentive"
and nothing else.
"""

import math
from typing import NamedTuple

import numpy as np

from ....schemas.internal import Arrays
from ...kernels import Number, Record, inlined, leaf, quick_exp, quick_log, sigmoid
from ...listeners.profile import describe_listener
from ...rows import LISTENER_FEATURES, TRACK_INPUTS

PIECE = 48  # a longer session is trained on in pieces of this many tracks
HIDDEN, UNITS = 16, 32
TRACK_WIDTH, FEEDBACK_WIDTH = TRACK_INPUTS + 2, 5
WIDTH = TRACK_WIDTH + FEEDBACK_WIDTH + LISTENER_FEATURES
JOINED = 2 * HIDDEN + LISTENER_FEATURES


class Gru(NamedTuple):
    """Transposed, with torch's order of gates: reset, update, new."""

    weight_ih: np.ndarray
    weight_hh: np.ndarray
    bias_ih: np.ndarray
    bias_hh: np.ndarray


class Network(NamedTuple):
    tracks: Gru
    feedback: Gru
    mlp_weight: np.ndarray
    mlp_bias: np.ndarray
    out_weight: np.ndarray  # over the MLP's units, then straight over the feedback inputs
    out_bias: np.ndarray


def first_parameters(seed: int) -> Arrays:
    """Xavier-normal layers under an output that at first only falls with the play streak. Named as torch does."""
    random, parameters = np.random.default_rng(seed), {}

    def xavier(rows: int, columns: int) -> np.ndarray:
        return random.normal(0, math.sqrt(2 / (rows + columns)), (rows, columns))

    for name, width in (("tracks", TRACK_WIDTH), ("feedback", FEEDBACK_WIDTH)):
        parameters[f"{name}.weight_ih_l0"], parameters[f"{name}.weight_hh_l0"] = (
            xavier(3 * HIDDEN, width),
            xavier(3 * HIDDEN, HIDDEN),
        )
        parameters[f"{name}.bias_ih_l0"], parameters[f"{name}.bias_hh_l0"] = np.zeros((2, 3 * HIDDEN))
    parameters |= {"mlp.weight": xavier(UNITS, JOINED), "mlp.bias": np.zeros(UNITS)}
    parameters |= {"out.weight": np.zeros((1, UNITS + FEEDBACK_WIDTH)), "out.bias": np.array([2.0])}
    parameters["out.weight"][0, UNITS + 2] = -3.5
    return {name: array.astype(np.float32) for name, array in parameters.items()}


def network_parameters(attention: Arrays, seed: int) -> Arrays:
    """Those among a model's attention parameters, or the first ones if it has none."""
    return {name: attention.get(name, first) for name, first in first_parameters(seed).items()}


def network_of(parameters: Arrays) -> Network:
    def layer(name: str) -> np.ndarray:
        return np.ascontiguousarray(parameters[name].T)

    tracks, feedback = (Gru._make(layer(f"{gru}.{part}_l0") for part in Gru._fields) for gru in ("tracks", "feedback"))
    return Network(
        tracks, feedback, layer("mlp.weight"), layer("mlp.bias"), layer("out.weight").ravel(), layer("out.bias")
    )


@leaf
def write_inputs(row: Record, out: np.ndarray) -> None:
    """A POSITIVE row as the network reads it: the track, the feedback before it, the listener."""
    for i in range(TRACK_INPUTS):
        out[i] = row.inputs[i]
    relevance = min(max(row.relevance, 1e-3), 1 - 1e-3)
    out[TRACK_INPUTS], out[TRACK_INPUTS + 1] = math.log(relevance / (1 - relevance)) / 2, row.ours
    feedback = out[TRACK_WIDTH:]
    feedback[0], feedback[1], feedback[2] = row.present, row.streak > 0, quick_log(row.streak)
    feedback[3], feedback[4] = row.opens, 1 / (1 + row.streak)
    describe_listener(row.listener, row.profile, row.skip_rate, row.serial, out[TRACK_WIDTH + FEEDBACK_WIDTH :])


@leaf
def attend(network: Network, inputs: np.ndarray, state: np.ndarray, work: np.ndarray) -> float:
    """Moves both GRUs' `state` on by one track and returns p. `work` is float32 [2, 3·HIDDEN]."""
    feedback, units = inputs[TRACK_WIDTH : TRACK_WIDTH + FEEDBACK_WIDTH], work[0, :UNITS]
    _step(network.tracks, inputs[:TRACK_WIDTH], state[:HIDDEN], work)
    _step(network.feedback, feedback, state[HIDDEN:], work)
    for j in range(UNITS):
        units[j] = network.mlp_bias[j]
    accumulate(state, network.mlp_weight, units)
    accumulate(inputs[TRACK_WIDTH + FEEDBACK_WIDTH :], network.mlp_weight[2 * HIDDEN :], units)
    logit = network.out_bias[0]
    for j in range(UNITS):
        logit += network.out_weight[j] * max(units[j], np.float32(0))
    for j in range(FEEDBACK_WIDTH):
        logit += network.out_weight[UNITS + j] * feedback[j]
    return sigmoid(logit)


@inlined
def accumulate(x: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(x)):
        value = x[i]
        for j in range(len(out)):
            out[j] += value * weights[i, j]


@inlined
def _gate(x: float) -> float:
    return np.float32(1) / (np.float32(1) + quick_exp(min(-x, np.float32(40))))


@inlined
def gates(from_input: np.ndarray, from_hidden: np.ndarray, j: int) -> tuple[Number, Number, Number]:
    """One unit's reset gate, update gate and new value."""
    reset, update = _gate(from_input[j] + from_hidden[j]), _gate(from_input[HIDDEN + j] + from_hidden[HIDDEN + j])
    new = from_input[2 * HIDDEN + j] + reset * from_hidden[2 * HIDDEN + j]
    return reset, update, np.float32(2) * _gate(np.float32(2) * new) - np.float32(1)  # which is its tanh


@leaf
def _step(gru: Gru, x: np.ndarray, hidden: np.ndarray, work: np.ndarray) -> None:
    from_input, from_hidden = work[0], work[1]
    for j in range(3 * HIDDEN):
        from_input[j], from_hidden[j] = gru.bias_ih[j], gru.bias_hh[j]
    accumulate(x, gru.weight_ih, from_input)
    accumulate(hidden, gru.weight_hh, from_hidden)
    for j in range(HIDDEN):
        _, update, new = gates(from_input, from_hidden, j)
        hidden[j] = new + update * (hidden[j] - new)
