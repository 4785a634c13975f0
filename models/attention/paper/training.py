"""Trains the attention network in torch, on recent sessions. Only the batch agent's child process imports this.

Nobody sees attention, so its labels are imputed: a skip is 1, and a play after ten untouched ones is 0. The paper
leaves the rest open. We take 1 for a play that follows an action or has one within the next two tracks, and leave
other plays out.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ....schemas.internal import Arrays
from ...kernels import Rows, kernel
from ...rows import PLAY, SKIP, picked
from .network import FEEDBACK_WIDTH, HIDDEN, JOINED, PIECE, TRACK_WIDTH, UNITS, WIDTH, write_inputs
from .recurrence import states_of

ASLEEP_AFTER = 10  # untouched plays
SOON = 2  # tracks
PIECES_A_STEP, ROWS_A_STEP = 96, 2500
FIRST_STEP, LAST_STEP = 0.01, 0.002


class TorchNetwork(nn.Module):
    def __init__(self, parameters: Arrays) -> None:
        super().__init__()
        self.tracks = nn.GRU(TRACK_WIDTH, HIDDEN, batch_first=True)
        self.feedback = nn.GRU(FEEDBACK_WIDTH, HIDDEN, batch_first=True)
        self.mlp = nn.Linear(JOINED, UNITS)
        self.out = nn.Linear(UNITS + FEEDBACK_WIDTH, 1)
        self.load_state_dict({name: torch.from_numpy(array) for name, array in parameters.items()})

    def forward(self, inputs: torch.Tensor, opens: np.ndarray) -> torch.Tensor:
        """Logits of attention from inputs [track, WIDTH], of sessions end to end. `opens` marks their first tracks."""
        tracks, feedback, listener = inputs.split(
            [TRACK_WIDTH, FEEDBACK_WIDTH, WIDTH - TRACK_WIDTH - FEEDBACK_WIDTH], -1
        )
        joined = torch.cat(
            [states_of(self.tracks, tracks, opens), states_of(self.feedback, feedback, opens), listener], -1
        )
        return self.out(torch.cat([self.mlp(joined).relu(), feedback], -1)).squeeze(-1)


class Pieces(NamedTuple):
    """Sessions side by side, padded at the end."""

    inputs: np.ndarray
    kinds: np.ndarray  # -1 for padding
    streaks: np.ndarray
    present: np.ndarray


class Fitted(NamedTuple):
    parameters: Arrays
    optimiser: Arrays
    loss_before: float
    loss: float


@kernel
def cut_pieces(rows: Rows) -> Pieces:
    """Cuts POSITIVE rows, which stand in session order, at each change of listener or session."""
    piece, step, count = np.empty(len(rows), np.int64), np.zeros(len(rows), np.int64), 0
    for i in range(len(rows)):
        row, before = rows[i], rows[i - 1]
        if i and row.listener == before.listener and row.serial == before.serial + 1 and not row.opens:
            step[i] = (step[i - 1] + 1) % PIECE
        count += step[i] == 0
        piece[i] = count - 1
    shape = (count, PIECE)
    out = Pieces(
        np.zeros((count, PIECE, WIDTH), np.float32),
        np.full(shape, -1, np.int8),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.bool_),
    )
    for i in range(len(rows)):
        row, at = rows[i], (piece[i], step[i])
        write_inputs(row, out.inputs[piece[i], step[i]])
        out.kinds[at], out.streaks[at], out.present[at] = row.kind, row.streak, row.present
    return out


def imputed_labels(pieces: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The paper's labels, and which of them count."""
    action = (pieces.kinds == SKIP) | pieces.present
    soon = np.zeros_like(action)
    for ahead in range(1, SOON + 1):
        soon[:, :-ahead] |= action[:, ahead:]
    asleep = (pieces.kinds == PLAY) & (pieces.streaks >= ASLEEP_AFTER)
    return ~asleep, action | asleep | (soon & (pieces.kinds == PLAY))


def loss_of(network: TorchNetwork, pieces: Pieces) -> torch.Tensor:
    real = pieces.kinds >= 0
    logits = network(torch.from_numpy(pieces.inputs[real]), real.nonzero()[1] == 0)
    attentive, counted = (torch.from_numpy(each[real]) for each in imputed_labels(pieces))
    losses = nn.functional.binary_cross_entropy_with_logits(logits, attentive.float(), reduction="none")
    return losses[counted].sum() / max(int(counted.sum()), 1)


def fit(parameters: Arrays, optimiser: Arrays, rows: np.ndarray, new: int) -> Fitted:
    """Carries on with Adam from `optimiser`, on POSITIVE rows of which the last `new` are new.

    It takes steps in proportion to those, and more while the network is young. Both losses are on one sample.
    """
    torch.set_num_threads(1)
    taken = int(optimiser["0.step"]) if optimiser else 0
    steps = min(max(round(new / ROWS_A_STEP), 1), 16) + min(max(16 - taken // 24, 0), new // 100)
    rows = rows[-max(steps, 2) * ROWS_A_STEP :]
    network, pieces = TorchNetwork(parameters), cut_pieces(picked(rows, np.lexsort((rows["serial"], rows["listener"]))))
    adam = torch.optim.Adam(
        network.parameters(), max(FIRST_STEP / (1 + taken / 300), LAST_STEP), weight_decay=1e-5, fused=True
    )
    for key, array in optimiser.items():
        index, name = key.split(".")
        adam.state[adam.param_groups[0]["params"][int(index)]][name] = torch.from_numpy(array.copy())
    random, count = np.random.default_rng(taken), len(pieces.kinds)
    samples = [random.choice(count, min(count, PIECES_A_STEP), replace=False) for _ in range(steps)]
    losses = []
    for sample in samples:
        loss = loss_of(network, Pieces._make(array[sample] for array in pieces))
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    with torch.no_grad():
        after = loss_of(network, Pieces._make(array[samples[0]] for array in pieces)).item()
    state = adam.state_dict()["state"]
    return Fitted(
        {name: tensor.numpy() for name, tensor in network.state_dict().items()},
        {f"{index}.{name}": tensor.numpy() for index, values in state.items() for name, tensor in values.items()},
        losses[0],
        after,
    )
