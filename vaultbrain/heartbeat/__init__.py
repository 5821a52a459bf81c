"""Curation: one module a stage, and the runner that commits them."""
