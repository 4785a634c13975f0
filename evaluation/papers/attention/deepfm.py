"""DeepFM (Guo et al., 2017): the relevance that the attention-bias paper's environment takes for the truth."""

import numpy as np
import torch
from torch import nn

from ....schemas.internal import Arrays

DIMENSIONS = 8
HIDDEN = 32
EPOCHS = 2
STEPS_PER_EPOCH = 400  # a small log gets small batches, so that it is learnt as thoroughly as a large one
LEARNING_RATE = 0.01
PENALTY = 1e-2


class DeepFM(nn.Module):
    """A factorisation machine and a perceptron over the same embeddings. Inputs are int64 [row, field] codes."""

    def __init__(self, codes: int, fields: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(codes, 1 + DIMENSIONS)  # column 0 is the code's first-order weight
        nn.init.normal_(self.embedding.weight, std=0.01)
        self.deep = nn.Sequential(
            nn.Linear(fields * DIMENSIONS, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, HIDDEN),
            nn.ReLU(),
            nn.Linear(HIDDEN, 1),
        )

    def forward(self, embedded: torch.Tensor) -> torch.Tensor:
        first, factors = embedded[:, :, 0], embedded[:, :, 1:]
        pairs = 0.5 * (factors.sum(1).square() - factors.square().sum(1)).sum(1)
        return first.sum(1) + pairs + self.deep(factors.flatten(1)).squeeze(1)


def train(inputs: np.ndarray, played: np.ndarray, codes: int, seed: int) -> Arrays:
    torch.set_num_threads(1)  # sums in one order, so that a seed repeats on any number of cores
    torch.manual_seed(seed)
    network = DeepFM(codes, inputs.shape[1])
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, EPOCHS * STEPS_PER_EPOCH)
    x, y = torch.from_numpy(inputs), torch.from_numpy(played.astype(np.float32))
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(y)).chunk(STEPS_PER_EPOCH):
            embedded = network.embedding(x[rows])
            loss = nn.functional.binary_cross_entropy_with_logits(network(embedded), y[rows])
            optimiser.zero_grad()
            (loss + PENALTY * embedded.square().sum() / len(rows)).backward()
            optimiser.step()
            schedule.step()
    return {name: value.numpy() for name, value in network.state_dict().items()}


@torch.no_grad()
def predict(parameters: Arrays, inputs: np.ndarray) -> np.ndarray:
    """The chance of a play, for each row of codes."""
    torch.set_num_threads(1)
    network = DeepFM(len(parameters["embedding.weight"]), inputs.shape[1])
    network.load_state_dict({name: torch.tensor(value) for name, value in parameters.items()})
    logits = [network(network.embedding(rows)) for rows in torch.from_numpy(inputs).split(8192)]
    return torch.cat(logits).sigmoid().numpy()
