"""Label Studio's JSON, as it writes it."""

from itertools import groupby

import numpy as np


def result(sort, name="q", region=None, **value):
    size = {"original_width": 200, "original_height": 100}
    return {"from_name": name, "type": sort, "id": region, "value": value, **size}


def annotation(number, user, *results, second=0, **fields):
    moment = f"2026-03-01T10:00:{second:02}Z"
    return {"id": number, "completed_by": user, "result": results, "updated_at": moment, **fields}


def brush(alpha):
    """Long runs as repeats, and short ones word by word."""
    values = np.asarray(alpha, np.uint8).ravel().repeat(4).tolist()
    bits = f"{len(values):032b}{7:05b}" + "".join(f"{width - 1:04b}" for width in (3, 4, 8, 16))
    for value, run in groupby(values):
        length = len(list(run))
        while length > 8:
            taken = min(length, 2**16)
            bits, length = bits + f"111{taken - 1:016b}{value:08b}", length - taken
        if length:
            bits += f"000{length - 1:03b}" + f"{value:08b}" * length
    return [int(bits[at : at + 8].ljust(8, "0"), 2) for at in range(0, len(bits), 8)]
