"""What doctor and check run inside an environment. No case's verdict depends on these."""
