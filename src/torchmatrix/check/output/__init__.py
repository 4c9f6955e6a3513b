"""The answer of check or suggest as text, Markdown or annotations."""
