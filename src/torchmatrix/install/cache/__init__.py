"""What is kept between runs, and how it stays within a budget."""
