"""A judge for attest, on a small English entailment model. It needs: pip install torch transformers

judge: {principal: judge, min: 0.8, command: python nli_judge.py}
"""

import json
import sys

from transformers import pipeline

MODEL = "cross-encoder/nli-deberta-v3-xsmall"


def premise(span):
    """Returns what the model is to take as given: the sentence, with its table headers and footnotes."""
    headers = ", ".join(span.get("headers", []))
    return " ".join([f"{headers}:" if headers else "", span.get("sentence", span["quote"]), *span.get("footnotes", [])])


question = json.load(sys.stdin)
pair = {"text": " ".join(map(premise, question["evidence"])).strip(), "text_pair": question["claim"]}
scores = {each["label"]: each["score"] for each in pipeline("text-classification", MODEL)(pair, top_k=None)}
print(json.dumps({"score": round(scores["entailment"], 3), "reason": max(scores, key=scores.get), "model": MODEL}))
