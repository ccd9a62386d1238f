"""Decides which of LangChain's many chain runs get a step."""

from enum import Enum, auto
from typing import NamedTuple

from thoughtspan._model.vocabulary import ThoughtType

_DEFAULT_NAMES = frozenset(("LangGraph", "AgentExecutor", "_ChatModelBinding"))


class Program(Enum):
    AGENT_GRAPH = auto()
    EXECUTOR = auto()
    GRAPH = auto()


class Role(Enum):
    AGENT = auto()
    WORKFLOW = auto()
    STEP = auto()
    WRAPPER = auto()


class Chain(NamedTuple):
    program: Program | None = None
    users_node: bool = False
    outermost: bool = False
    run_type: str | None = None
    declared: ThoughtType | None = None


def role(chain: Chain) -> Role:
    if chain.program is not None:
        return Role.WORKFLOW if chain.program is Program.GRAPH else Role.AGENT
    if chain.users_node:
        return Role.STEP
    if chain.outermost and (chain.declared or chain.run_type not in ("prompt", "parser")):
        return Role.WORKFLOW
    return Role.STEP if chain.declared else Role.WRAPPER


def given_name(name: str) -> str | None:
    """None for a framework's default, which would lump unrelated agents together."""
    return None if name in _DEFAULT_NAMES or name.startswith("Runnable") else name or None
