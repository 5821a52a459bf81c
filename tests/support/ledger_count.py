"""A vault's figures counted straight from its ledger, with none of the product's code.

Manifests supply only which instinct each event was credited to. The ledger holds no amendments.
"""

import hashlib
import json
from collections import defaultdict
from datetime import timedelta
from statistics import mean

import yaml


class LedgerCount:
    def __init__(self, root, now):
        self.today = now.date()
        segments = (root / "06_Activity_Feed/ledger").rglob("*.jsonl")
        found = (json.loads(line) for file in segments for line in file.read_bytes().splitlines())
        self.events = {_key(event): event for event in found if event["action"] == "dispatch"}
        self.outcomes, self.calibrated, self.born = defaultdict(list), [], {}
        for file in sorted((root / "06_Activity_Feed/runs").rglob("*.json")):
            self._credit(json.loads(file.read_bytes()))
        self.files = {}
        for file in (root / "05_Auto_Learning/instincts").glob("*/*/*.md"):
            fields = yaml.safe_load(file.read_text("utf-8").split("---\n")[1])
            self.files[fields["god"], fields["id"]] = fields | {"folder": file.parent.name}

    def figures(self, agent=None):
        events = [e for e in self.events.values() if agent in (None, e["god"])]
        quick = [e for e in events if e.get("short_circuited")]
        others = [e for e in events if not e.get("short_circuited")]
        held = {key: fields for key, fields in self.files.items() if agent in (None, key[0])}
        folders = [fields["folder"] for fields in held.values()]
        live = [self._entry(key) for key in sorted(held) if held[key]["folder"] == "empirical"]
        return {
            "instinctCounts": {
                "seed": folders.count("seed"),
                "empirical": folders.count("empirical"),
                "archived": folders.count("_archive"),
            },
            "dispatchCount": len(events),
            "shortCircuitCount": len(quick),
            "shortCircuitHitRate": _hit_rate(events),
            "sparkline": [self._day(events, day) for day in self._last(14)],
            "avgConfidence": mean(entry["confidence"] for entry in live),
            "successRate": {
                "7d": _success([e for e in events if e["ts"][:10] in self._last(7)]),
                "30d": _success([e for e in events if e["ts"][:10] in self._last(30)]),
                "allTime": _success(events),
            },
            "shortCircuitSuccessRate": _success(quick),
            "topBySamples": sorted(live, key=lambda e: (-e["samples"], -e["confidence"]))[:5],
            "topByConfidence": sorted(live, key=lambda e: (-e["confidence"], -e["samples"]))[:5],
            "learningVelocity": sum(self.born.get(key) in self._last(7) for key in held),
            "avgDurationMs": mean(_times(events)) if _times(events) else None,
            "totalDurationMs": sum(_times(events)),
            "avgTokens": mean(_tokens(events)) if _tokens(events) else None,
            "totalTokens": sum(_tokens(events)),
            "savings": {
                "durationMs": _compared(_times(quick), _times(others)),
                "tokens": _compared(_tokens(quick), _tokens(others)),
            },
            "verifications": self._verifications([e for e in events if e.get("verification")]),
            "calibration": self._calibration(agent),
        }

    def _credit(self, manifest):
        for agent, by_id in manifest["decisions"].get("instincts", {}).items():
            for name, decided in by_id.items():
                self.born.setdefault((agent, name), manifest["clock"][:10])
                record, advised = self.outcomes[agent, name], decided.get("credited", [])
                keys = advised + decided.get("backfilled", [])
                for key in sorted(keys, key=lambda key: (self.events[key]["ts"], key)):
                    if (event := self.events[key])["outcome"] != "unknown":
                        if record and key in advised:
                            self.calibrated.append((int(10 * _confidence(record)), event))
                        record.append(event["outcome"] == "success")

    def _entry(self, key):
        words = {name: self.files[key][name] for name in ("id", "god", "trigger", "ecc_agent")}
        record = self.outcomes[key]
        return words | {"confidence": round(_confidence(record), 4), "samples": len(record)}

    def _last(self, days):
        return [str(self.today - timedelta(back)) for back in range(days - 1, -1, -1)]

    def _day(self, events, day):
        that_day = [e for e in events if e["ts"].startswith(day)]
        return {"date": day, "hitRate": _hit_rate(that_day), "dispatches": len(that_day)}

    def _verifications(self, checks):
        others = [
            e
            for e in checks
            if e["ecc_agent"] != self.files[e["god"], e["instinct_id"]]["ecc_agent"]
        ]
        overturned = sum(e["outcome"] == "success" for e in others)
        return {"total": len(checks), "agreed": len(checks) - len(others), "overturned": overturned}

    def _calibration(self, agent):
        bands = defaultdict(list)
        for band, event in self.calibrated:
            if agent in (None, event["god"]):
                bands[band].append(event)
        return [
            {"from": n / 10, "to": (n + 1) / 10, "samples": len(es), "successRate": _success(es)}
            for n, es in sorted(bands.items())
        ]


def _key(event):
    return hashlib.sha256(json.dumps(event["id"]).encode()).hexdigest()[:16]


def _confidence(record):
    root = len(record) ** 0.5
    return min(0.95, sum(record) / len(record) * root / (1 + root)) if record else 0


def _hit_rate(events):
    return mean(bool(e.get("short_circuited")) for e in events) if events else 0


def _success(events):
    judged = [e["outcome"] == "success" for e in events if e["outcome"] != "unknown"]
    return mean(judged) if judged else None


def _times(events):
    return [e["duration_ms"] for e in events if "duration_ms" in e]


def _tokens(events):
    return [sum(e["tokens_used"].values()) for e in events if "tokens_used" in e]


def _compared(quick, others):
    sides = {"shortCircuited": quick, "deliberated": others}
    if min(len(quick), len(others)) < 10:
        return None
    return {name: {"mean": mean(costs), "measured": len(costs)} for name, costs in sides.items()}
