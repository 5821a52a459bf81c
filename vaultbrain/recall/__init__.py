"""Reading what the vault knows: queries, lists and stories."""
