"""However an event loop runs a sync agent, its wait takes no thread from other runs."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio.to_thread
import pytest
from langchain_core.tools import tool

import thoughtspan
from tests.scenarios.models import calls
from tests.steering.played import ASK, PATIENCE, answer, echo, started
from thoughtspan.langchain import SteeringMiddleware


def guarded(hotel):
    return hotel.agent(SteeringMiddleware(["book"]))


def with_gated_tool(hotel):
    hotel.book.func = thoughtspan.gate(hotel.book.func)
    return hotel.agent()


def delegating(hotel):
    inner = guarded(hotel)

    @tool
    def delegate() -> str:
        """Asks a colleague."""
        return answer(inner.invoke(ASK))

    return hotel.agent(script=(calls("delegate"), echo), tools=[delegate], name="boss")


def to_thread(agent):
    return asyncio.to_thread(agent.invoke, ASK)


def def_handler(agent):
    """As Starlette and FastAPI call one."""
    return anyio.to_thread.run_sync(agent.invoke, ASK)


def ainvoke(agent):
    return agent.ainvoke(ASK)


@pytest.mark.parametrize(
    ("make", "serve"),
    [
        (guarded, to_thread),
        (guarded, def_handler),
        (with_gated_tool, def_handler),
        (delegating, to_thread),
        (delegating, ainvoke),
    ],
)
def test_waits_leave_the_pool_as_large_as_it_was(operator, hotel, make, serve):
    async def main():
        pool = ThreadPoolExecutor(2, "asyncio")  # As asyncio names its own.
        asyncio.get_running_loop().set_default_executor(pool)
        limiter = anyio.to_thread.current_default_thread_limiter()
        limiter.total_tokens = 2
        agent = make(hotel)
        tasks = [asyncio.create_task(serve(agent)) for _ in range(3)]
        requests = await asyncio.wrap_future(outside.submit(operator.requests, 3))
        other = serve(hotel.agent(script=["Hello"]))
        assert answer(await asyncio.wait_for(other, PATIENCE)) == "Hello"
        for request in requests:
            operator.decide(request, "approve")
        await asyncio.gather(*tasks)
        return pool._max_workers, limiter.total_tokens

    with ThreadPoolExecutor() as outside:
        assert started(main)() == (2, 2)
    assert hotel.booked == ["suite"] * 3


@pytest.mark.parametrize("make", [guarded, with_gated_tool, delegating])
def test_a_sync_agent_on_an_event_loop_is_refused(operator, hotel, make):
    async def main():
        try:
            return answer(make(hotel).invoke(ASK))
        except thoughtspan.Rejected as refusal:
            return str(refusal)

    assert "would block the event loop" in started(main)()
    assert hotel.booked == []


def test_looking_at_busy_threads_does_not_crash_python():
    """Each collection lets the other threads run, and so leave the frames that are being read."""
    code = """if True:
        import gc, threading, time
        from thoughtspan._steering import threads
        threads.internals.sync_loops = lambda config: [object()]
        def deep(n): return deep(n - 1) if n else time.sleep(0.002)
        def busy():
            while True: (t := threading.Thread(target=deep, args=[500])).start(); t.join()
        for _ in range(3): threading.Thread(target=busy, daemon=True).start()
        main = threading.get_ident()
        gc.callbacks.append(lambda *_: threading.get_ident() == main and time.sleep(0.005))
        gc.set_threshold(20, 1000, 1000)
        for _ in range(50): time.sleep(0.001); threads.would_block_event_loop({})
        print(gc.isenabled())
    """
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "True\n")
