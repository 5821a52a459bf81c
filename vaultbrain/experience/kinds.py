"""The kinds of experience record, their ids, and where each is kept."""

import re
from typing import NamedTuple

from vaultbrain.records import layout


class Kind(NamedTuple):
    name: str
    prefix: str
    directory: str

    @property
    def folder(self) -> str:
        return f"{layout.EXPERIENCE}/{self.directory}"

    @property
    def schema(self) -> str:
        return self.name.replace("_", "-")

    @property
    def label(self) -> str:
        return self.name.replace("_", " ")

    def path(self, record_id: str) -> str:
        return f"{self.folder}/{record_id[3:5]}/{record_id}.json"


TEST_RECEIPT = Kind("test_receipt", "tr", "test-receipts")
ACTION_RECEIPT = Kind("action_receipt", "ar", "action-receipts")
OBSERVATION = Kind("observation", "ob", "observations")
CANDIDATE = Kind("working_memory_entry", "wm", "candidates")
ASSESSMENT = Kind("assessment", "as", "assessments")
REVIEW = Kind("memory_review", "mr", "reviews")
PROMOTION = Kind("memory_promotion", "mp", "promotions")
ASSERTION = Kind("assertion", "ea", "assertions")
CERTIFICATION = Kind("certification_receipt", "cr", "certifications")
SNAPSHOT = Kind("snapshot", "sn", "snapshots")

# Anyone may send these in an event. The others are written by settle alone.
SUBMITTED = (TEST_RECEIPT, ACTION_RECEIPT, OBSERVATION, CANDIDATE, ASSESSMENT, SNAPSHOT)
SETTLED = (REVIEW, PROMOTION, ASSERTION, CERTIFICATION)

_BY_PREFIX = {kind.prefix: kind for kind in (*SUBMITTED, *SETTLED)}
_ID = re.compile(r"([a-z]{2})-[0-9a-f]{24}")


def kind_of_id(record_id: object) -> Kind | None:
    match = _ID.fullmatch(str(record_id))
    return _BY_PREFIX.get(match[1]) if match else None
