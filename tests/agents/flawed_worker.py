"""`skipwise worker` with flaws. A record that names "fatal" breaks the core. A file in FLAWS arms a flaw, once."""

import asyncio
import os
import sys
from pathlib import Path

from aiokafka import AIOKafkaConsumer, errors
from aiokafka.consumer.group_coordinator import GroupCoordinator

from skipwise.agents.runtime.standby import StandbyFollower
from skipwise.cli.main import main
from skipwise.models.steps.relevance import Relevance
from skipwise.models.steps.sessions import Sessions


def flawed(owner, name, error, condition):
    usual = getattr(owner, name)

    def call(self, *arguments, **options):
        result = usual(self, *arguments, **options)  # first, so that the state is left changed
        if condition(*arguments):
            getattr(result, "close", lambda: None)()  # a coroutine
            raise error
        return result

    setattr(owner, name, call)


def armed(flaw):
    def take(*_):
        try:
            Path(os.environ["FLAWS"], flaw).unlink()
        except FileNotFoundError:
            return False
        return True

    return take


def is_fatal(*values):
    return "fatal" in values


async def beginning_offsets(self, partitions, usual=AIOKafkaConsumer.beginning_offsets):
    if any(tp.topic.endswith("-table") for tp in partitions) and armed("recovery")():
        raise errors.KafkaTimeoutError
    return await usual(self, partitions)


AIOKafkaConsumer.beginning_offsets = beginning_offsets
flawed(Sessions, "step", KeyError("sessions"), lambda events, *_: is_fatal(*(each.title for each in events)))
flawed(Relevance, "step", KeyError("relevance"), lambda actions, *_: is_fatal(*(e.artist for e in actions.events)))
flawed(Relevance, "set_filters", KeyError("profile"), lambda profile: is_fatal(profile.country))
flawed(GroupCoordinator, "check_errors", errors.KafkaError("an unlisted error"), armed("coordinator"))
flawed(StandbyFollower, "_wanted", asyncio.CancelledError(), armed("standby"))
sys.exit(main())
