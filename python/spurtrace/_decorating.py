"""span() as a decorator. It covers a coroutine or a generator until that ends."""
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._tracing import Span, span


def decorate(function: Any, pattern: Span | None) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, pattern))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"span() decorates functions, and not {function!r}")
    target = function
    while isinstance(target, functools.partial):
        target = target.func
    if not hasattr(target, "__qualname__"):
        target = type(target).__call__
    if pattern is None:
        pattern = span(f"{getattr(target, '__module__', 'builtins')}:{target.__qualname__}")
    another = pattern._copy

    def call(*arguments: Any, **keywords: Any) -> Any:
        with another():
            return function(*arguments, **keywords)

    async def wait(*arguments: Any, **keywords: Any) -> Any:
        with another():
            return await function(*arguments, **keywords)

    def generate(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        with another():
            return (yield from function(*arguments, **keywords))

    async def stream(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        with another():
            inner = function(*arguments, **keywords)
            resume, given = inner.asend, None
            while True:
                try:
                    item = await resume(given)
                except StopAsyncIteration:
                    return
                try:
                    resume, given = inner.asend, (yield item)
                except GeneratorExit:
                    await inner.aclose()
                    raise
                except BaseException as thrown:
                    resume, given = inner.athrow, thrown

    wrappers: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
        (inspect.iscoroutinefunction, wait), (inspect.isasyncgenfunction, stream),
        (inspect.isgeneratorfunction, generate), (callable, call)]
    return functools.wraps(function)(next(each for suits, each in wrappers if suits(target)))
