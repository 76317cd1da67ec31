"""What is signed and logged: in-toto Statements with attest's own predicates.

`statement.py` turns a statement into bytes and back. It is about the subjects of `subject.py`, and says one of the
things in `predicates.py`. `question.py` is what a logged verdict answers, and `trajectory.py` the shape of the facts
that record an agent's tool calls. The names of the fields here are part of the signed format.
"""
