"""What the peers' programs share. Each is run as `PROGRAM FOLDER SESSION TOOL [SETTING]...`.

It reads one message a line, and prints each reply once the turn is stored in the folder.
`add_item` is the tool that is timed. `add_slowly` adds one apple, sleeping between its read and its
write, and fails afterwards if it is asked to.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

Cart = dict[str, int]

FOLDER = Path(sys.argv[1])
SESSION, TOOL, *SETTINGS = sys.argv[2:]
INSTRUCTIONS = os.environ["INSTRUCTIONS"]
MODEL = os.environ["MODEL"]
BASE_URL = os.environ["OPENAI_BASE_URL"]


def added(cart: Cart, item: str, quantity: int) -> Cart:
    return {**cart, item: cart.get(item, 0) + quantity}


def messages() -> Iterator[str]:
    return (line.rstrip("\n") for line in sys.stdin)
