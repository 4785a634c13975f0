"""The two heads of the `skipwise` policy, and their gradients.

    choice     (G c)·x + v·relu(W x + B c)        the session's context c sets the weight of each feature of x
    relevance  θ·x + u·relu(V x + C c') + b·c'    c' is the context without what betrays attention

Candidates are columns, so that every loop over them vectorises.
"""

from typing import NamedTuple

import numpy as np

from ...candidates import features as f
from ...kernels import Number, inlined, kernel, leaf, quick_exp, sigmoid
from ...kernels.matrices import multiply
from .weights import CHOICE_UNITS, RELEVANCE_UNITS, TASTE_CONTEXT, Net


@inlined
def _mix(context: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = 0
    for i in range(len(weights)):
        value = context[i]
        for j in range(len(out)):
            out[j] += value * weights[i, j]


@inlined
def _spread(context: np.ndarray, slopes: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        value = context[i]
        for j in range(len(slopes)):
            out[i, j] += value * slopes[j]


@leaf
def _head(
    x: np.ndarray, linear: np.ndarray, inputs: np.ndarray, outputs: np.ndarray, work: "Scratch", out: np.ndarray
) -> None:
    """out = linear·x + outputs·relu(inputs x + work.bias) for each column; `work.hidden` keeps the activations."""
    hidden = work.hidden
    multiply(inputs, x, len(out), hidden)
    _mix(linear, x, out)
    for unit in range(len(outputs)):
        shift, weight = work.bias[unit], outputs[unit]
        for column in range(len(out)):
            active = hidden[unit, column] + shift
            active = active if active > 0 else np.float32(0)
            hidden[unit, column] = active
            out[column] += weight * active


class Scratch(NamedTuple):
    linear: np.ndarray  # [FEATURES]
    bias: np.ndarray  # [CHOICE_UNITS]
    hidden: np.ndarray  # [CHOICE_UNITS, columns]
    logits: np.ndarray  # [columns]
    product: np.ndarray  # [CHOICE_UNITS, FEATURES]


def scratch(columns: int) -> Scratch:
    shapes = (f.FEATURES, CHOICE_UNITS, (CHOICE_UNITS, columns), columns, (CHOICE_UNITS, f.FEATURES))
    return Scratch._make(np.zeros(shape, np.float32) for shape in shapes)


@leaf
def choice_logits(net: Net, x: np.ndarray, context: np.ndarray, work: Scratch, out: np.ndarray) -> None:
    _mix(context, net.gate, work.linear)
    _mix(context, net.choice_context, work.bias)
    _head(x, work.linear, net.choice_in, net.choice_out, work, out)


@leaf
def relevance_logits(
    net: Net, theta: np.ndarray, x: np.ndarray, context: np.ndarray, work: Scratch, out: np.ndarray
) -> None:
    _mix(context, net.relevance_context, work.bias[:RELEVANCE_UNITS])
    _head(x, theta, net.relevance_in, net.relevance_out, work, out)
    shift = _dot(net.relevance_bias, context)
    for column in range(len(out)):
        out[column] += shift


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> Number:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@leaf
def relevance_of(net: Net, x: np.ndarray, context: np.ndarray, hidden: np.ndarray) -> float:
    """f for one track. `hidden` keeps the activations."""
    _mix(context, net.relevance_context, hidden)
    for unit in range(RELEVANCE_UNITS):
        hidden[unit] = max(hidden[unit] + _dot(net.relevance_in[unit], x), np.float32(0))
    return sigmoid(_dot(net.theta, x) + _dot(net.relevance_out, hidden) + _dot(net.relevance_bias, context))


@leaf
def relevance_gradient(
    net: Net, x: np.ndarray, context: np.ndarray, hidden: np.ndarray, slope: float, out: Net
) -> None:
    """Adds `slope` times the gradient of the logit, after `relevance_of` has filled `hidden`."""
    step = np.float32(slope)
    for i in range(len(x)):
        out.theta[i] += step * x[i]
    for i in range(TASTE_CONTEXT):
        out.relevance_bias[i] += step * context[i]
    for unit in range(RELEVANCE_UNITS):
        out.relevance_out[unit] += step * hidden[unit]
        hidden[unit] = step * net.relevance_out[unit] if hidden[unit] > 0 else 0
    _spread(hidden, x, out.relevance_in)
    _spread(context, hidden, out.relevance_context)


@leaf
def softmax(logits: np.ndarray) -> None:
    most, total = logits[0], np.float32(0)
    for i in range(len(logits)):
        most = logits[i] if logits[i] > most else most
    for i in range(len(logits)):
        logits[i] = quick_exp(logits[i] - most)
        total += logits[i]
    for i in range(len(logits)):
        logits[i] /= total


@leaf
def choice_chances(net: Net, x: np.ndarray, offsets: np.ndarray, context: np.ndarray, work: Scratch) -> None:
    """Leaves the softmax over the columns in `work.logits`. `offsets` corrects for how they were sampled."""
    choice_logits(net, x, context, work, work.logits)
    for column in range(len(offsets)):
        work.logits[column] += offsets[column]
    softmax(work.logits)


@kernel
def choice_gradient(net: Net, x: np.ndarray, context: np.ndarray, work: Scratch, weight: float, out: Net) -> None:
    """Adds `weight` times the gradient of log P(column 0), after `choice_chances`."""
    _choice_slopes(net, x, context, work, np.float32(weight), out)
    np.dot(work.hidden, x.T, work.product)
    for unit in range(CHOICE_UNITS):
        for i in range(f.FEATURES):
            out.choice_in[unit, i] += work.product[unit, i]


@leaf
def _choice_slopes(net: Net, x: np.ndarray, context: np.ndarray, work: Scratch, weight: Number, out: Net) -> None:
    slopes, hidden = work.logits, work.hidden
    for column in range(len(slopes)):
        slopes[column] *= -weight
    slopes[0] += weight
    for i in range(f.FEATURES):
        work.linear[i] = _dot(slopes, x[i])
    _spread(context, work.linear, out.gate)
    for unit in range(CHOICE_UNITS):
        out.choice_out[unit] += _dot(slopes, hidden[unit])
        total, through = np.float32(0), net.choice_out[unit]
        for column in range(len(slopes)):
            hidden[unit, column] = slopes[column] * through if hidden[unit, column] > 0 else np.float32(0)
            total += hidden[unit, column]
        work.bias[unit] = total
    _spread(context, work.bias, out.choice_context)
