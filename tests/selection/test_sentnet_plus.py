"""SEntNet+ on a domain that it was not designed on, with entities that training never shows."""

import itertools
import json
import random

import pytest

import kgc_jax
from kgc_jax.data.entities import Entities, parse_facts
from kgc_jax.data.templates import Templates
from tests.helpers import write_lines

pytestmark = pytest.mark.xdist_group("selection")

DEPOTS, BODIES = ["north", "dock", "airport", "mall", "station", "campus"], ["van", "coupe"]
RNG = random.Random(0)
CARS = {
    f"car{number}": {"depot": depot, "body": body, "fee": str(fee), "plate": f"plate{number}"}
    for number, ((depot, body, _), fee) in enumerate(
        zip(itertools.product(DEPOTS, BODIES, range(3)), RNG.sample(range(10, 99), 36), strict=True)
    )
}
CANDIDATES = ["which body", "goodbye", *(f"api_call {d} {b}" for d in DEPOTS for b in BODIES)]
CANDIDATES += [text for car, own in CARS.items() for text in (f"take {car}", f"{car} has {own['plate']}")]


def facts(cars):
    return [f"{car} {relation} {value}" for car in cars for relation, value in CARS[car].items()]


def rental(number, depots):
    """The cheapest car is offered first, and the results come in any order."""
    depot, body = RNG.choice(depots), RNG.choice(BODIES)
    cars = [car for car, own in CARS.items() if (own["depot"], own["body"]) == (depot, body)]
    offers = sorted(cars, key=lambda car: int(CARS[car]["fee"]))[: RNG.randint(1, 3)]
    turns = [(f"a car from {depot}", "which body"), (f"a {body}", f"api_call {depot} {body}")]
    turns += [("another" if n else "<SILENCE>", f"take {car}") for n, car in enumerate(offers)]
    turns += [("its number", f"{offers[-1]} has {CARS[offers[-1]]['plate']}"), ("thanks", "goodbye")]
    records = [{"query": query, "response": response} for query, response in turns]
    records[2]["results"] = facts(RNG.sample(cars, 3))
    return {"id": str(number), "turns": records}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cars")
    for split, depots in (("train", DEPOTS[:4]), ("valid", DEPOTS[:4]), ("test", DEPOTS[4:])):
        write_lines(folder / f"{split}.jsonl", [rental(number, depots) for number in range(40)])
    (folder / "candidates.txt").write_text("\n".join(CANDIDATES))
    (folder / "kb.txt").write_text("\n".join(facts(CARS)))
    sizes = {"model.width": 16, "model.blocks": 1, "mle.epochs": 2, "mle.rate": 0.02, "model.dropout": 0.1}
    return kgc_jax.train("sentnet_plus", folder / "run", sizes | {"data.path": folder}), folder


def test_it_offers_cars_from_depots_that_training_lacked(trained):
    assert json.loads((trained[1] / "run/eval/test/metrics.json").read_text())["accuracy"] == 100


def test_a_conversations_calls_are_answered_from_the_knowledge_base(trained):
    model, folder = trained
    vans = [car for car, own in CARS.items() if (own["depot"], own["body"]) == ("campus", "van")]
    cheapest, second, _ = sorted(vans, key=lambda car: int(CARS[car]["fee"]))
    for knowledge, offer in ((None, cheapest), (folder / "kb.txt", cheapest), (facts(set(CARS) - {cheapest}), second)):
        talk = model.conversation(knowledge)
        assert [talk.say(text).response for text in ("a car from campus", "a van")][1] == "api_call campus van"
        assert talk.has_results and talk.say("").response == f"take {offer}"


def test_what_follows_from_a_named_thing_takes_no_slot():
    templates = Templates(Entities(list(parse_facts(facts(CARS))), CANDIDATES), CANDIDATES)
    assert len(templates.ngrams) == 5
    assert [entity.text for entity in templates.said["car3 has plate3"]] == ["car3"]
