"""The folder that agents work in: finding it, checkpointing it, and committing its changes."""
