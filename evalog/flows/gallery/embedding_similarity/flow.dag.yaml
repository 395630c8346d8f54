description: The cosine of the embeddings of the answer and of the ground truth.
inputs:
  answer:
    type: string
    description: What the app answered.
  ground_truth:
    type: string
    description: The right answer.
outputs:
  embedding_similarity:
    type: double
    reference: ${cosine.output}
    direction: higher
nodes:
- name: embed_answer
  type: python
  source:
    type: package
    tool: promptflow.tools.embedding.embedding
  inputs:
    connection: openai
    input: ${inputs.answer}
- name: embed_truth
  type: python
  source:
    type: package
    tool: promptflow.tools.embedding.embedding
  inputs:
    connection: openai
    input: ${inputs.ground_truth}
- name: cosine
  type: python
  source:
    type: code
    path: cosine.py
  inputs:
    first: ${embed_answer.output}
    second: ${embed_truth.output}
- name: aggregate
  type: python
  source:
    type: package
    tool: evalog.flows.judging.log_mean
  inputs:
    name: ada_similarity
    scores: ${cosine.output}
  aggregation: true
