"""What an agent in another process really did, kept in a file that owes nothing to its spans."""

import contextlib
import json

# The card is redacted on its way to the page, and JavaScript would round the account.
BOOKING = {"hotel": "Grand", "nights": 2, "card": "4111 1111 1111 1111", "account": 2**53 + 1}


class Ledger:
    def __init__(self, path):
        self.path, self._release = path, path.with_suffix(".released")

    def clear(self):
        self.path.write_text("")
        self._release.unlink(missing_ok=True)

    def write(self, what, **facts):
        with self.path.open("a") as file:
            file.write(json.dumps([what, facts]) + "\n")

    @contextlib.contextmanager
    def outcome(self):
        try:
            yield
        except Exception as error:
            self.write("end", error=type(error).__name__)
        else:
            self.write("end")

    def release(self):
        """Lets the tool `hold` answer."""
        self._release.touch()

    def is_released(self):
        return self._release.exists()

    def _entries(self):
        return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]

    def of(self, what):
        return [facts for name, facts in self._entries() if name == what]

    def order(self):
        return [name for name, _ in self._entries()]

    def tools(self):
        return [name for name in self.order() if name not in ("model", "end")]

    def read(self):
        """All that the model read on its last turn."""
        return "\n".join(self.of("model")[-1]["read"])

    def wait(self, what, times=1):
        # Not above: it loads conftest.py, which would wipe the agent's settings.
        from tests.e2e.servers import wait_for

        wait_for(lambda: len(self.of(what)) >= times, lambda: f"{what} in {self.order()}", 90)
        return self.of(what)[times - 1]
