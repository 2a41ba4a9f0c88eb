"""What ESCA and EASE both need, and that knows neither."""
