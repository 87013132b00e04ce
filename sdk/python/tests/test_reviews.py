import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from fermata import AsyncFermata, Problem

EDITS = {
    "essay": ("\ufeffone\r\ntwo\r\nthree", "\ufeffONE\r\ntwo\r\nTHREE"),
    "logo": (None, b"\0\xff"),
    "empty": (None, ""),
    "old": ("x", None),
}


def test_documents_in_no_file_system_come_back_with_what_was_accepted(gate, person):
    review_id = gate.reviews.submit("Shout", EDITS)
    assert gate.reviews.wait(review_id, 0.05).contents == {"essay": EDITS["essay"][0], "old": "x"}
    waiting = ThreadPoolExecutor().submit(gate.reviews.wait, review_id)
    no = {"id": "2", "decision": "reject", "feedback": "too loud"}
    person.send("POST", f"/v1/reviews/{review_id}/decisions", {"items": [no], "rest": "accept"})
    review = waiting.result()
    assert review.contents == {"essay": "\ufeffONE\r\ntwo\r\nthree", "logo": b"\0\xff", "empty": ""}
    assert "too loud" in review.feedback
    gate.reviews.applied(review)
    assert gate.reviews.wait(review_id).state == "applied"


def test_a_released_agent_goes_on_and_can_wait_for_the_rest(person):
    async def story():
        reviews = AsyncFermata().reviews
        review_id = await reviews.submit("Shout", EDITS, execution_id=person.agent)
        person.send("POST", f"/v1/reviews/{review_id}/decisions", {"items": [{"id": "1", "decision": "accept"}]})
        person.send("POST", f"/v1/executions/{person.agent}/resume")
        assert (await reviews.wait(review_id)).state == "partially_accepted"
        rest = asyncio.create_task(reviews.wait(review_id, past_release=True))
        await reviews.discard(review_id)
        assert (await rest).state == "discarded"

    asyncio.run(story())


def test_an_oversized_review_is_refused_at_once(gate):
    with pytest.raises(Problem, match="32 MiB"):
        gate.reviews.run("Big", {"big": (None, "x" * (32 << 20))})
