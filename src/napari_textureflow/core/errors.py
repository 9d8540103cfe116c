"""Errors, in words for the user."""

from pydantic import ValidationError

#: The errors whose message tells the user what to do. Any other is a fault of ours.
BAD_INPUT = (ValueError, OSError, MemoryError)


def first_problem(error: ValidationError) -> str:
    """One line about what pydantic refused, without its links and type codes."""
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message


def explain(error: BaseException) -> str:
    """An error in one line, for the user of a panel or a command."""
    if isinstance(error, ValidationError):
        return first_problem(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else error.strerror
    return (isinstance(error, BAD_INPUT) and str(error)) or repr(error)
