"""Algorithms 1 and 2 of Tang et al. 2014, line by line, with every draw that the paper asks for.

Base policies are the compiled ones, driven through `Bandit`; their own references check them.
"""

import numpy as np

import armwise

REPEATS = 30  # invocations of HyperTSFB from which p(a|x) is estimated


def hyperts(policies, arms, trials, seed):
    """`trials` yields a context and the reward of each arm. Returns the rewards received."""
    generator = np.random.default_rng([seed, 1])
    members = [armwise.Bandit(policy, seed=seed, replica=i) for i, policy in enumerate(policies)]
    alpha, beta, received = np.zeros(len(members)), np.zeros(len(members)), []
    for x, rewards in trials:
        j = np.argmax(generator.beta(1 + alpha, 1 + beta))
        decision = members[j].choose(arms, x)
        reward = rewards[decision.action]
        members[j].learn(decision, reward)
        if reward == 1:
            alpha[j] += 1
        else:
            beta[j] += 1
        received.append(reward)
    return received


def hypertsfb(policies, arms, trials, seed):
    generator = np.random.default_rng([seed, 2])
    members = [armwise.Bandit(policy, seed=seed, replica=i) for i, policy in enumerate(policies)]
    k, m, received = len(arms), len(members), []
    alpha, beta, pulls = np.zeros(k), np.zeros(k), np.zeros(k)
    n, sums, squares = np.zeros((k, m)), np.zeros((k, m)), np.zeros((k, m))

    def best_members(t, times):
        """Lines 8 to 22, `times` over."""
        rates = generator.beta(1 + alpha, 1 + beta, (times, k))
        mu = sums / n.clip(1)
        sigma_squared = (squares / n.clip(1) - mu**2).clip(0)
        normal = mu + np.sqrt(sigma_squared / n.clip(1)) * generator.standard_normal((times, k, m))
        w = np.where(n < 30, generator.random((times, k, m)), normal)
        return ((pulls / t * rates)[:, :, None] * w).sum(axis=1).argmax(axis=1)

    for t, (x, rewards) in enumerate(trials, 1):
        decisions = [member.choose(arms, x) for member in members]
        a = decisions[best_members(t, 1)[0]].action
        reward = rewards[a]
        for member in members:
            member.observe(a, reward, x)
        if reward == 1:
            chances = np.array([decision.probabilities[a] for decision in decisions])
            pulled_again = generator.random(REPEATS - 1) < chances[best_members(t, REPEATS - 1)]
            w = chances / ((1 + pulled_again.sum()) / REPEATS)
            sums[a], squares[a], n[a] = sums[a] + w, squares[a] + w**2, n[a] + 1
            alpha[a] += 1
        else:
            beta[a] += 1
        pulls[a] += 1
        received.append(reward)
    return received
