"""What an upgrade breaks in a project, and which pins keep it working."""
