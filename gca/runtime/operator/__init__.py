"""How a running mission and its operator reach each other: the Inbox, the Dashboard and the `notify` command."""
