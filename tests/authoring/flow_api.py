"""Calls to the API for flows, and small flows to send it."""

from tests.support.processes import eventually

ANSWER_YAML = """\
# Answers a question.
inputs:
  question: {type: string, description: What the customer asked.}
outputs:
  answer: {type: string, reference: "${reply.output}"}
nodes:
- name: reply
  type: python
  source: {type: code, path: reply.py}
  inputs: {question: "${inputs.question}"}
"""
GRADING = {"groundtruth": "${data.expected_response}", "prediction": "${run.outputs.answer}"}


def answering(body="return question.upper()"):
    """The content of a flow whose one tool has this body."""
    head = "import os, sys, time\nfrom pathlib import Path\nfrom evalog import tool\n\n@tool\n"
    return {
        "text": {"flow.dag.yaml": ANSWER_YAML, "reply.py": f"{head}def reply(question: str):\n    {body}\n"}
    }


def waiting_for(gate, then="return question.upper()"):
    """Line "b" waits until the file `gate` exists."""
    return answering(
        f"while question == 'b' and not Path({str(gate)!r}).exists(): time.sleep(0.02)\n    {then}"
    )


def add_questions(dataset):
    truths = {"a": "A", "b": "B", "c": "no"}
    dataset.merge_records(
        {"inputs": {"question": question}, "expectations": {"expected_response": truth}}
        for question, truth in truths.items()
    )
    return dataset


class FlowApi:
    def __init__(self, server, headers=None):
        self.server = server
        self.token = (server.data_dir / "owner-token").read_text().strip()
        self.headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers

    def send(self, method, path, body=None, status=200):
        reply = self.server.request(method, f"/api/v1{path}", json=body, headers=self.headers)
        assert reply.status == status, reply.data
        return reply

    def get(self, path):
        return self.send("GET", path).json()

    def post(self, path, **body):
        return self.send("POST", path, body).json()

    def refusal(self, status, path, **body):
        return self.send("POST", path, body, status).json()["message"]

    def create(self, name, **origin):
        return self.post("/flows", name=name, **origin)["flow_id"]


def ended(run):
    eventually(lambda: run.refresh().status != "running")
    return run


def evaluations_of(run, count):
    eventually(lambda: len(run.evaluations()) == count)
    return {each.name: ended(each) for each in run.evaluations()}
