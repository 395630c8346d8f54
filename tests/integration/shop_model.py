"""What the model server answers to the apps, with the fields that OpenAI's client and its instrumentation read."""

import json
import os

from tests.flows.model_server import Response

MODEL, ANSWER = "gpt-4o-2024-08-06", "Yes, until six."
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 100
_TOOLS = {"Where is order 7?": "find_order", "Refund order 7.": "refund"}
_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
}


class ShopModel:
    def __init__(self):
        self._refused = set()

    def __call__(self, request):
        about = {"id": os.urandom(8).hex(), "model": MODEL, "created": 1}
        if request.path.endswith("/responses"):
            return Response(200, about | _response())
        said = str(request.body["messages"][-1]["content"])
        if said == "Busy always?" or (said.startswith("Busy once") and said not in self._refused):
            self._refused.add(said)
            return Response(429, {"error": {"message": "Too many requests."}})
        if request.body.get("stream"):
            return Response(200, _events(about), {"Content-Type": "text/event-stream"})
        choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
        if tool := _TOOLS.get(said):
            call = {
                "id": "call_a",
                "type": "function",
                "function": {"name": tool, "arguments": '{"number":7}'},
            }
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
            choice |= {"message": message, "finish_reason": "tool_calls"}
        return Response(200, about | {"object": "chat.completion", "choices": [choice], "usage": _USAGE})


def _events(about):
    choices = [
        {"index": 0, "delta": {"role": "assistant", "content": ANSWER[:4]}},
        {"index": 0, "delta": {"content": ANSWER[4:]}, "finish_reason": "stop"},
    ]
    chunks = [*({"choices": [each]} for each in choices), {"choices": [], "usage": _USAGE}]
    lines = [json.dumps(about | {"object": "chat.completion.chunk"} | each) for each in chunks]
    return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"]).encode()


def _response():
    content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {"object": "response", "created_at": 1, "status": "completed", "output": [message], "usage": usage}
