"""For Inspect: the sandbox "ezaf" and the scorer "ezaf/six_questions"."""

from ezaf.inspect.sandbox import EzafConfig, EzafSandbox
from ezaf.inspect.scorer import six_questions

__all__ = ["EzafConfig", "EzafSandbox", "six_questions"]
