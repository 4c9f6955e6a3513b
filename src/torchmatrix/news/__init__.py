"""What each new release breaks. See docs/releases.md."""
