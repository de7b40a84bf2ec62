# The members come from the core at run time, so a type checker accepts any name.
from collections.abc import Iterator, Mapping
from typing import TypeVar

_Member = TypeVar("_Member")

class _Members(type):
    def __getattr__(cls: type[_Member], name: str) -> _Member: ...
    def __getitem__(cls: type[_Member], name: str) -> _Member: ...
    def __iter__(cls: type[_Member]) -> Iterator[_Member]: ...
    @property
    def __members__(cls: type[_Member]) -> Mapping[str, _Member]: ...

class OperandCode(int, metaclass=_Members):
    name: str

class OperationCode(int, metaclass=_Members):
    name: str

BEYOND_NNAPI: int
