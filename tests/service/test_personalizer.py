"""Both official Python clients, with only their endpoint changed."""

import pytest
from azure.ai.personalizer import PersonalizerClient as NewerClient
from azure.cognitiveservices.personalizer import PersonalizerClient as OlderClient
from azure.cognitiveservices.personalizer import models
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import HttpResponseError
from msrest.authentication import CognitiveServicesCredentials

from armwise.engine.ledger import EARNED

ACTIONS = [
    {"id": "pasta", "features": [{"taste": "salty", "_note": [1, "ignored"]}, {"nutrition": {"level": 5}}]},
    {"id": "salad", "features": [{"taste": "fresh"}]},
    {"id": "juice", "features": []},
]
CONTEXT = [{"time": "morning"}, {"device": {"mobile": True}}]


class Older:
    error = models.ErrorResponseException

    def __init__(self, url, key):
        self.client = OlderClient(url, CognitiveServicesCredentials(key))
        self.reward, self.activate = self.client.events.reward, self.client.events.activate

    def rank(self, event_id=None, deferred=False, excluded=("juice",)):
        request = models.RankRequest(
            actions=[models.RankableAction(**action) for action in ACTIONS],
            context_features=CONTEXT,
            excluded_actions=list(excluded),
            event_id=event_id,
            defer_activation=deferred,
        )
        answer = self.client.rank(request)
        return answer.event_id, answer.reward_action_id, [(one.id, one.probability) for one in answer.ranking]


class Newer:
    error = HttpResponseError

    def __init__(self, url, key):
        self.client = NewerClient(url, AzureKeyCredential(key))
        self.activate = self.client.activate

    def rank(self, event_id=None, deferred=False, excluded=("juice",)):
        request = {"actions": ACTIONS, "contextFeatures": CONTEXT, "excludedActions": list(excluded)}
        answer = self.client.rank(request | {"eventId": event_id, "deferActivation": deferred})
        return (
            answer["eventId"],
            answer["rewardActionId"],
            [(one["id"], one["probability"]) for one in answer["ranking"]],
        )

    def reward(self, event_id, value):
        self.client.reward(event_id, {"value": value})


@pytest.mark.parametrize("kind", [Older, Newer])
def test_rank_reward_and_activate(keyed, kind):
    client, default = kind(keyed.url, keyed.key), keyed.bandit("default")
    before, earned = default.end_waits(), default.model().engine.ledger.totals[:, EARNED].sum()

    event_id, action, ranking = client.rank()
    assert (ranking[0][0], ranking[-1]) == (action, ("juice", 0))
    assert sum(chance for _, chance in ranking) == pytest.approx(1)
    client.reward(event_id, 1)

    awkward, shown, hidden = (f"{kind.__name__}{name}" for name in ("//a b?%2F/é", "-shown", "-hidden"))
    assert client.rank(awkward) == client.rank(awkward)
    client.reward(awkward, 0.5)
    client.reward(awkward, 0.5)
    for deferred, value in ((shown, 0.25), (hidden, 100)):
        client.rank(deferred, deferred=True)
        client.reward(deferred, value)
    client.activate(shown)

    after = default.end_waits()
    assert [after[count] - before[count] for count in ("learned", "skipped", "duplicate", "unknown")] == [3, 1, 1, 0]
    assert default.model().engine.ledger.totals[:, EARNED].sum() - earned == 1.75


@pytest.mark.parametrize("kind", [Older, Newer])
def test_errors_reach_the_client(keyed, kind):
    with pytest.raises(kind.error, match="excluded"):
        kind(keyed.url, keyed.key).rank(excluded=[action["id"] for action in ACTIONS])
    with pytest.raises(kind.error, match="key"):
        kind(keyed.url, "wrong").rank()
