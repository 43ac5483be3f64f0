"""A simulated news site with a known truth."""

from collections.abc import Iterator

import numpy as np

from armwise.checks import whole_number
from armwise.compiled.arrays import Floats2, Ints, Ints2
from armwise.data.worlds.base import MAX_ROUNDS, World, batch_ranges
from armwise.features.batch import WorldBatch, spans_of
from armwise.features.encoder import Encoder
from armwise.features.frames import encode_records
from armwise.features.items import Items

TOPICS = ("politics", "sport", "music", "science", "travel", "food", "business", "film")
COUNTRIES = ("US", "IN", "BR", "DE", "FR", "JP")
DEVICES = ("phone", "desktop", "tablet")
_VISITORS = 5_000
_LIFETIME = 10_000  # rounds that an article stays, with churn
_DRIFT_TURN = 25_000  # rounds in which tastes change entirely
_MOST_ARTICLES = 1_000_000


class NewsSite(World):
    """Visitors with a country, a device, an age and an interest click articles that have a topic.

    Args:
        rounds: Visits.
        articles: How many are on offer at a time.
        churn: Articles come and go; each stays 10,000 visits.
        drift: Tastes change entirely every 25,000 visits.
        delay: Rewards arrive this many visits late.
        slots: Articles shown per visit; lower slots are looked at less.
        revenue: A click earns a skewed amount that depends on the article, instead of 1.
    """

    name = "news site"
    is_simulated = True

    def __init__(
        self,
        rounds: int = 50_000,
        *,
        articles: int = 20,
        churn: bool = False,
        drift: bool = False,
        delay: int = 0,
        slots: int = 1,
        revenue: bool = False,
    ) -> None:
        self.rounds = whole_number("rounds", rounds, 1, MAX_ROUNDS)
        self.articles = whole_number("articles", articles, 2, 10_000)
        self.delay = whole_number("delay", delay, 0, 10_000_000)
        self.slot_weights = tuple(0.7**slot for slot in range(whole_number("slots", slots, 1, articles)))
        self.churn, self.drift, self.has_clicks = churn, drift, not revenue
        self.generations = self.rounds // _LIFETIME + 2 if churn else 1
        if self.generations * articles > _MOST_ARTICLES:
            raise ValueError(f"with churn, so many rounds would bring over {_MOST_ARTICLES:,} articles")
        twists = {
            "articles come and go": churn,
            "tastes drift": drift,
            f"rewards arrive {delay:,} visits late": delay,
            f"{slots} slots, lower ones seen less": slots > 1,
            "clicks earn revenue": revenue,
        }
        listed = "".join(f"; {twist}" for twist, is_on in twists.items() if is_on)
        self.description = f"Simulated visitors choose among {articles} articles{listed}."

    def batches(self, seed: int) -> Iterator[WorldBatch]:
        generator = np.random.default_rng(seed)
        truth, encoder, count = SiteTruth(self, generator), Encoder(), self.articles
        items = Items.of(truth.articles, encoder)
        spans, keys, values = encode_records(truth.visitors, encoder)
        for start, stop in batch_ranges(self.rounds, max(1, 200_000 // count)):
            times, size = np.arange(start, stop), stop - start
            visitors, pools = generator.integers(_VISITORS, size=size), truth.pools(times)
            chances = truth.click_chances(times, visitors, pools)
            rewards, expected = (generator.random(chances.shape) < chances).astype(float), chances
            if not self.has_clicks:
                rewards *= truth.prices[pools] * generator.lognormal(-0.125, 0.5, chances.shape)
                expected = chances * truth.prices[pools]
            offsets = np.arange(size + 1) * count
            yield WorldBatch(
                size,
                context_spans=spans[visitors],
                context_keys=keys,
                context_values=values,
                pool_spans=spans_of(offsets),
                pool_rows=pools.ravel() + 1,
                items=items,
                names=encoder.names,
                outcome_starts=offsets[:-1],
                rewards=rewards.ravel(),
                expected=expected.ravel(),
                noticed=generator.random((size, len(self.slot_weights))) < self.slot_weights,
            )


class SiteTruth:
    """One seed's visitors and articles, and the click chances that policies have to discover."""

    def __init__(self, site: NewsSite, generator: np.random.Generator) -> None:
        self.site, count = site, site.articles * site.generations
        countries = generator.choice(len(COUNTRIES), _VISITORS, p=(0.3, 0.2, 0.15, 0.15, 0.1, 0.1))
        self._devices = generator.choice(len(DEVICES), _VISITORS, p=(0.6, 0.3, 0.1))
        ages, interests = generator.integers(16, 80, _VISITORS), generator.integers(len(TOPICS), size=_VISITORS)
        self._topics, words = generator.integers(len(TOPICS), size=count), generator.integers(200, 3000, count)
        self.visitors = [
            {"country": COUNTRIES[country], "device": DEVICES[device], "age": age, "interest": TOPICS[interest]}
            for country, device, age, interest in np.column_stack([countries, self._devices, ages, interests]).tolist()
        ]
        self.articles = {
            f"{TOPICS[topic]}-{number}": {"topic": TOPICS[topic], "words": length}
            for number, (topic, length) in enumerate(zip(self._topics.tolist(), words.tolist(), strict=True), 1)
        }
        # Two independent sets of tastes and qualities; drift turns from one to the other and on.
        self._tastes = (
            generator.normal(0, 0.5, (2, len(COUNTRIES), len(TOPICS)))[:, countries]
            + generator.normal(0, 0.4, (2, 1, len(TOPICS))) * ((ages - 48) / 18)[:, None]
        )
        self._qualities = generator.normal(0, 0.5, (2, count))
        self._interests = interests
        self._device_fit = generator.normal(0, 0.25, (len(DEVICES), count))
        self._device_fit[0] -= (words - 1600) / 2500  # phones dislike long reads
        self.prices = generator.lognormal(3, 0.5, count)

    def pools(self, times: Ints) -> Ints2:
        """The articles on offer at each time, by their numbers from 0."""
        places = np.arange(self.site.articles)
        ages = times[:, None] + places * _LIFETIME // len(places)
        return np.asarray(places + len(places) * (ages // _LIFETIME) * self.site.churn)

    def click_chances(self, times: Ints, visitors: Ints, pools: Ints2) -> Floats2:
        angle = times[:, None] * (np.pi / 2 / _DRIFT_TURN * self.site.drift)
        topics, readers = self._topics[pools], visitors[:, None]
        first, second = self._tastes[:, readers, topics] + self._qualities[:, pools]
        logits = -3.3 + np.cos(angle) * first + np.sin(angle) * second
        logits += 1.0 * (self._interests[readers] == topics) + self._device_fit[self._devices[readers], pools]
        return np.asarray(1 / (1 + np.exp(-logits)))
