import asyncio
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import fermata
from fermata import AsyncFermata, Fermata, FermataError, Pending, Problem, Refused, Unreachable, Unreported


def never(parameters):
    pytest.fail("the function ran")


def test_a_harmless_call_runs_unasked(gate, person):
    assert gate.wrap("list_orders")(lambda ids, limit=5: (ids, limit))((1, 2)) == ((1, 2), 5)
    assert [r["state"] for r in person.requests()] == ["allowed"]


def test_an_allowed_change_gets_an_outcome_and_keeps_no_output(gate, person):
    gate.wrap("list_orders")(lambda: "read")()
    gate.wrap("create_note")(lambda: "made")()
    with pytest.raises(ZeroDivisionError):
        gate.wrap("create_note")(lambda: 1 / 0)()
    results = [r.get("result", {}) for r in person.requests()]
    assert [(r.get("ok"), r.get("output")) for r in results] == [(False, None), (True, None), (None, None)]


def test_an_edited_call_runs_as_approved_and_keeps_its_digits(gate, person):
    @gate.tool(omit=["db"])
    def send_email(db, to, /, *, ticket, **headers):
        return f"{db.__name__} {to} {ticket} {headers}"

    person.will(parameters={"to": "lead", "ticket": 2**63 + 1, "cc": "x"})
    with fermata.details(context_window={"reasoning": "Confidence: high"}):
        said = send_email(os, "all", ticket=2**63 + 1, cc="x")
    assert said.startswith("os lead 9223372036854775809 {'cc': 'x'}\n\nadmin edited this call")
    [request] = person.requests("completed")
    assert request["context_window"] == {"reasoning": "Confidence: high"}
    assert "lead" in request["result"]["output"]


def test_a_rejection_reaches_the_model_and_rolls_back_once(gate, person):
    undone = []
    send = gate.tool("send_email", undo=undone.append, fallback_on_reject="rollback")(never)
    person.will("reject", reason="too soon")
    assert "too soon" in send(1) and "too soon" in send(1)
    assert undone == [{"parameters": 1}]


def test_a_failure_is_reported_undone_and_not_repeated(gate, person):
    undone = []
    person.will()
    with pytest.raises(ZeroDivisionError):
        gate.run("send_email", {}, lambda _: 1 / 0, undo=undone.append, idempotency_key="k")
    assert undone == [{}] and person.requests("failed")[0]["undo"]["ok"]
    with pytest.raises(Refused, match="already ran and failed"):
        gate.run("send_email", {}, never, idempotency_key="k")


def test_racing_attempts_under_one_key_run_once(gate, person):
    ran = []
    with ThreadPoolExecutor(4) as pool:
        work = lambda _: gate.run("send_email", {}, lambda p: ran.append(p) or 7, idempotency_key="k")  # noqa: E731
        outcomes = pool.map(work, range(4))
        person.decide()
    assert sorted((o.output, o.replayed) for o in outcomes) == [(7, False)] + [(7, True)] * 3
    assert len(ran) == 1


def test_another_process_resumes_a_parked_call(gate, person):
    with pytest.raises(Pending) as pending:
        gate.run("send_email", {"to": "a"}, never, timeout=0.05, checkpoint={"turn": 3})
    person.decide()
    code = "import sys, fermata; print(fermata.Fermata().resume(sys.argv[1], dict).request['checkpoint'])"
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(fermata.__path__[0])}
    assert (
        subprocess.check_output([sys.executable, "-c", code, pending.value.request.id], env=environment)
        == b"{'turn': 3}\n"
    )
    assert gate.resume(pending.value.request.id, never).output == {"to": "a"}


def test_the_steps_one_by_one(gate, person):
    request = gate.propose("send_email", {})
    assert gate.wait(request.id, timeout=0).state == "pending"
    person.will()
    assert gate.wait(request.id).state == "approved"
    claim = gate.claim(request.id)
    with pytest.raises(Problem) as second:
        gate.claim(request.id)
    assert second.value.code == "ALREADY_CLAIMED"
    assert gate.result(claim, True, object()).result["withheld"]
    assert "not JSON" in person.requests()[0]["result"]["output"]["error"]
    assert gate.cancel(gate.propose("send_email", {}).id).state == "cancelled"


def test_a_pause_holds_an_approved_call(gate, person):
    request = gate.propose("send_email", {}, execution_id=person.agent)
    person.decide()
    person.send("POST", f"/v1/executions/{person.agent}/pause")
    with pytest.raises(Pending):
        gate.resume(request.id, never, timeout=0.1)
    go_on = lambda _: person.send("POST", f"/v1/executions/{person.agent}/resume")  # noqa: E731
    assert gate.resume(request.id, len, on_held=go_on).request.state == "completed"


def test_the_lease_is_renewed_while_the_function_runs(gate, person):
    def work(_):
        first = person.requests("executing")[0]["expires_at"]
        while person.requests("executing")[0]["expires_at"] == first:
            time.sleep(0.05)

    person.will()
    assert gate.run("send_email", {}, work, lease=4).request.state == "completed"


def test_a_wait_outlasts_a_crash_and_an_outage_runs_nothing(server, person):
    gate, held = Fermata(retry=0), []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(gate.run, "send_email", {}, lambda _: server.crash(), on_held=held.append)
        while not held:
            time.sleep(0.01)
        server.crash()
        with pytest.raises(Unreachable):
            gate.run("list_orders", {}, never)
        server.start()
        pool.submit(person.decide)
        with pytest.raises(Unreported) as lost:
            waiting.result()
        server.start()
    assert gate.send("POST", lost.value.path, lost.value.report)["state"] == "completed"


def test_many_async_calls_wait_at_once(person):
    @AsyncFermata().wrap()
    async def send_email(to):
        await asyncio.sleep(0)
        return to

    async def story():
        calls = [asyncio.create_task(send_email(n)) for n in range(40)]
        held = await asyncio.to_thread(person.held, 40)
        calls[0].cancel()
        for request in held:
            await asyncio.to_thread(person.decide, request=request)
        return await asyncio.gather(*calls[1:])

    assert asyncio.run(story()) == list(range(1, 40))
    assert [r["parameters"] for r in person.requests("approved")] == [{"to": 0}]


def test_what_cannot_be_shown_or_gated_is_refused(gate, person):
    for value in (object(), float("nan"), "\ud800"):
        with pytest.raises(TypeError, match="must be JSON"):
            gate.run("list_orders", {"x": value}, never)
    with pytest.raises(TypeError, match="AsyncFermata"):
        gate.wrap()(asyncio.sleep)
    with pytest.raises(Problem, match="risk_levle"):
        gate.run("list_orders", {}, never, risk_levle="high")
    assert person.requests() == []


@pytest.mark.skipif(sys.platform != "linux", reason="uses the XDG folder")
def test_saved_credentials_go_only_to_their_own_gate(server, person, tmp_path, monkeypatch):
    (tmp_path / "fermata").mkdir()
    saved = {"url": os.environ.pop("FERMATA_URL"), "agent_token": os.environ.pop("FERMATA_TOKEN")}
    (tmp_path / "fermata/credentials.json").write_text(json.dumps(saved), encoding="utf-8-sig")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert Fermata().send("GET", "/v1/me")["name"] == person.agent
    with pytest.raises(FermataError, match="no gate is set up"):
        Fermata(server.url + "/other")


def test_simultaneous_attempts_at_an_allowed_keyed_change_run_it_once(gate):
    runs = []

    def attempt(_):
        call = {"text": "password=hunter2hunter2"}
        return gate.run("create_note", call, lambda p: runs.append(p) or time.sleep(0.1) or 7, idempotency_key="note")

    with ThreadPoolExecutor(6) as pool:
        assert [outcome.output for outcome in pool.map(attempt, range(6))] == [7] * 6
    assert runs == [{"text": "password=hunter2hunter2"}]


def test_a_repeat_gets_the_exact_output_or_is_refused(gate):
    secret = {"token": "hunter2hunter2", "rest": "word " * 4000}
    gate.run("create_note", {}, lambda _: secret, idempotency_key="exact")
    assert gate.run("create_note", {}, never, idempotency_key="exact").output == secret
    gate.run("create_note", {}, lambda _: object(), idempotency_key="no JSON")
    with pytest.raises(Refused, match="already ran and succeeded, but its output was not kept"):
        gate.run("create_note", {}, never, idempotency_key="no JSON")
