"""What metrics and cost estimates add to a step: `python benchmarks/metrics.py`.

Figures are CPU time, the best of several rounds.
"""

import resource
import time
import timeit

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

import thoughtspan
from thoughtspan._model.settings import Settings
from thoughtspan._recording import price_list, recorder
from thoughtspan._recording.prices import Prices
from thoughtspan._recording.steps import Usage


def best(function, number, repeat=15):
    rounds = timeit.repeat(function, timer=time.process_time, number=number, repeat=repeat)
    return min(rounds) / number


@thoughtspan.step(type="tool")
def tool():
    pass


def model():
    with thoughtspan.step(model="gpt-5", provider="openai") as step:
        step.record(input_tokens=1000, output_tokens=100)


def steps():
    for call in (tool, model):
        seconds = []
        for meters in (NoOpMeterProvider(), MeterProvider([InMemoryMetricReader()])):
            recorder.active = recorder.Recorder(Settings(), TracerProvider(), meters)
            # Inside a run, but a new one each time, so that no call is a repeat.
            whole = thoughtspan.step(type="agent")(call)
            empty = thoughtspan.step(type="agent")(lambda: None)
            seconds.append(best(whole, 300) - best(empty, 300))
        off, on = (each * 1e6 for each in seconds)
        print(f"a {call.__name__} step: {off:.0f} µs, and {on - off:.0f} µs more with metrics")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(what, function):
    before, started = peak_megabytes(), time.process_time()
    function()
    first, grown = time.process_time() - started, peak_megabytes() - before
    again = best(function, 300) * 1e6
    print(f"{what}: first {first * 1e3:.0f} ms and {grown:.0f} MB at the peak, then {again:.1f} µs")


def prices():
    table = Prices(Settings())
    measure("our price", lambda: table.cost("openai", ["gpt-5"], Usage(1000, 100)))
    slowest = best(lambda: price_list.find.__wrapped__("openrouter", None, "unlisted"), 1)
    print(f"the first look-up of a model in the longest list: {slowest * 1e3:.0f} ms")

    def theirs():
        from genai_prices import Usage, calc_price

        calc_price(Usage(input_tokens=1000, output_tokens=100), "gpt-5", provider_id="openai")

    measure("genai_prices.calc_price", theirs)


if __name__ == "__main__":
    prices()
    steps()
