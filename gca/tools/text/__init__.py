"""What the file tools do with text: decode it, find definitions in it, page through it and edit it."""
