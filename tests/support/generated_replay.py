"""A simulated team that works through made-up tasks, with heartbeats at night."""

import random
from datetime import timedelta

from tests.support.vaults import START

TOPICS = {
    "backend": {
        "rust-fixer": ["cargo build", "borrow checker", "trait bound"],
        "sql-tuner": ["slow query", "missing index", "postgres vacuum"],
        "api-designer": ["rest endpoint", "openapi schema"],
    },
    "frontend": {
        "css-mender": ["flexbox layout", "dark theme"],
        "react-debugger": ["stale hook", "hydration mismatch"],
    },
}
VERBS = ["fix", "review", "investigate", "improve", "explain"]
AREAS = ["checkout", "search", "billing", "profile", "catalogue", "reports", "login"]


def replay(vault, days, tasks_a_day, nights_apart=1, seed=1):
    """The last heartbeat is at START."""
    chance = random.Random(seed)
    for day in range(days):
        morning = START - timedelta(days=days - 1 - day, hours=10)
        for slot in range(chance.randint(tasks_a_day // 2, tasks_a_day * 3 // 2)):
            vault.capture(_work(vault, chance, morning + timedelta(minutes=slot)))
        if (days - 1 - day) % nights_apart == 0:
            vault.heartbeat(now=morning + timedelta(hours=10))


def _work(vault, chance, now):
    agent = chance.choice(["backend", "backend", "frontend"])
    specialists = list(TOPICS[agent])
    (right,) = chance.choices(specialists, [5, 3, 1][: len(specialists)])
    topic = chance.choice([*TOPICS[agent][right] * 2, "something odd"])
    task = f"{chance.choice(VERBS)} {topic} in {chance.choice(AREAS)}"
    answer = vault.query(task, agent=agent, project="shop", now=now)
    quick = answer.decision == "short_circuit"
    planned = right if chance.random() < 0.93 else chance.choice(specialists)
    target = answer.target if quick else planned
    outcome = "success" if target == right and chance.random() < 0.98 else "failure"
    event = {
        "ts": now.isoformat(),
        "god": agent,
        "task_signature": task,
        "ecc_agent": target,
        "project": "shop",
        "instinct_id": answer.instinct_id,
        "short_circuited": quick,
        "verification": answer.decision == "verify",
        "outcome": outcome if chance.random() < 0.97 else "unknown",
    }
    if chance.random() < 0.8:
        event["duration_ms"] = chance.randint(4000, 12000) + (0 if quick else 5000)
        event["tokens_used"] = {
            "input": chance.randint(2000, 4000),
            "output": 900 if quick else 2400,
        }
    return event
