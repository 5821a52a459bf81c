"""The vault's sheets list what is approved, so that a change to it shows as a changed line."""

from collections.abc import Iterator, Mapping
from functools import partial

from vaultbrain.errors import VaultError
from vaultbrain.review import body
from vaultbrain.review.hosting import Site
from vaultbrain.review.sheets import sheet as sheet_file
from vaultbrain.review.sheets.batch import open_batches
from vaultbrain.review.sheets.lines import identify, items, put
from vaultbrain.review.steps import Step
from vaultbrain.review.subject import Desk


def rewrite_sheets(desk: Desk) -> Iterator[Step]:
    """Bring each into line with the approvals. A vault with no forge has no use for them."""
    present = set(desk.draft.paths(sheet_file.FOLDER))
    batches = {batch.sheet: batch for batch in open_batches(desk.draft) if not batch.sheet.file}
    if not present and not (batches and Site(desk.draft.base, desk.policy).expects_forge):
        return
    sheets = desk.subjects.listing.sheets(desk) | batches.keys()
    for sheet in sorted(sheets, key=lambda each: each.project):
        content = desk.draft.read(sheet.path)
        approved = desk.lines(sheet) if content or sheet in batches else {}
        if content is None and not approved:
            continue
        waiting = batches[sheet].waiting if sheet in batches and content else []
        # Git may have a merge that is not settled yet. Its lines stay until it is.
        asked = {p.claim.subject for p in waiting if desk.draft.base.read(p.path)}
        edit = partial(_in_line, approved=approved, left_alone=asked)
        try:
            rewritten = sheet.edited(content, edit)
        except VaultError:  # It is not UTF-8. All that it should hold is known.
            rewritten = sheet.edited(None, edit)
        if rewritten != content:
            desk.draft.write(sheet.path, rewritten)
            yield Step(f"List the approved rules of {body.defused(sheet.project)}")


def _in_line(lines: list[str], approved: Mapping[str, str], left_alone: set[str]) -> list[str]:
    found = identify(lines, approved)
    keys = {item: key for key, item in found.items()}
    for item in reversed(items(lines)):
        key = keys.get(item, "")
        if key not in left_alone and (item.key, item.text) != (key, approved.get(key)):
            lines = put(lines, key, approved.get(key), item)
    for key in (key for key in approved if key not in found and key not in left_alone):
        lines = put(lines, key, approved[key])
    return lines
