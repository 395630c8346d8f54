"""Jinja templates, with prompt flow's settings."""

import functools
from typing import Any

from jinja2 import Template, meta
from jinja2.sandbox import SandboxedEnvironment


@functools.lru_cache(maxsize=256)
def compile_template(source: str, trim_blocks: bool = True, keep_trailing_newline: bool = True) -> Template:
    environment = SandboxedEnvironment(trim_blocks=trim_blocks, keep_trailing_newline=keep_trailing_newline)
    return environment.from_string(source)


def template_variables(source: str) -> set[str]:
    return meta.find_undeclared_variables(SandboxedEnvironment().parse(source))


def render_jinja_template(
    prompt: str, trim_blocks: bool = True, keep_trailing_newline: bool = True, **values: Any
) -> str:
    return compile_template(prompt, trim_blocks, keep_trailing_newline).render(values)
