"""Three clones and a curator do ordinary things in random order, and nothing may be lost."""
