"""Evaluates two versions of an app. It is run by the Python of the release, so it uses that release's SDK."""

import evalog


@evalog.scorer
def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


@evalog.scorer
def length(outputs):
    return len(outputs)


dataset = evalog.get_dataset("main.support.golden")
for name, app in {"main": lambda question: question.upper(), "branch": lambda question: question}.items():
    evalog.evaluate(data=dataset, predict_fn=app, scorers=[exact, length], name=name, tags={"commit": name})
dataset.merge_records([{"inputs": {"question": "gift wrap"}}], message="Add a case from the SDK")
