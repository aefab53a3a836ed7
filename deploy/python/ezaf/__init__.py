"""Requests effects from EZAF, and grades the run. See docs/guide/python.md."""

from ezaf.client import Effect, EffectError, EzafError, Result, Run
from ezaf.grading import Expectations, Verdict, grade

__all__ = [
    "Effect",
    "EffectError",
    "Expectations",
    "EzafError",
    "Result",
    "Run",
    "Verdict",
    "grade",
]
