"""The exceptions with which steering stops a step. They cancel it; they do not fail it."""


# A RuntimeError, which LangGraph's default retry policy leaves alone.
class Stop(RuntimeError):
    pass


class Rejected(Stop):
    """A gated call did not run, or its result was withheld. The text is fit for a model to read.

    `outcome` is `reject` for a person's no, else `timeout`, `unreachable`, `invalid` or
    `withdrawn`.
    """

    __module__ = "thoughtspan"

    def __init__(self, message: str, outcome: str = "reject") -> None:
        super().__init__(message)
        self.outcome = outcome


class RunCancelled(Stop):
    """A person cancelled the run. Each of its later steps raises this again."""

    __module__ = "thoughtspan"
