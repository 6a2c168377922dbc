import pytest

from kgc_jax.data.actions import Actions
from kgc_jax.data.entities import NAME, Entities, parse_facts
from kgc_jax.data.selection import Exchange, Reply, SelectionDialogue
from kgc_jax.data.table import NONE
from kgc_jax.metrics.accuracy import ceiling, score
from kgc_jax.models.selection.q2a import Q2A
from kgc_jax.models.selection.tfidf import TfIdf


def talk(*pairs):
    return SelectionDialogue(id="", turns=[Exchange(query=query, response=response) for query, response in pairs])


def test_accuracy_counts_turns_and_whole_dialogues_that_have_responses():
    dialogues = [talk(("", "a"), ("", "b")), talk(("", "a"), ("", None)), talk(("", None))]
    assert score(dialogues, [Reply("a")] * 5) == pytest.approx(
        {"turns": 5, "accuracy": 200 / 3, "dialogue_accuracy": 50}
    )
    assert score(dialogues[2:], [Reply("a")]) == {"turns": 1}
    assert ceiling(dialogues[1:], dialogues[:1]) == 50


def test_q2a_takes_the_first_of_a_tie_and_the_commonest_of_all_for_a_new_utterance():
    model = Q2A.fit([talk(("hi", "z"), ("Hi", "b"), ("bye", "c"), ("bye", "b"), ("bye", "b"))])
    replies = model.predict([talk(("HI", None), ("bye", None), ("new", None))])
    assert replies == [Reply("z", 1 / 2), Reply("b", 2 / 3), Reply("b", 3 / 5)]


def test_tfidf_weighs_rare_words_and_normalises_length_and_takes_the_first_of_a_tie():
    candidates = ["the tea is hot", "the tea", "the moon", "the sun"]
    replies = TfIdf(candidates, "utterance").predict([talk(("the the the moon", None), ("TEA", None), ("?", None))])
    assert [reply.response for reply in replies] == ["the moon", "the tea", "the tea is hot"]


def test_tfidf_chooses_its_input_on_the_validation_data():
    candidates = ["nothing", "tea", "moon"]
    results = SelectionDialogue(id="", turns=[Exchange(results=["moon"], query="?", response="moon")])
    assert TfIdf.fit(candidates, [talk(("tea", "tea"), ("moon", "moon"))]).reading == "utterance"
    assert TfIdf.fit(candidates, [talk(("tea", "tea"), ("?", "tea"))]).reading == "history"
    assert TfIdf.fit(candidates, [results]).reading == "history_and_results"


COLOURS = ["red", "green", "blue", "grey", "pale_yellow"]
CARS = {"ask": ("red", 9), "little_fox": ("red", 10), "comet": ("red", 2)} | {f"{c}_van": (c, 1) for c in COLOURS}
LINES = {car: [f"{car} colour {c}", f"{car} score {n}", f"{car} plate {car}_1"] for car, (c, n) in CARS.items()}
CANDIDATES = [
    "You can ask me",
    *(f"search {colour}" for colour in [*COLOURS, "pink", "colour"]),
    *(f"Try {car.replace('_', ' ')}" for car in CARS),
    *(f"it is {car}_1" for car in CARS),
]


@pytest.fixture(scope="module")
def entities():
    lines = [line for own in LINES.values() for line in own]
    return Entities(list(parse_facts([*lines, "search no result"])), CANDIDATES)


def test_types_come_from_the_facts_and_from_the_candidates(entities):
    assert (entities.shared, entities.private, entities.ranked_by) == (["colour"], {"plate"}, "score")
    found = entities.mentions("search a Pale Yellow little fox pale colour pink 9")
    assert [tuple(m) for m in found if m.type] == [("pale_yellow", "colour"), ("little_fox", NAME), ("pink", "colour")]
    slots = {tuple(parse.slots) for parse in entities.parse(CANDIDATES)[1:]}
    assert slots == {("colour",), (), (NAME,), ("plate",)}
    assert not entities.parse(CANDIDATES)[0].slots  # Here "ask" is a verb.


def test_an_alias_needs_the_system_to_echo_it(entities):
    dialogues = [talk(("greenish", "search green")), talk(("greetings", "search red"))] * 3
    assert entities.find_aliases([*dialogues, talk(("greetings", "search green"))]) == {"greenish": "green"}


def test_the_tracker_fills_in_the_latest_wish_and_offers_by_falling_rank(entities):
    actions = Actions(entities, CANDIDATES, range(len(CANDIDATES)), {"reddish": "red"})
    turns = [
        Exchange(query="blue , no , pink", response="search pink"),
        Exchange(results=["search no result"], query="reddish then", response="search red"),
        Exchange(results=LINES["comet"] + LINES["ask"] + LINES["little_fox"], query="", response="Try little fox"),
        Exchange(query="another", response="Try ask"),
        Exchange(query="again", response="Try ask"),
        Exchange(query="its plate", response="it is ask_1"),
    ]
    states = list(actions.track(turns))
    taken = [actions.taken(turn.response, state) for turn, state in zip(turns, states, strict=True)]
    filled = [CANDIDATES[actions.fill(state)[action]] for state, action in zip(states, taken, strict=True)]
    assert filled == [turn.response for turn in turns]
    assert taken[2] == taken[3] != taken[4]
    assert actions.fill(states[1])[taken[2]] == NONE
