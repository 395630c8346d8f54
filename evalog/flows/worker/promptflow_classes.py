"""Classes that tools import from prompt flow, and that evalog itself has no use for."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from enum import StrEnum
from typing import Any


class PromptflowException(Exception):
    def __init__(self, message: str = "", message_format: str = "", **details: Any) -> None:
        self.message = message or message_format.format(**details)
        super().__init__(self.message)


class UserErrorException(PromptflowException):
    pass


class SystemErrorException(PromptflowException):
    pass


class ValidationException(UserErrorException):
    pass


class ThreadPoolExecutorWithContext(ThreadPoolExecutor):
    """Calls see the context variables of the thread that submitted them."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(copy_context().run, function, *args, **kwargs)


class ValueType(StrEnum):
    INT = "int"
    DOUBLE = "double"
    BOOL = "bool"
    STRING = "string"
    SECRET = "secret"
    PROMPT_TEMPLATE = "prompt_template"
    LIST = "list"
    OBJECT = "object"
    FILE_PATH = "file_path"
    IMAGE = "image"


class ToolType(StrEnum):
    LLM = "llm"
    PYTHON = "python"
    PROMPT = "prompt"
    CUSTOM_LLM = "custom_llm"
