"""`auto` for 0/1 rewards and short runs, written with dicts and whole matrices."""

from collections import Counter, defaultdict

import numpy as np
from scipy.special import expit, logit

from armwise.models.auto import pool as settings
from tests.references.common import flat

PRIORS = {"action": settings.ACTION_PRIORS, "common": settings.COMMON_PRIORS, "item": settings.ITEM_PRIORS}
DRIFTS, CONVICTION = np.array(settings.DRIFTS), np.array(settings.CONVICTION)


def shrink(variance):
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


def assess(mean, variance, reward):
    chance = expit(shrink(variance) * mean)
    loss = -np.log(chance if reward else 1 - chance)
    return loss, shrink(variance) * (reward - chance), shrink(variance) ** 2 * chance * (1 - chance)


class Scaler:
    def __init__(self):
        self.values, self.moments, self.energies = defaultdict(list), {}, []

    def count(self, features):
        self.energies.append(len(features))
        for name, value in features.items():
            if value != 1:
                self.values[name].append(value)
                seen = self.values[name]
                if len(seen) <= 32 or len(seen) % 8 == 0:
                    self.moments[name] = np.mean(seen), 1 / np.std(seen) if np.ptp(seen) else 0

    def scaled(self, features):
        norm = np.sqrt(np.mean(self.energies or [1]))
        moments = {name: self.moments.get(name, (0, 1)) for name in features}
        scaled = {name: np.clip((features[name] - mean) * scale, -5, 5) for name, (mean, scale) in moments.items()}
        return {name: value / norm for name, value in scaled.items() if value}

    def bins(self, features):
        ranks = {
            name: sum(np.searchsorted(sorted(self.values[name][:63]), value, side) for side in ("left", "right"))
            for name, value in features.items()
            if len(self.values.get(name, ())) >= 63
        }
        return {(name, width, rank // width): 0.5**0.5 for name, rank in ranks.items() for width in (32, 8)}


class Logistic:
    """A full-covariance regression over named features."""

    def __init__(self, prior, intercept=0.0):
        self.prior, self.names, self.mean, self.covariance = prior, ["1"], np.array([intercept]), np.eye(1) * prior

    def belief(self, features):
        for name in [name for name in features if name not in self.names]:
            self.names.append(name)
            self.mean, self.covariance = np.append(self.mean, 0), np.pad(self.covariance, (0, 1))
            self.covariance[-1, -1] = self.prior
        self.x = np.array([features.get(name, 0) for name in self.names])
        return self.x @ self.mean, self.x @ self.covariance @ self.x

    def learn(self, features, reward, offset=0.0):
        mean, variance = self.belief(features)
        loss, g, h = assess(offset + mean, variance, reward)
        gain = self.covariance @ self.x
        self.mean, self.covariance = self.mean + gain * g, self.covariance - np.outer(gain, gain) * h
        return loss


class Reference:
    tolerance = 1e-4  # the pool's weights are single precision

    def __init__(self, policy, bandit):
        self.context, self.item, self.rewards = Scaler(), Scaler(), []
        self.priors = {(side, group): np.array(row) for side in PRIORS for group, row in enumerate(PRIORS[side])}
        self.cells, self.intercept = {}, [np.zeros(8), np.full(8, 4.0)]
        self.experts, self.stack, self.memory = {}, Logistic(1.0), []
        self.regrets, self.mix, self.weights = np.zeros(10), np.full(8, 1 / 8), np.array([1.0, 0, 0])
        self.trials, self.last_seen, self.last_upkeep, self.next_review = Counter(), {}, 0, 50
        self.floor, self.noise = 0.01, 0.0

    def usual(self):
        return (sum(self.rewards) + 0.5) / (len(self.rewards) + 1)

    def pairs(self, visit, action):
        context = flat(visit["context"])
        groups = [{"1": 1}, self.context.scaled(context), self.context.bins(context), {visit["user"]: 1}]
        sides = {"action": {action: 1}, "common": {"": 1}, "item": self.item.scaled(visit["actions"][action])}
        return {
            ((side, group), left, right): left_value * right_value
            for group, lefts in enumerate(groups)
            for left, left_value in lefts.items()
            for side, rights in sides.items()
            for right, right_value in rights.items()
        }

    def cell(self, pair):
        return self.cells.get(pair, [np.zeros(8), self.priors[pair[0]]])

    def lanes(self, pairs):
        mean = self.intercept[0] + sum(self.cell(pair)[0] * value for pair, value in pairs.items())
        return mean, self.intercept[1] + sum(self.cell(pair)[1] * value**2 for pair, value in pairs.items())

    def experts_of(self, action):
        return self.experts.get(action) or [Logistic(prior, logit(self.usual())) for prior in (2, 30)]

    def clues(self, point, action, pool_logit, means):
        def nearest(wanted):
            distances = (
                sum((point.get(name, 0) - other.get(name, 0)) ** 2 for name in known)
                for other, *tag in self.memory
                if wanted(*tag)
            )
            return min(distances, default=1e30) + 1e-4

        known = {name for other, *_ in self.memory for name in other} | (point.keys() if self.is_learning else set())
        unit = nearest(lambda *_: True) if self.memory else 0
        good, poor = (nearest(lambda *tag, well=well: tag == (action, well)) for well in (True, False))
        near = unit / np.array([good, poor, nearest(lambda other, well: well and other != action)])
        return dict(enumerate([0.5, 0.2 * pool_logit, *(0.2 * means), *near, *near**4]))

    def belief(self, visit, action):
        """The blended logit, its deviation, and the stack's clues."""
        pairs, point = self.pairs(visit, action), {"1": 1} | self.context.scaled(flat(visit["context"]))
        mean, variance = (self.mix @ lanes for lanes in self.lanes(pairs))
        own = sum(self.mix @ self.cell(pair)[1] * value**2 for pair, value in pairs.items() if pair[0][0] != "common")
        means, variances = np.transpose([expert.belief(point) for expert in self.experts_of(action)])
        if not self.is_learning and action in self.experts:
            variances *= self.weights[1:] > 0.01
        shrinks = shrink(np.array([variance, *variances])) * self.weights
        clues = self.clues(point, action, mean * shrink(variance), means)
        return shrinks @ [mean, *means], shrinks @ np.sqrt([own, *variances]), clues

    def forecast(self, visit):
        self.is_learning, usual, now = False, self.usual(), len(self.rewards)
        beliefs = [self.belief(visit, action) for action in visit["actions"]]
        centers = np.array([mean + self.stack.belief(clues)[0] for mean, _, clues in beliefs])
        trials = np.array([self.trials[action] for action in visit["actions"]])
        idle = np.array([now - self.last_seen.get(action, 0) for action in visit["actions"]])
        known, patience = usual * max(usual, 1 - usual) * trials / (1 + idle / 1e4), 1 - 20 / (20 + trials.mean())
        bonus = np.maximum(logit(usual) - centers, 0) / (1 + known) + 0.35 / np.sqrt(known + 1)
        spreads = (1 + patience) / 2 * np.array([belief[1] for belief in beliefs]) + patience * bonus
        shares = np.exp((centers + spreads - max(centers + spreads)) / (0.05 * spreads))
        return expit(centers), (1 - self.floor) * shares / shares.sum() + self.floor / len(shares)

    def learn(self, visit, action, reward):
        self.is_learning = True
        self.context.count(flat(visit["context"]))
        self.item.count(visit["actions"][action])
        pairs, point = self.pairs(visit, action), {"1": 1} | self.context.scaled(flat(visit["context"]))
        blend, _, clues = self.belief(visit, action)
        error = reward - expit(blend + self.stack.belief(clues)[0])
        self.experts[action] = self.experts_of(action)
        expert_losses = [expert.learn(point, reward) for expert in self.experts[action]]
        self.stack.learn(clues, reward, blend)
        self.memory.append((point, action, bool(reward)))
        losses, g, h = assess(*self.lanes(pairs), reward)
        for pair, value in pairs.items():
            mean, variance = self.cell(pair)
            self.cells[pair] = [mean + variance * value * g, variance - (variance * value) ** 2 * h]
        mean, variance = self.intercept
        self.intercept = [mean + variance * g, variance - variance**2 * h + DRIFTS]
        self.rewards.append(reward)
        now = self.last_seen[action] = len(self.rewards)
        self.trials[action] += 1
        self.regrets = (1 - 1 / 20_000) * self.regrets + [*losses, *expert_losses]
        odds = np.exp(-0.3 * np.minimum(self.regrets - self.regrets.min(), 100))
        self.weights = np.array([odds[:8].sum(), *odds[8:]]) / odds.sum()
        self.noise += min(2 / now, 1) * (error**2 - self.noise)
        unexplained = min(self.noise / np.var(self.rewards), 1) if np.var(self.rewards) else 1
        self.floor = 0.001 + 0.009 * unexplained**2 / np.sqrt(1 + now / 1000)
        if now - self.last_upkeep > min(len(self.cells) // 16, self.last_upkeep // 4):
            self.keep_up(now, odds[:8] / odds[:8].sum())

    def keep_up(self, now, mix):
        old, kept = dict(self.priors), np.exp((self.last_upkeep - now) * DRIFTS)
        self.mix, self.last_upkeep = mix, now
        if now >= self.next_review:
            self.next_review = int(1.2 * now)
            for (side, group), prior in old.items():
                cells = [cell for pair, cell in self.cells.items() if pair[0] == (side, group)]
                squares = CONVICTION * PRIORS[side][group] + sum(mean**2 for mean, _ in cells)
                settled = CONVICTION + sum(1 - variance / prior for _, variance in cells)
                self.priors[side, group] = np.clip(squares / settled, prior / 2, prior * 2)
        for pair, (mean, variance) in self.cells.items():
            prior = self.priors[pair[0]]
            restated = 1 / (1 / variance - 1 / old[pair[0]] + 1 / prior)
            self.cells[pair] = [mean * restated / variance * kept, restated + (prior - restated) * (1 - kept**2)]
