"""Makes the call on its input with the Python SDK, and prints what came of it. See scenarios_test.go."""

import json
import sys

from fermata import Fermata, NotRun
from fermata._records import Json

order, ran = json.load(sys.stdin), []


def act(parameters: Json) -> object:
    ran.append(parameters)
    if order["fails"]:
        raise OSError("it broke")
    return order["returns"]


try:
    options = {"idempotency_key": order["key"]} if order["key"] else {}
    outcome = Fermata(retry=5).run(order["tool"], order["parameters"], act, **options)
    ending = {"ending": "done", "output": outcome.output}
except NotRun:
    ending = {"ending": "not run"}
except OSError:
    ending = {"ending": "failed"}
print(json.dumps({"ran": ran, **ending}))
