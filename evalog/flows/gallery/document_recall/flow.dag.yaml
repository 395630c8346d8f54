description: The share from 0 to 1 of the expected documents that were retrieved.
inputs:
  retrieved_context:
    type: list
    description: What the app retrieved, as URIs or as objects with a doc_uri.
  expected_retrieved_context:
    type: list
    description: What it should have retrieved, in the same form.
outputs:
  document_recall:
    type: double
    reference: ${recall.output}
    direction: higher
nodes:
- name: recall
  type: python
  source:
    type: code
    path: recall.py
  inputs:
    retrieved: ${inputs.retrieved_context}
    expected: ${inputs.expected_retrieved_context}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: document_recall
    scores: ${recall.output}
  aggregation: true
