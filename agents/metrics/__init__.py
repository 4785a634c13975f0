"""What a worker counts, and the page that shows it to Prometheus."""
