"""A client of taskbrief, which gives an agent's task what its session already knows."""

from ._blocking import Client
from ._client import AsyncClient
from ._errors import Cancelled, ClaimEnded, Error, NotFound, Release, Unavailable, WaitTimeout
from ._handler import Result, is_cancelled
from .replies import Brief, Document, Hit, Task, TaskState

__all__ = [
    "AsyncClient",
    "Brief",
    "Cancelled",
    "ClaimEnded",
    "Client",
    "Document",
    "Error",
    "Hit",
    "NotFound",
    "Release",
    "Result",
    "Task",
    "TaskState",
    "Unavailable",
    "WaitTimeout",
    "is_cancelled",
]
