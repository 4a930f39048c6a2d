"""The `vector` kind. Its methods and measures are those of `number`."""

from livetally.errors import InputError
from livetally.kinds.number import Numeric
from livetally.kinds.values import parse_list, parse_numbers

MAX_LENGTH = 10_000


class Vector(Numeric):
    name = "vector"
    sort_order = 50
    sized = True

    def parse(self, raw: object) -> list[float]:
        numbers = parse_list(raw, "a list of numbers, such as [1.5, 2]", MAX_LENGTH)
        if not numbers:
            raise InputError("a vector needs at least one number")
        return parse_numbers(numbers)

    def size(self, value: list[float]) -> tuple[int, ...]:
        return (len(value),)


KIND = Vector
