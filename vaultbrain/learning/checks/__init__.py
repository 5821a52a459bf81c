"""What breaks a rule's check. Pure, and cheap enough for hooks to import."""
