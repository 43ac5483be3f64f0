"""Raw values and ids as numbers."""
