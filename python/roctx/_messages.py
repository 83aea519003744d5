"""How the package speaks to the user."""

import os


def say(message: str) -> None:
    """Print a line as the library does. A warning would end a program that runs with `-W error`."""
    try:
        os.write(2, f"rtl: {message}\n".encode(errors="backslashreplace"))
    except OSError:
        return
