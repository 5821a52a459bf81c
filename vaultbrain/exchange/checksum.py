"""Tell which side changed when an entry of the project file and its rule differ."""

from vaultbrain.exchange.exported import exported_fields
from vaultbrain.records.digest import digest
from vaultbrain.records.foreign.entries import Entry
from vaultbrain.records.foreign.fields import CHECKSUM, Record, to_record
from vaultbrain.records.rule import WORDS, Rule


def of_rule(rule: Rule) -> str:
    """The checksum of a rule's words, as they are read back from an export."""
    return of_record(to_record(Entry(exported_fields(rule))))


def of_record(record: Record) -> str:
    # The letter keeps it from being read as a number.
    words = {name: record.get(name) for name in WORDS if name not in ("check", "guard")}
    return "w" + digest(words | ({"check": record["check"]} if "check" in record else {}))[:8]


def is_outdated(record: Record, rule: Rule) -> bool:
    """Whether the entry is as an export left it, and the rule has other words by now."""
    return record.get(CHECKSUM) == of_record(record) != of_rule(rule)
