"""The scanned networks against NumPy that replays the history for each turn, line by line."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from kgc_jax.data.vocabulary import tags_of, words_of
from kgc_jax.layers.entity_memory import EntityMemory


def test_one_write_by_hand():
    params = {
        "keys": np.array([[1.0, 0.0]]),
        "G": np.array([[0.0, 2.0], [0.0, 0.0]]),
        "V": -3 * np.eye(2),
        "W": np.eye(2),
        "slopes": np.array([0.5, 0.5]),
    }
    line = np.array([[[np.log(3) / 2, 1.0]]])
    # g = sigmoid(log 3) = 0.75; c = PReLU((0, 2) + (-3, 0) + (0.5493, 1)) = (-1.2253, 3); h + g c = (0.0810, 2.25).
    empty, written = EntityMemory(blocks=1).apply({"params": params}, line, np.array([[0, 1]]))[0, :, 0]
    np.testing.assert_array_equal(empty, [1, 0])
    np.testing.assert_allclose(written, [0.0360, 0.9994], atol=1e-4)


def history(dialogue, turn):
    """Each line before the turn's own query, with its source."""
    lines = []
    for own in dialogue.turns[: turn + 1]:
        lines += [*(("results", line) for line in own.results), ("user", own.query), ("system", own.response)]
    return lines[:-2]


def ids(vocabulary, symbols):
    return vocabulary.encode([symbols], len(symbols))[0]


def prelu(x, slopes):
    return np.where(x > 0, x, slopes * x)


def replay_entity_network(p, reader, lines, query):
    def vector(source, text):
        words = words_of(text)
        placed = p[f"{source}_input"]["positions"][: len(words)] * p["words"]["embedding"][ids(reader.words, words)]
        return (placed + p["tags"]["embedding"][ids(reader.tags, tags_of(words))]).sum(axis=0)

    q, read = vector("query", query), []
    for name in ["joint"] if "joint_memory" in p else ["user", "system", "results"]:
        m = p[f"{name}_memory"]
        h = k = m["keys"]
        for e in (vector(source, text) for source, text in [*lines, ("user", query)] if name in (source, "joint")):
            h = h + expit(h @ e + k @ e)[:, None] * prelu(h @ m["G"] + k @ m["V"] + e @ m["W"], m["slopes"])
            h = h / np.linalg.norm(h, axis=1, keepdims=True)
        read.append(softmax(h @ q) @ h)
    out = p["output"]
    return prelu(q + np.concatenate(read) @ out["H"]["kernel"], out["slopes"]) @ out["L"]["kernel"]


def replay_dqmemnn(p, reader, lines, query):
    def bag(table, text):
        return p[table]["embedding"][ids(reader.words, words_of(text))].sum(axis=0)

    def lstm(inputs):
        w = p["lstm"]
        cell = output = np.zeros(inputs.shape[1])
        for x in inputs:
            i, f, o, c = np.split(x @ w["input"]["kernel"] + w["input"]["bias"] + output @ w["recurrent"], 4)
            cell = expit(f + 1) * cell + expit(i) * np.tanh(c)
            yield (output := expit(o) * np.tanh(cell))

    speakers = dict(zip(["user", "system", "results"], p["speakers"]["embedding"], strict=True))
    cells = np.array([0 * speakers["user"], *(bag("words", text) + speakers[source] for source, text in lines)])
    m = np.split(cells + p["positions"]["embedding"][np.minimum(np.arange(len(cells)), 19)], 4, axis=1)
    q = u = np.split(bag("words", query), 4)[0]
    for k in range(3):
        r = np.array(list(lstm(m[k])))
        u = u + softmax((q * m[k]).sum(axis=1)) @ m[k + 1] + r[-1]
        q = u + r
    return np.array([bag("candidate_words", text) for text in reader.candidates]) @ u


@pytest.mark.parametrize(
    ("name", "replay"),
    [("sentnet", replay_entity_network), ("entnet", replay_entity_network), ("dqmemnn", replay_dqmemnn)],
)
def test_scanning_equals_replaying(model, hotels, name, replay):
    (task, params), dialogues, group = model(name), hotels.splits["test"][:8], np.arange(8)
    assert {sum(bool(turn.results) for turn in own.turns) for own in dialogues} == {1, 2}
    table = task.table(dialogues)
    talk = table.inputs([group], table.shape(group))(group)
    for dialogue, scores in zip(dialogues, task.model.clone(dropout=0).apply({"params": params}, talk), strict=True):
        for number, turn in enumerate(dialogue.turns):
            expected = replay(params, task.reader, history(dialogue, number), turn.query)
            np.testing.assert_allclose(scores[number], expected, atol=2e-4, rtol=1e-3)
