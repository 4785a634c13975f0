"""The heavy part of a batch run, as one pure function for the batch agent's child process."""

import msgspec
import numpy as np
from msgspec.structs import replace

from ...schemas.internal import Arrays, Snapshot
from ...schemas.settings import Settings
from ..attention.paper.network import network_parameters
from ..catalogue.tracks import Catalogue
from ..policies import policy_classes
from ..policies.base import BatchedPolicy
from . import likeness
from .merging import averaged_names, distance, finite, merge, smooth

WORSE_BY, WORSE_AT_LEAST = 1.25, 0.1  # a loss above both this factor and this margin is clearly worse


class Job(msgspec.Struct):
    settings: Settings
    number: int
    boundary: int
    snapshots: list[Snapshot]
    earlier: dict[str, list[Arrays]]  # by policy, the last q models, oldest first
    attention: Arrays
    optimiser: Arrays
    sessions: np.ndarray  # POSITIVE rows
    new_rows: int  # how many of the last of those no run has seen
    likeness: Arrays = {}
    baskets: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(0))  # to be added to that


class Trained(msgspec.Struct):
    policies: dict[str, Arrays]
    attention: Arrays
    optimiser: Arrays
    figures: dict[str, float]
    refused: list[str]
    likeness: Arrays = {}  # if it has changed


def train(job: Job, *given: type[BatchedPolicy]) -> Trained:
    """Merges, trains, smooths and checks. Whatever fails its check keeps its previous parameters.

    Policies that are `given` replace those that the settings name.
    """
    trained = Trained({}, job.attention, job.optimiser, {}, [])
    classes = policy_classes(job.settings.learning, *given)
    for kind in classes:
        _train_policy(job, kind(job.settings, Catalogue()), trained, "" if kind is classes[0] else "challenger_")
    if job.new_rows:
        _fit_curve(job, trained)
        if classes[0].paper_attention:
            _train_network(job, trained)
    if len(job.baskets):
        trained.likeness = likeness.fit(job.likeness, job.baskets)
    return trained


def _fit_curve(job: Job, trained: Trained) -> None:
    from ..attention.training import update  # serving processes import this module, and must not import torch

    parameters, figures, fault = update(job.attention, job.sessions[-job.new_rows :])
    trained.attention = trained.attention | parameters
    trained.figures |= figures
    if fault:
        trained.refused.append(f"attention: {fault}")


def _train_network(job: Job, trained: Trained) -> None:
    from ..attention.paper.training import fit

    fitted = fit(
        network_parameters(job.attention, job.settings.learning.seed), job.optimiser, job.sessions, job.new_rows
    )
    if fault := _fault(fitted.parameters, fitted.loss, fitted.loss_before):
        trained.refused.append(f"the attention network: {fault}")
    else:
        trained.attention, trained.optimiser = trained.attention | fitted.parameters, fitted.optimiser
        trained.figures["attention_loss"] = fitted.loss


def _train_policy(job: Job, policy: BatchedPolicy, trained: Trained, prefix: str) -> None:
    earlier, batches = [*map(policy.migrated, job.earlier.get(policy.name, []))], job.settings.batches
    previous = trained.policies[policy.name] = earlier[-1] if earlier else _copy(policy.parameters)
    snapshots = [
        replace(snapshot, parameters=policy.migrated(snapshot.parameters, deltas=True))
        for snapshot in job.snapshots
        if snapshot.policy == policy.name
    ]
    if not snapshots:
        return
    # Examples that were sent before an upgrade may have other features, and cannot be read.
    readable = [snapshot for snapshot in snapshots if policy.can_read(snapshot.examples)]
    examples = np.concatenate([snapshot.examples for snapshot in readable] or [snapshots[0].examples[:0]])
    outcomes = np.concatenate([snapshot.outcomes for snapshot in readable] or [snapshots[0].outcomes[:0]])
    loss_before = _loaded(policy, previous).loss(examples, outcomes) if readable else None
    _loaded(policy, merge(previous, snapshots, policy.additive)).fit(examples, outcomes, earlier)
    pull = policy.smoothing_step * batches.smoothing_lambda * batches.smoothing
    parameters = smooth(_copy(policy.parameters), earlier, pull, policy.additive)
    loss = _loaded(policy, parameters).loss(examples, outcomes) if readable and finite(parameters) else None
    if fault := _fault(parameters, loss, loss_before):
        trained.refused.append(f"{policy.name}: {fault}")
        return
    trained.policies[policy.name] = parameters
    moved = {name: previous[name] for name in averaged_names(previous, policy.additive)}
    trained.figures[f"{prefix}movement"] = distance(parameters, moved)
    if loss is not None and loss_before is not None:
        trained.figures |= {f"{prefix}loss": loss, f"{prefix}loss_before": loss_before}


def _fault(parameters: Arrays, loss: float | None, before: float | None) -> str:
    if not finite(parameters):
        return "its parameters are not finite"
    if loss is not None and before is not None and not loss <= max(before * WORSE_BY, before + WORSE_AT_LEAST):
        return f"its loss on recent events is {loss:.3g}, against {before:.3g} for the previous model"
    return ""


def _loaded(policy: BatchedPolicy, parameters: Arrays) -> BatchedPolicy:
    for name, array in parameters.items():
        policy.parameters[name][...] = array
    policy.on_model()
    return policy


def _copy(parameters: Arrays) -> Arrays:
    return {name: array.copy() for name, array in parameters.items()}
