"""Dispatch instincts as a subject of review: promotion widens their scope."""

from vaultbrain.review.instincts.promotion import EDITED, SUBJECT, edited_in

__all__ = ["EDITED", "SUBJECT", "edited_in"]
