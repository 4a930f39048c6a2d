"""A kind that exists only to be dropped into a copy of the library."""

from livetally.errors import InputError
from livetally.kinds.number import Numeric
from livetally.kinds.values import parse_list, parse_numbers


class Point(Numeric):
    name = "point"

    def parse(self, raw):
        point = parse_numbers(parse_list(raw, "a point as [x, y]", 2))
        if len(point) < 2:
            raise InputError("a point needs an x and a y")
        return point


KIND = Point
