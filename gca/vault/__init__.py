"""The Markdown vault: what people write for gca, and what gca writes for people."""
