"""uv, conda-forge and package indexes, as this user has set them up."""
