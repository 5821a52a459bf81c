"""The arithmetic of rules: confidence, matching, folding and reach."""
