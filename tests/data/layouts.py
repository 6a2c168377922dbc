"""Tiny made-up data sets in each layout, as mappings from file name to text."""

import json

from kgc_jax.data.sources import open_path


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read(folder, files, conversion="default"):
    return open_path(write(folder, files), conversion).read()


def as_json(value):
    return json.dumps(value, ensure_ascii=False, indent=1)


def wizard_dialogue(*checked):
    """The wizard speaks first. Utterance n retrieves the passages `Shared` and `Pn`."""
    said = [
        {
            "speaker": "1_Apprentice" if n % 2 else "0_Wizard",
            "text": f"u{n}",
            "retrieved_passages": [{"Shared": [f"shared {n}"]}, {f"P{n}": [f"s{n}"]}],
        }
        | ({} if n % 2 else {"checked_sentence": checked[n // 2]})
        for n in range(2 * len(checked) - 1)
    ]
    return {"chosen_topic": "Topic", "chosen_topic_passage": ["t"], "persona": "", "dialog": said}


def chat(*answers, name="ts_0", **documents):
    """A Holl-E chat, from the label, span and response of each turn."""
    facts = {"awards": ["Best café", ""], "taglines": ["Go"], "similar_movies": [], "box_office": 7, "kb_flat": "x"}
    plain = {"plot": "Rain falls. Rivers rise. Boats sail. Towns cheer.", "review": "A fine film. !"}
    return {
        "chat_id": name,
        "movie_name": "Flood",
        "chat": [text for n, (_, _, response) in enumerate(answers) for text in (f"q{n}", response)] + ["unanswered"],
        "labels": [value for label, _, _ in answers for value in (4, label)] + [4],
        "spans": [value for _, span, _ in answers for value in ("", span)] + [""],
        "documents": plain | {"comments": ["So wet. Wow", "So wet. Wow"], "fact_table": facts} | documents,
    }


WIZARD = {
    f"{name}.json": as_json([wizard_dialogue({"k": "t"}, {}) | {"chosen_topic": f"{name} {n}é"} for n in range(12)])
    for name in ("train", "data", "valid_random_split", "valid_topic_split", "test_random_split", "test_topic_split")
}
HOLLE = {
    f"{name}_data.json": as_json([chat((4, "", "Hello"), (0, "Rivers rise", "They rise"), (1, "fine", "Fine"))])
    for name in ("train", "dev", "test")
} | {"multi_reference_test.json": as_json({"ts_0_0": {"responses": ["They rise", "Boats!"], "spans": ["", 1998]}})}
AUTHORS = {
    "holl_e.query": "a\tWhy café?\nra\tTaste.\nb\tThanks\nc\tAgain?\nd\tUnlisted\n",
    "holl_e.passage": "k_2872\tnothing\nk1\tIt tastes\tgood.\nk2\tIt is warm.\n",
    "holl_e.pool": "".join(f"{q} Q0 {k} 1 0 run\n" for q in "abcd" for k in ("k2", "k_2872", "k1")),
    "holl_e.answer": "\ta\tk1;k2\tTaste.\na;ra\tb\tk_2872\tBye\n\tc\tk2\tWarmth.\n\td\tk2\tNo.\n",
    "holl_e.multi_answer": "\tc\tk2\tWarmth.\n\tc\tk1\tFlavour.\n",
    "holl_e.split": "a\ttrain\nb\ttrain\nc\tdev\n",
}
_TALK = (
    "1 <SILENCE>\tHello  café\n2 \tapi_call west\n3 inn R_price low\n4 api_call no result\n5 bye\t you are welcome\n\n"
)
BABI = {f"dialog-babi-task5-full-dialogs-{name}.txt": 2 * _TALK for name in ("trn", "dev", "tst", "tst-OOV")} | {
    "dialog-babi-candidates.txt": "1 Hello café\n1 api_call west\n1  you are welcome\n",
    "dialog-babi-kb-all.txt": "1 inn R_price\tlow\n",
}
SELECTION = {
    "train.jsonl": '{"id": "a", "turns": [{"query": "hi", "response": "café"}, {"results": ["x y z"], "query": ""}]}\n',
    "candidates.txt": "café\ntea\n",
    "kb.txt": "x y z\n",
}
NATIVE = {
    "train.jsonl": '{"id": "a", "knowledge": [{"sentences": ["café"]}], "turns": [{"query": "", "gold": ["café"]}]}\n'
    '{"id": "b", "turns": [{"query": "?", "response": "茶", "references": [{"gold": []}]}]}\n'
}
LAYOUTS = {"wizard": WIZARD, "holle": HOLLE, "authors": AUTHORS, "babi": BABI, "selection": SELECTION, "ours": NATIVE}
