"""A reader for each format that pins are kept in, and how a text's format is recognised."""
