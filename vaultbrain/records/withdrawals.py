"""What `forget` and `retract` have withdrawn. Both hold for events that arrive later, too."""

from collections.abc import Iterable
from typing import Any

from vaultbrain.records import actions, clock, events
from vaultbrain.records.digest import digest, forgotten
from vaultbrain.records.events import Event
from vaultbrain.records.rule import named_by

_FRAGMENT = {"first": str, "length": int, "digest": str}


class Withdrawals:
    def __init__(self, stored: dict[str, Any] | None = None) -> None:
        given = stored or {}
        self.texts: set[str] = set(given.get("texts", ()))  # By digest.
        self.rules: set[str] = set(given.get("rules", ()))
        self.fragments: list[dict[str, Any]] = list(given.get("fragments", ()))
        self.retractions: list[dict[str, Any]] = list(given.get("retractions", ()))

    def take(self, batch: Iterable[Event]) -> set[str]:
        """Note the tombstones and retractions among events; return the actions that were found."""
        found = set()
        for event in batch:
            if event["action"] not in (actions.FORGET, actions.RETRACT):
                continue
            data = event["data"] if isinstance(event.get("data"), dict) else {}
            found.add(event["action"])
            # The approved rules of a team, which only review may take away.
            spared = {"spared": names} if (names := _names(data.get("spared"))) else {}
            if event["action"] == actions.FORGET:
                self.texts.update(_names(data.get("texts")))
                self.rules.update(_names(data.get("rules")))
                if _is_fragment(data.get("fragment")):
                    searched = {key: data["fragment"][key] for key in _FRAGMENT}
                    self.fragments.append({**searched, "until": event["ts"], **spared})
            elif all(isinstance(data.get(key), str) for key in ("contributor", "since")):
                span = {"since": data["since"], "until": event["ts"], **spared}
                self.retractions.append({"contributor": data["contributor"], **span})
        return found

    def retracted(self, event: Event) -> bool:
        return event["action"] not in (actions.FORGET, actions.RETRACT) and any(
            event["contributor"] == span["contributor"]
            and clock.order(span["since"]) <= clock.order(event["ts"]) <= clock.order(span["until"])
            and not _is_spared(event, span)
            for span in self.retractions
        )

    def covers(self, text: object) -> bool:
        return bool(self.texts) and forgotten(text)["forgotten"] in self.texts

    def forgets(self, event: Event) -> bool:
        data = event.get("data")
        if self.rules and isinstance(data, dict) and str(data.get("rule")) in self.rules:
            return True
        if not (self.texts or self.fragments):
            return False
        held = events.free_texts(event)
        return any(map(self.covers, held)) or any(
            _has_fragment(text, searched)
            for searched in self.fragments
            if clock.order(event["ts"]) <= clock.order(searched["until"])
            and not _is_spared(event, searched)
            for text in events.strings_in(held)
        )

    def honoured(self, event: Event) -> Event:
        return events.blanked(event) if self.forgets(event) else event

    def stored(self) -> dict[str, Any]:
        return {
            "texts": sorted(self.texts),
            "rules": sorted(self.rules),
            "fragments": self.fragments,
            "retractions": self.retractions,
        }


def comparable(text: str) -> str:
    return " ".join(text.casefold().split())


def fragment(text: str) -> dict[str, Any]:
    """Describe a searched text so that other clones can find it in events, but cannot read it."""
    wanted = comparable(text)
    return {"first": wanted[0], "length": len(wanted), "digest": digest(wanted)[:32]}


def holds(event: Event, text: str) -> bool:
    wanted = comparable(text)
    return any(wanted in comparable(leaf) for leaf in events.strings_in(events.free_texts(event)))


def _has_fragment(text: str, searched: dict[str, Any]) -> bool:
    text = comparable(text)
    starts = (at for at, character in enumerate(text) if character == searched["first"])
    return any(
        digest(text[at : at + searched["length"]])[:32] == searched["digest"] for at in starts
    )


def _is_spared(event: Event, withdrawal: dict[str, Any]) -> bool:
    return event["action"] == actions.RULE and named_by(event) in withdrawal.get("spared", ())


def _is_fragment(value: object) -> bool:
    given = value if isinstance(value, dict) else {}
    return all(isinstance(given.get(key), kind) for key, kind in _FRAGMENT.items())


def _names(value: object) -> list[str]:
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
