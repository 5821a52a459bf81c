"""Agent clients: their hooks, their settings and the MCP server."""

CLAUDE_CODE, OPENCODE, CODEX = CLIENTS = ("claude-code", "opencode", "codex")

# What every client's default agent is called in the vault, so that they share their instincts.
MAIN_AGENT = "main"
