"""Downloads a URL and turns it into text. `fetch` runs this package as a command, in the sandbox."""
